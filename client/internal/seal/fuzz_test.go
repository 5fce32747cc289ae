package seal_test

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/perch/perch/client/internal/seal"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
)

// FuzzOpen holds that nothing opens but what was sealed, with that key and for that place.
func FuzzOpen(f *testing.F) {
	key, pairing := seal.Account{1}.ReadKey("session"), seal.Pairing("secret")
	place := seal.Event(7, "id")
	genuine, keyring := key.Seal(place, []byte("plain")), pairing.Seal([]seal.Account{{1}})
	for _, sealed := range []*relayv1.Sealed{genuine, keyring, {Suite: genuine.GetSuite(), KeyId: genuine.GetKeyId()}} {
		f.Add(int32(sealed.GetSuite()), sealed.GetKeyId(), sealed.GetPayload(), place.Kind, place.Number, place.ID)
	}
	f.Fuzz(func(t *testing.T, suite int32, keyID uint32, payload []byte, kind string, number uint64, id string) {
		sealed, at := &relayv1.Sealed{Suite: relayv1.Suite(suite), KeyId: keyID, Payload: payload}, seal.Place{Kind: kind, Number: number, ID: id}
		if plain, err := key.Open(at, sealed); err == nil && (at != place || string(plain) != "plain") {
			t.Errorf("%q opened at %v", plain, at)
		}
		if keys, err := pairing.Open(sealed); err == nil && !slices.Equal(keys, []seal.Account{{1}}) {
			t.Errorf("a pairing gave %v", keys)
		}

		own := key.Seal(at, payload)
		if plain, err := key.Open(at, own); err != nil || !bytes.Equal(plain, payload) {
			t.Errorf("%q came back as %q, %v", payload, plain, err)
		}
		own.Payload[number%uint64(len(own.GetPayload()))] ^= 1
		if _, err := key.Open(at, own); !errors.Is(err, seal.ErrDamaged) {
			t.Errorf("a changed bit gave %v", err)
		}
	})
}
