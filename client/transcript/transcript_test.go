package transcript_test

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/perch/perch/client/transcript"
	"github.com/perch/perch/internal/limits"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

type summary struct {
	Kind   transcript.Kind
	Status transcript.Status
	Seq    uint64
	Text   string
	Parent string
}

func summarise(t *transcript.Transcript) (items []summary) {
	for _, item := range t.Items() {
		items = append(items, summary{item.Kind, item.Status, item.Event.GetSeq(), item.Text(), item.Parent})
	}
	return items
}

func decode[M proto.Message](t *testing.T, text []byte, into M) M {
	t.Helper()
	if err := protojson.Unmarshal(text, into); err != nil {
		t.Fatal(err)
	}
	return into
}

func TestVectors(t *testing.T) {
	text, err := os.ReadFile("../../testdata/vectors/transcript.json")
	if err != nil {
		t.Fatal(err)
	}
	var vectors []struct {
		Name   string
		Pinned []json.RawMessage
		Steps  []struct{ Event, Draft json.RawMessage }
		Items  []summary
	}
	if err := json.Unmarshal(text, &vectors); err != nil || len(vectors) == 0 {
		t.Fatalf("read %d vectors: %v", len(vectors), err)
	}
	for _, vector := range vectors {
		t.Run(vector.Name, func(t *testing.T) {
			var fold transcript.Transcript
			var pinned []*sessionv1.Event
			for _, event := range vector.Pinned {
				pinned = append(pinned, decode(t, event, &sessionv1.Event{}))
			}
			fold.Pin(pinned)
			for _, step := range vector.Steps {
				if step.Event != nil {
					fold.Apply(decode(t, step.Event, &sessionv1.Event{}))
				} else {
					fold.Draft(decode(t, step.Draft, &sessionv1.Draft{}))
				}
			}
			if got := summarise(&fold); !slices.Equal(got, vector.Items) {
				t.Errorf("got  %+v\nwant %+v", got, vector.Items)
			}
		})
	}
}

func TestTrimKeepsWhatIsStillOpen(t *testing.T) {
	var fold transcript.Transcript
	fold.Apply(decode(t, []byte(`{"seq":1,"request":{"id":"r"}}`), &sessionv1.Event{}))
	for seq := uint64(2); seq <= 10; seq++ {
		fold.Apply(&sessionv1.Event{Seq: seq, Body: &sessionv1.Event_Reply{Reply: &sessionv1.Text{}}})
	}
	fold.Trim(2)
	want := []summary{
		{Kind: transcript.Request, Status: transcript.Open, Seq: 1},
		{Kind: transcript.Reply, Status: transcript.Done, Seq: 10},
	}
	if got := summarise(&fold); !slices.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestAnEndlessDraftKeepsItsEnd(t *testing.T) {
	var fold transcript.Transcript
	piece := strings.Repeat("界", 1000) + "."
	for i := range 1000 {
		fold.Draft(&sessionv1.Draft{ItemId: "a", Kind: sessionv1.Draft_KIND_REPLY, Offset: uint64(i * len(piece)), Text: piece})
	}
	text := fold.Items()[0].Text()
	if len(text) > 2*limits.Event || !utf8.ValidString(text) || !strings.HasSuffix(text, piece+piece) {
		t.Errorf("the draft has %d bytes, valid: %t", len(text), utf8.ValidString(text))
	}
}

func TestAnEditedCallIsTheOneThatRan(t *testing.T) {
	const (
		call    = `"toolCall":{"id":"c","subject":"asked"}`
		request = `"request":{"id":"r","call":{"id":"c","subject":"asked"}}`
		result  = `"toolResult":{"callId":"c"}`
	)
	resolved := func(outcome, input string) string {
		return fmt.Sprintf(`"resolution":{"requestId":"r","outcome":"OUTCOME_%s","editedInputJson":%q}`, outcome, input)
	}
	edit := resolved("ALLOWED", `{"command":"ran"}`)
	for _, c := range []struct {
		want   string
		events []string
	}{
		{"ran", []string{call, request, edit}},
		{"ran", []string{request, edit, call}},
		{"ran", []string{request, edit, result}},
		{`{"path":"b"}`, []string{call, request, resolved("ALLOWED", `{"path":"b"}`)}},
		{"asked", []string{call, request}},
		{"asked", []string{call, request, resolved("ALLOWED", "")}},
		{"asked", []string{call, request, resolved("DENIED", `{"command":"ran"}`)}},
	} {
		var fold transcript.Transcript
		for i, body := range c.events {
			fold.Apply(decode(t, fmt.Appendf(nil, `{"seq":%d,%s}`, i+1, body), &sessionv1.Event{}))
		}
		items := fold.Items()
		got, edited := items[slices.IndexFunc(items, func(item *transcript.Item) bool { return item.Kind == transcript.Tool })].Call()
		if got.GetSubject() != c.want || edited != (c.want != "asked") {
			t.Errorf("after %s: got %v, edited: %v", c.events, got, edited)
		}
	}
}
