package redact

import (
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/perch/perch/internal/testkit/need"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// goSource visits the text files under a folder of Go's own source tree.
func goSource(t testing.TB, folder string, visit func(path, text string)) {
	root, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		t.Fatal(err)
	}
	tree := os.DirFS(filepath.Join(strings.TrimSpace(string(root)), "src"))
	err = fs.WalkDir(tree, folder, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		text, err := fs.ReadFile(tree, path)
		if utf8.Valid(text) && !slices.Contains(text, 0) {
			visit(path, string(text))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

// The figures in docs/security.md come from this test.
func TestHeavyMissesAndFalseAlarmsOnGoSource(t *testing.T) {
	need.Heavy(t)
	m, r := testMasker(), seeded()
	var files, lines, bytes, inKeys, others int
	planted, missed := map[string]int{}, map[string]int{}
	goSource(t, ".", func(path, text string) {
		before, after := strings.Split(text, "\n"), strings.Split(m.Text(text), "\n")
		files, lines, bytes = files+1, lines+len(before), bytes+len(text)
		var inKey bool
		for i, line := range before {
			inKey = inKey || strings.Contains(line, "BEGIN") && strings.Contains(line, "PRIVATE KEY")
			if line != after[i] && inKey {
				inKeys++
			} else if line != after[i] {
				others++
				t.Logf("%s:%d: %.150s", path, i+1, strings.TrimSpace(after[i]))
			}
			inKey = inKey && !strings.Contains(line, "-----END")
		}

		// Three a file, each at a space or a line's end, with the text around it.
		for all, n := plants(r), 0; n < 3; n++ {
			p, at := all[r.IntN(len(all))], r.IntN(len(text)+1)
			at = strings.LastIndexAny(text[:at], " \n") + 1
			lead, tail := text[max(at-500, 0):at], text[at:min(at+500, len(text))]
			if p.leaks(lead + tail) {
				continue
			}
			whole := lead + p.text + " " + tail
			if planted[p.kind]++; p.leaks(m.Text(whole)) || p.leaks(streamed(m, whole, func() int { return 1 + r.IntN(80) })) {
				missed[p.kind]++
			}
		}
	})
	t.Logf("%d files, %d lines, %d MB: masked %d lines of private keys and %d others", files, lines, bytes/1e6, inKeys, others)
	if others*10_000 > lines {
		t.Errorf("more than one line in 10,000 was masked")
	}
	for _, kind := range slices.Sorted(maps.Keys(planted)) {
		t.Logf("%s: missed %d of %d", kind, missed[kind], planted[kind])
		if missed[kind]*100 > planted[kind] {
			t.Errorf("%s: more than 1%% were missed", kind)
		}
	}
}

func BenchmarkGoSource(b *testing.B) {
	var source strings.Builder
	goSource(b, "net", func(_, text string) { source.WriteString(text) })
	m := testMasker()
	b.SetBytes(int64(source.Len()))
	for b.Loop() {
		m.Text(source.String())
	}
}

func BenchmarkEvent(b *testing.B) {
	m := testMasker()
	event := &sessionv1.Event{TimeUnixMs: 1, Body: &sessionv1.Event_Reply{Reply: &sessionv1.Text{ItemId: "item", Text: strings.Repeat("Some words of a reply. ", 9)}}}
	b.ReportAllocs()
	for b.Loop() {
		Message(m, event)
	}
}
