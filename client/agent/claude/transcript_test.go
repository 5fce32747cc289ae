package claude

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/perch/perch/client/agent/internal/adapt"
)

const tidyTranscript = `{"type":"user","uuid":"1","message":{"content":"שלום 世界 🐦"}}
{"type":"attachment","attachment":{"type":"prompt_snapshot","prompt":"The system prompt."}}
{"type":"assistant","uuid":"2","message":{"content":[{"type":"tool_use","id":"c","name":"Edit","input":{"file_path":"/项目/ملف","old_string":"a","new_string":"b"}}]}}
{"type":"user","uuid":"3","message":{"content":[{"type":"tool_result","tool_use_id":"c","content":"ok"}]},"toolUseResult":{"filePath":"f","structuredPatch":[{"lines":["-a"]}]}}
{"type":"api-request-blob","message":{"content":"A whole request."}}
{"type":"attachment","uuid":"4","attachment":{"type":"queued_command","prompt":"<bash-input>ls</bash-input>"}}
{"type":"system","uuid":"5","subtype":"compact_boundary"}
`

// readAsWritten appends each piece to a transcript, and reads after each.
func readAsWritten(t *testing.T, pieces ...string) (events []string) {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "会话.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	reader, translate := transcript{path: file.Name()}, newTranslator(&adapt.Skipped{})
	for _, piece := range pieces {
		if _, err := file.WriteString(piece); err != nil {
			t.Fatal(err)
		}
		reader.read(func(r *storedRecord) {
			for _, event := range translate.stored(r) {
				if !slices.Contains([]string{"user", "assistant", "system"}, r.Type) && r.Attachment.Type != "queued_command" {
					t.Errorf("a record of type %q gave %v", r.Type, event)
				}
				events = append(events, fmt.Sprint(event))
			}
		}, func(text string) { t.Error(text) })
	}
	return events
}

func TestAnUntidyTranscriptGivesTheSameEvents(t *testing.T) {
	want := readAsWritten(t, tidyTranscript)
	if len(want) != 5 || !strings.Contains(want[0], "שלום 世界 🐦") || !strings.Contains(want[1], "/项目/ملف") {
		t.Fatalf("got %q", want)
	}
	for name, pieces := range map[string][]string{
		"CRLF":               {strings.ReplaceAll(tidyTranscript, "\n", "\r\n")},
		"a byte-order mark":  {"\ufeff" + tidyTranscript},
		"blank lines":        {strings.ReplaceAll(tidyTranscript, "\n", "\n\n \t\n")},
		"log lines":          {strings.ReplaceAll(tidyTranscript, "\n", "\n[warn] {slow}\n{broken\n")},
		"no final newline":   {strings.TrimSpace(tidyTranscript)},
		"a letter at a time": strings.Split(tidyTranscript, ""),
	} {
		if got := readAsWritten(t, pieces...); !slices.Equal(got, want) {
			t.Errorf("with %s, got %q", name, got)
		}
	}
}

func FuzzATranscriptReadsTheSameInPieces(f *testing.F) {
	for line := range strings.Lines(tidyTranscript) {
		f.Add(line, uint(len(line)/2))
	}
	f.Fuzz(func(t *testing.T, text string, at uint) {
		at %= uint(len(text) + 1)
		// A whole record that gains more on its line was not written by Claude Code.
		if strings.HasSuffix(strings.TrimSpace(text[:at]), "}") {
			at = 0
		}
		if got, want := readAsWritten(t, text[:at], text[at:]), readAsWritten(t, text); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
