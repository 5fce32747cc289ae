// Package fit makes any event sendable, whatever bytes it holds and however
// large it is.
package fit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/perch/perch/internal/limits"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

const (
	// MaxBody leaves room in an event for its seal and its envelope, which on a
	// state names every pinned event.
	MaxBody = limits.Event - 16<<10
	// minKept is the least that is kept of a text. Ids and names are shorter.
	minKept = 256
)

// Marshal encodes a message, first mending any text in it that is not UTF-8.
func Marshal(m proto.Message) []byte {
	body, err := proto.Marshal(m)
	if err != nil {
		EditTexts(m, ValidText)
		body, _ = proto.Marshal(m) // Bad UTF-8 is the only way that it fails.
	}
	return body
}

// ValidText replaces what is not UTF-8.
func ValidText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

// Shorten returns a copy of event that encodes to at most MaxBody bytes. It
// drops attachments' data, then cuts the middle of the longest texts, and only
// then the ends of long lists.
func Shorten(event *sessionv1.Event) *sessionv1.Event {
	// A field that this version does not know could not be cut.
	short := &sessionv1.Event{}
	_ = proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(Marshal(event), short) // It was just encoded.
	short.Shortened = true
	Walk(short.ProtoReflect(), func(m protoreflect.Message, field protoreflect.FieldDescriptor) {
		if field.Kind() == protoreflect.BytesKind {
			m.Clear(field)
		}
	})
	for longest := 1024; ; longest /= 2 {
		cut := proto.CloneOf(short)
		if excess := proto.Size(cut) - MaxBody; excess > 0 {
			kept := keptLength(cut, excess)
			EditTexts(cut, func(text string) string { return cutMiddle(text, kept) })
		}
		if proto.Size(cut) <= MaxBody || longest == 0 {
			return cut
		}
		Walk(short.ProtoReflect(), func(m protoreflect.Message, field protoreflect.FieldDescriptor) {
			if field.IsList() && field.Kind() != protoreflect.Uint64Kind && m.Get(field).List().Len() > longest {
				m.Mutable(field).List().Truncate(longest)
			}
		})
	}
}

// keptLength returns the greatest length that, as a cap on every text in m,
// saves excess bytes.
func keptLength(m proto.Message, excess int) int {
	var lengths []int
	EditTexts(m, func(text string) string {
		lengths = append(lengths, len(text))
		return text
	})
	slices.SortFunc(lengths, func(a, b int) int { return cmp.Compare(b, a) })
	total := 0
	for i, length := range lengths {
		total += length
		if kept := (total - excess) / (i + 1); i+1 == len(lengths) || kept >= lengths[i+1] {
			return max(kept, minKept)
		}
	}
	return minKept
}

// cutMiddle keeps text's start and end, in at most limit bytes with the mark.
func cutMiddle(text string, limit int) string {
	const markRoom = 48
	if len(text) <= limit {
		return text
	}
	half := (limit - markRoom) / 2
	start, end := Prefix(text, half), Suffix(text, half)
	return fmt.Sprintf("%s\n[… %d bytes left out …]\n%s", start, len(text)-len(start)-len(end), end)
}

// Prefix returns at most n bytes from the start of text, cut between characters.
func Prefix(text string, n int) string {
	if len(text) <= n {
		return text
	}
	for n > 0 && !utf8.RuneStart(text[n]) {
		n--
	}
	return text[:n]
}

// Suffix returns at most n bytes from the end of text, cut between characters.
func Suffix(text string, n int) string {
	at := max(len(text)-n, 0)
	for at < len(text) && !utf8.RuneStart(text[at]) {
		at++
	}
	return text[at:]
}

// EditTexts replaces every string in m, at any depth, with edit's result.
func EditTexts(m proto.Message, edit func(string) string) {
	Walk(m.ProtoReflect(), func(m protoreflect.Message, field protoreflect.FieldDescriptor) {
		switch {
		case field.Kind() != protoreflect.StringKind:
		case field.IsList():
			list := m.Mutable(field).List()
			for i := range list.Len() {
				list.Set(i, protoreflect.ValueOfString(edit(list.Get(i).String())))
			}
		default:
			m.Set(field, protoreflect.ValueOfString(edit(m.Get(field).String())))
		}
	})
}

// Walk visits every set field of m and of the messages in it. The session
// protocol has no map fields.
func Walk(m protoreflect.Message, visit func(protoreflect.Message, protoreflect.FieldDescriptor)) {
	m.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		visit(m, field)
		switch {
		case field.Kind() != protoreflect.MessageKind:
		case field.IsList():
			for i := range value.List().Len() {
				Walk(value.List().Get(i).Message(), visit)
			}
		default:
			Walk(value.Message(), visit)
		}
		return true
	})
}
