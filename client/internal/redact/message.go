package redact

import (
	"encoding/json"
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/perch/perch/client/internal/fit"
)

// Message returns a masked copy of a message that holds a secret, and otherwise
// the message itself. It goes by field names, so that a new field is covered from
// the start: ids stay as they are, and what ends in _json stays JSON.
func Message[M proto.Message](m *Masker, message M) (_ M, masked bool) {
	if m == nil {
		return message, false
	}
	m = m.suitedTo(message)
	m.eachChange(message, func(func()) { masked = true })
	if masked {
		message = proto.CloneOf(message)
		m.eachChange(message, func(apply func()) { apply() })
	}
	return message, masked
}

// eachChange offers each change that masking would make to a message.
func (m *Masker) eachChange(message proto.Message, offer func(apply func())) {
	fit.Walk(message.ProtoReflect(), func(parent protoreflect.Message, field protoreflect.FieldDescriptor) {
		switch kind := field.Kind(); {
		case kind != protoreflect.StringKind && kind != protoreflect.BytesKind:
		case field.Name() == "id", strings.HasSuffix(string(field.Name()), "_id"):
		case field.IsList():
			list := parent.Get(field).List()
			for i := range list.Len() {
				if masked, changed := m.field(field, list.Get(i)); changed {
					offer(func() { list.Set(i, masked) })
				}
			}
		default:
			if masked, changed := m.field(field, parent.Get(field)); changed {
				offer(func() { parent.Set(field, masked) })
			}
		}
	})
}

func (m *Masker) field(field protoreflect.FieldDescriptor, was protoreflect.Value) (_ protoreflect.Value, changed bool) {
	if field.Kind() == protoreflect.BytesKind {
		if !utf8.Valid(was.Bytes()) {
			return was, false
		}
		masked := m.Text(string(was.Bytes()))
		return protoreflect.ValueOfBytes([]byte(masked)), masked != string(was.Bytes())
	}
	mask := m.Text
	if strings.HasSuffix(string(field.Name()), "_json") {
		mask = m.JSON
	}
	masked := mask(was.String())
	return protoreflect.ValueOfString(masked), masked != was.String()
}

// JSON masks the secrets in a JSON text, however they are escaped, and changes
// nothing but the strings that hold them.
func (m *Masker) JSON(text string) string {
	plain := m.Text(text)
	mayHide := strings.Contains(text, `\u`) || strings.Contains(text, `\/`) || strings.Contains(text, `\t`) ||
		strings.Contains(text, `\"`) || strings.Contains(text, `"--`)
	if m == nil || plain == text && !mayHide && !m.mayRun || !json.Valid([]byte(text)) {
		return plain
	}
	var out strings.Builder
	var previous string
	for {
		between, rest, found := strings.Cut(text, `"`)
		out.WriteString(between)
		if !found {
			return out.String()
		}
		length := stringLength(rest)
		literal := text[len(between) : len(between)+length+2]
		var decoded string
		_ = json.Unmarshal([]byte(literal), &decoded) // The whole is valid.
		if masked := m.after(nameOf(previous, between), decoded); masked != decoded {
			encoded, _ := json.Marshal(masked)
			literal = strings.NewReplacer(`\\`, `\\`, `\u003c`, "<", `\u003e`, ">", `\u0026`, "&").Replace(string(encoded))
		}
		out.WriteString(literal)
		previous, text = decoded, rest[length+1:]
	}
}

// stringLength returns where the closing quote of a valid JSON string is.
func stringLength(text string) (length int) {
	for ; text[length] != '"'; length++ {
		if text[length] == '\\' {
			length++
		}
	}
	return length
}

// nameOf spells out how one JSON string names the next: as a key, or as an option
// in a list of arguments.
func nameOf(previous, between string) string {
	switch between = strings.TrimSpace(between); {
	case len(previous) > maxName, strings.IndexByte(previous, escape) >= 0:
	case between == ":":
		return previous + `: "`
	case between == "," && strings.HasPrefix(previous, "-"):
		return " " + previous + ` "`
	}
	return ""
}

// after masks a text as if it followed some context.
func (m *Masker) after(context, text string) string {
	if context != "" {
		text += `"` // It closes the quote that the context opens.
	}
	s := m.newScanner(context+text, false)
	s.origin = len(context)
	s.scan()
	masked := s.render(len(context), len(s.text)) + s.raw[s.rawAt(len(s.text)):]
	if context != "" {
		return strings.TrimSuffix(masked, `"`)
	}
	return masked
}
