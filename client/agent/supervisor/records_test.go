package supervisor_test

import (
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/perch/perch/client/agent/supervisor"
	"github.com/perch/perch/internal/limits"
)

func TestUntidyOutputGivesTheSameRecords(t *testing.T) {
	const untidy = "\ufeff{\"a\":1}\r\n\r\n  \n[info] ready\r\n  {\"b\":\"é\"}\n{\"c\":3}"
	var records []string
	var log strings.Builder
	err := supervisor.Records(iotest.OneByteReader(strings.NewReader(untidy)),
		func(record []byte) { records = append(records, string(record)) }, &log, func(text string) { t.Error(text) })
	if want := []string{`{"a":1}`, `{"b":"é"}`, `{"c":3}`}; err != nil || !slices.Equal(records, want) || log.String() != "[info] ready\n" {
		t.Errorf("got %q, log %q, error %v", records, log.String(), err)
	}
}

func TestALineOverTheLimitIsSkipped(t *testing.T) {
	longest := strings.Repeat("{", limits.AgentLine)
	var parts []io.Reader
	for _, part := range []string{longest, "\r\n", longest, "x\n", longest, "and more\n{}\n"} {
		parts = append(parts, strings.NewReader(part))
	}
	var sizes []int
	var warnings []string
	err := supervisor.Records(io.MultiReader(parts...), func(record []byte) { sizes = append(sizes, len(record)) },
		io.Discard, func(text string) { warnings = append(warnings, text) })
	if err != nil || !slices.Equal(sizes, []int{limits.AgentLine, 2}) || len(warnings) != 2 || !strings.Contains(warnings[0], "64 MiB") {
		t.Errorf("got records of %v bytes, warnings %q, error %v", sizes, warnings, err)
	}
}

func FuzzRecordsIgnoreHowLinesAreSaved(f *testing.F) {
	f.Add("{\"a\":1}\nlog\n\n {\"b\":\"é\"}")
	f.Add("\ufeff{}\r\n\xff{")
	read := func(r io.Reader) (records []string) {
		_ = supervisor.Records(r, func(record []byte) { records = append(records, string(record)) }, io.Discard, func(string) {})
		return records
	}
	f.Fuzz(func(t *testing.T, output string) {
		untidy := "\ufeff" + strings.ReplaceAll(output, "\n", "\r\n\r\n[info] a log line\n") + "\r\n"
		if want, got := read(strings.NewReader(output)), read(iotest.HalfReader(strings.NewReader(untidy))); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
