// Package seal derives a session's keys and seals its payloads. The scheme is
// specified at perch.relay.v1.Suite.
package seal

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"strconv"

	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
)

// KeySize is the size of every key, in bytes.
const KeySize = 32

// Why a payload cannot be opened.
var (
	ErrSuite    = errors.New("it is sealed in a way that this version of Perch does not know; upgrade Perch")
	ErrWrongKey = errors.New("it is sealed with another key")
	ErrDamaged  = errors.New("it is damaged or forged")
)

// A Place says where a payload belongs. A payload opens nowhere else.
type Place struct {
	Kind   string
	Number uint64
	ID     string
}

// Event is the place of an event.
func Event(seq uint64, id string) Place { return Place{"event", seq, id} }

// Draft is the place of a draft.
func Draft(afterSeq uint64) Place { return Place{"draft", afterSeq, ""} }

// Push is the place of a notification.
func Push() Place { return Place{"push", 0, ""} }

// Command is the place of a command.
func Command(id string) Place { return Place{"command", 0, id} }

// Reply is the place of the reply to a command.
func Reply(commandID string) Place { return Place{"reply", 0, commandID} }

// A Key seals and opens one session's payloads. It is safe for concurrent use.
type Key struct {
	session string
	raw     [KeySize]byte
	id      uint32
	aead    cipher.AEAD
}

// NewKey returns the key with these bytes, for one session.
func NewKey(session string, raw [KeySize]byte) *Key {
	sum := sha256.Sum256(raw[:])
	aead := must(cipher.NewGCMWithRandomNonce(must(aes.NewCipher(raw[:]))))
	return &Key{session: session, raw: raw, id: binary.BigEndian.Uint32(sum[:]), aead: aead}
}

// Bytes returns the key as it travels in a link.
func (k *Key) Bytes() []byte { return k.raw[:] }

// Seal seals plain for one place.
func (k *Key) Seal(at Place, plain []byte) *relayv1.Sealed {
	return &relayv1.Sealed{
		Suite:   relayv1.Suite_SUITE_AES_256_GCM,
		KeyId:   k.id,
		Payload: k.aead.Seal(nil, nil, plain, k.associatedData(at)),
	}
}

// Open returns what was sealed for this place.
func (k *Key) Open(at Place, sealed *relayv1.Sealed) ([]byte, error) {
	if sealed.GetSuite() != relayv1.Suite_SUITE_AES_256_GCM {
		return nil, ErrSuite
	}
	if sealed.GetKeyId() != k.id {
		return nil, ErrWrongKey
	}
	plain, err := k.aead.Open(nil, nil, sealed.GetPayload(), k.associatedData(at))
	if err != nil {
		return nil, ErrDamaged
	}
	return plain, nil
}

func (k *Key) associatedData(at Place) []byte {
	return Fields("perch/v1", k.session, at.Kind, strconv.FormatUint(at.Number, 10), at.ID)
}

// Fields joins strings so that no two lists give the same bytes.
func Fields(fields ...string) []byte {
	joined := make([]byte, 0, 128)
	for _, field := range fields {
		joined = binary.BigEndian.AppendUint32(joined, uint32(len(field)))
		joined = append(joined, field...)
	}
	return joined
}

// must is for calls that fail only on a wrong key size, which the types rule out.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
