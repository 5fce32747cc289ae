package journal

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"

	"github.com/google/uuid"

	"github.com/perch/perch/internal/limits"
)

// A Class marks the few events that a reader must find without reading the rest.
type Class byte

// The classes. Their values are stored.
const (
	Plain Class = iota
	State
	Pinned // a request, or a prompt that may have to wait
	Receipt
	Resolution
	Mirrored // anything else that has a source id
)

// An Entry is one event.
type Entry struct {
	Seq   uint64
	ID    uuid.UUID
	Class Class
	// Body is the perch.session.v1.Event that viewers get, less number and id.
	Body []byte
	// Whole is the event before it was shortened or masked, if it was. Reads
	// leave it out: see Journal.Whole.
	Whole []byte
}

// A record is, big-endian: a CRC-32 (IEEE) of the rest, the body's length (4
// bytes), the number (8), the id (16), the class (1) and the body.
const headerSize = 4 + 4 + 8 + 16 + 1

var errBadRecord = errors.New("bad record")

func (e Entry) size() int { return headerSize + len(e.Body) }

func appendRecord(buf []byte, e Entry) []byte {
	start := len(buf)
	buf = binary.BigEndian.AppendUint64(buf, uint64(len(e.Body)))
	buf = binary.BigEndian.AppendUint64(buf, e.Seq)
	buf = append(append(append(buf, e.ID[:]...), byte(e.Class)), e.Body...)
	binary.BigEndian.PutUint32(buf[start:], crc32.ChecksumIEEE(buf[start+4:]))
	return buf
}

// readRecord reads the record numbered seq. It returns errBadRecord if what
// stands there is cut short, damaged or another record.
func readRecord(r io.Reader, seq uint64) (Entry, error) {
	var header [headerSize]byte
	if err := readFull(r, header[:]); err != nil {
		return Entry{}, err
	}
	length := binary.BigEndian.Uint32(header[4:])
	if length > limits.Event || binary.BigEndian.Uint64(header[8:]) != seq {
		return Entry{}, errBadRecord
	}
	e := Entry{Seq: seq, ID: uuid.UUID(header[16:32]), Class: Class(header[32]), Body: make([]byte, length)}
	if err := readFull(r, e.Body); err != nil {
		return Entry{}, err
	}
	if crc32.Update(crc32.ChecksumIEEE(header[4:]), crc32.IEEETable, e.Body) != binary.BigEndian.Uint32(header[:]) {
		return Entry{}, errBadRecord
	}
	return e, nil
}

func readFull(r io.Reader, buf []byte) error {
	_, err := io.ReadFull(r, buf)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errBadRecord
	}
	return err
}

// A slot is an event's 8 bytes in the index: its offset, then its class.
type slot uint64

const slotSize = 8

func newSlot(offset int64, class Class) slot { return slot(offset)<<8 | slot(class) }
func (s slot) offset() int64                 { return int64(s >> 8) }
func (s slot) class() Class                  { return Class(s & 0xff) }
