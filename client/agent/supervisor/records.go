package supervisor

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/perch/perch/internal/limits"
)

const (
	readBuffer    = 64 << 10
	byteOrderMark = "\ufeff"
)

// Send queues a value for the program as one line of JSON.
func (p *Process) Send(value any) error {
	encoder := json.NewEncoder(p.stdin)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// ReadRecords reads the program's output to its end, as Records does. Lines that
// are not records are kept with its stderr, to explain a failure.
func (p *Process) ReadRecords(record func([]byte), warn func(string)) {
	_ = Records(p.stdout, record, &p.tail, warn)
}

// Records reads one JSON object a line, and passes each to record, which must
// not keep the slice. Line endings, byte-order marks and blank lines make no
// difference. Other lines go to log. A line that is too long is skipped, and
// warn gets a sentence that says so.
func Records(r io.Reader, record func([]byte), log io.Writer, warn func(string)) error {
	return records(r, limits.AgentLine, record, log, warn)
}

// ReadWholeRecords is ReadRecords with no limit, for output that is passed on to
// the program's own client.
func (p *Process) ReadWholeRecords(record func([]byte)) {
	_ = records(p.stdout, math.MaxInt/2, record, &p.tail, nil)
}

func records(r io.Reader, limit int, record func([]byte), log io.Writer, warn func(string)) error {
	reader := bufio.NewReaderSize(r, readBuffer)
	for {
		line, size, err := readLine(reader, limit)
		line = bytes.TrimSpace(bytes.TrimLeft(line, byteOrderMark))
		switch {
		case size > limit:
			warn(fmt.Sprintf("The agent wrote a line of %d bytes, over the limit of %d MiB. It was skipped.", size, limit>>20))
		case len(line) == 0:
		case line[0] == '{':
			record(line)
		default:
			_, _ = log.Write(line)
			_, _ = io.WriteString(log, "\n")
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// readLine returns a line and its size without the ending. It returns only the
// size of a line that is over the limit.
func readLine(reader *bufio.Reader, limit int) (line []byte, size int, err error) {
	piece, err := reader.ReadSlice('\n')
	if !errors.Is(err, bufio.ErrBufferFull) {
		return piece, len(piece), err
	}
	var pieces [][]byte
	for {
		if size += len(piece); size <= limit+len("\r\n") {
			pieces = append(pieces, bytes.Clone(piece))
		} else {
			pieces = nil
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			break
		}
		piece, err = reader.ReadSlice('\n')
	}
	if pieces == nil {
		return nil, size, err
	}
	line = bytes.TrimRight(bytes.Join(pieces, nil), "\r\n")
	return line, len(line), err
}
