package tui

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protojson"

	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// A JSONPrinter writes one JSON object a line. It is not safe for concurrent use.
type JSONPrinter struct {
	out     *bufio.Writer
	compact bytes.Buffer
	err     error
}

// NewJSONPrinter returns a printer that buffers its output until Flush.
func NewJSONPrinter(w io.Writer) *JSONPrinter {
	return &JSONPrinter{out: bufio.NewWriterSize(w, 64<<10)}
}

// Flush writes out what has been printed, and reports the first failure.
func (p *JSONPrinter) Flush() error { return cmp.Or(p.out.Flush(), p.err) }

// Event prints an event as protojson.
func (p *JSONPrinter) Event(event *sessionv1.Event) { p.line(protojson.Marshal(event)) }

// Draft prints nothing: the finished event holds all of a draft's text.
func (p *JSONPrinter) Draft(*sessionv1.Draft) {}

// Reset prints a line that tells a script to forget the events before it.
func (p *JSONPrinter) Reset(cause error) { p.Value(map[string]string{"reset": cause.Error()}) }

// Value prints anything that encoding/json can.
func (p *JSONPrinter) Value(value any) { p.line(json.Marshal(value)) }

func (p *JSONPrinter) line(encoded []byte, err error) {
	p.compact.Reset()
	if err == nil {
		// protojson varies its spacing on purpose; people grep these lines.
		err = json.Compact(&p.compact, encoded)
	}
	if err != nil {
		p.err = cmp.Or(p.err, err)
		return
	}
	// JSON allows some characters that a terminal acts on. Escaped, they decode
	// to the same string.
	rest := p.compact.Bytes()
	for at := bytes.IndexFunc(rest, Drives); at >= 0; at = bytes.IndexFunc(rest, Drives) {
		r, size := utf8.DecodeRune(rest[at:])
		fmt.Fprintf(p.out, `%s\u%04x`, rest[:at], r)
		rest = rest[at+size:]
	}
	p.out.Write(rest)
	p.out.WriteByte('\n')
}
