package journal

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"uuid"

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
	classes
)

// An Entry is one event.
type Entry struct {
	Seq   uint64
	ID    uuid.UUID
	Class Class
	// Body is the perch.session.v1.Event that viewers get, less number and id.
	Body []byte
	// Original is the event before it was shortened or masked, if it was. Reads
	// leave it out: see Journal.Original.
	Original []byte

	original extent
}

// An extent is a place in the originals.
type extent struct {
	offset int64
	length uint32
}

// A record is, big-endian: a CRC-32 (IEEE) of the rest, the body's length (4
// bytes), the number (8), the id (16), the class (1), the original's offset (8)
// and length (4), and the body.
const (
	crcSize    = 4
	headerSize = crcSize + 4 + 8 + 16 + 1 + 8 + 4
)

var errBadRecord = errors.New("it is damaged")

func (e Entry) size() int { return headerSize + len(e.Body) }

func appendRecord(buf []byte, e Entry) []byte {
	start := len(buf)
	buf = binary.BigEndian.AppendUint64(buf, uint64(len(e.Body)))
	buf = binary.BigEndian.AppendUint64(buf, e.Seq)
	buf = append(append(buf, e.ID[:]...), byte(e.Class))
	buf = binary.BigEndian.AppendUint64(buf, uint64(e.original.offset))
	buf = binary.BigEndian.AppendUint32(buf, e.original.length)
	buf = append(buf, e.Body...)
	putChecksum(buf[start:])
	return buf
}

// readRecord reads the record numbered seq. It returns errBadRecord if what
// stands there is cut short, damaged or another record.
func readRecord(r io.Reader, seq uint64) (Entry, error) {
	var header [headerSize]byte
	if err := readFull(r, header[:]); err != nil {
		return Entry{}, err
	}
	length, class := binary.BigEndian.Uint32(header[4:]), Class(header[32])
	if length > limits.Event || binary.BigEndian.Uint64(header[8:]) != seq || class >= classes {
		return Entry{}, errBadRecord
	}
	record := append(make([]byte, 0, headerSize+length), header[:]...)[:headerSize+length]
	if err := readFull(r, record[headerSize:]); err != nil {
		return Entry{}, err
	}
	if !checksumHolds(record) {
		return Entry{}, errBadRecord
	}
	return Entry{
		Seq: seq, ID: uuid.UUID(header[16:32]), Class: class, Body: record[headerSize:],
		original: extent{int64(binary.BigEndian.Uint64(header[33:])), binary.BigEndian.Uint32(header[41:])},
	}, nil
}

// putChecksum fills a block's first bytes with the checksum of the rest.
func putChecksum(block []byte) {
	binary.BigEndian.PutUint32(block, crc32.ChecksumIEEE(block[crcSize:]))
}

func checksumHolds(block []byte) bool {
	return binary.BigEndian.Uint32(block) == crc32.ChecksumIEEE(block[crcSize:])
}

func readFull(r io.Reader, buf []byte) error {
	_, err := io.ReadFull(r, buf)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errBadRecord
	}
	return err
}
