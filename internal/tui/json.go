package tui

import (
	"bufio"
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
	out *bufio.Writer
	err error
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

// line makes two changes in one pass. It drops the spaces that protojson adds at
// random, since people grep these lines. And it escapes the characters that JSON
// allows and a terminal acts on, which then decode to the same string.
func (p *JSONPrinter) line(encoded []byte, err error) {
	if err != nil {
		p.err = cmp.Or(p.err, err)
		return
	}
	written, inString := 0, false
	for at := 0; at < len(encoded); at++ {
		switch c := encoded[at]; {
		case c == '\\':
			at++
		case c == '"':
			inString = !inString
		case !inString && c == ' ':
			p.out.Write(encoded[written:at])
			written = at + 1
		case c > '~':
			r, size := utf8.DecodeRune(encoded[at:])
			if Drives(r) {
				fmt.Fprintf(p.out, `%s\u%04x`, encoded[written:at], r)
				written = at + size
			}
			at += size - 1
		}
	}
	p.out.Write(encoded[written:])
	p.out.WriteByte('\n')
}
