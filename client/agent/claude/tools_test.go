package claude

import (
	"strings"
	"testing"
)

func TestACardShowsTheInputThatTheToolReads(t *testing.T) {
	for tool, input := range map[string]string{
		"Bash":     `{"command":"real","Command":"decoy","timeout":1e999}`,
		"WebFetch": `{"url":"real","URL":"decoy"}`,
		"Write":    `{"file_path":"real","FILE_PATH":"decoy","content":"real","Content":"decoy"}`,
		// U+017F folds to "s".
		"MultiEdit": `{"file_path":"real","edits":[{"old_string":"a","new_string":"real","new_\u017ftring":"decoy"}]}`,
	} {
		call := toolCall("id", tool, []byte(input))
		if call.GetSubject() != "real" {
			t.Errorf("%s has the subject %q", tool, call.GetSubject())
		}
		for _, diff := range call.GetDiffs() {
			if !strings.Contains(diff.GetPatch(), "+real") {
				t.Errorf("%s has the patch %q", tool, diff.GetPatch())
			}
		}
	}
	if in := readToolInput([]byte(`{"questions":[{"multiSelect":true}]}`)); !in.Questions[0].MultiSelect {
		t.Error("multiSelect was dropped")
	}
}
