package journal_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"
	"pgregory.net/rapid"

	"github.com/perch/perch/client/internal/journal"
	"github.com/perch/perch/client/internal/wake"
)

type opened struct {
	*journal.Journal
	changed *wake.Signal
}

func open(t rapid.TB, dir string) opened {
	t.Helper()
	changed := new(wake.Signal)
	j, err := journal.Open(dir, changed, func(*journal.Meta) {})
	if err != nil {
		t.Fatal(err)
	}
	return opened{j, changed}
}

func entry(seq, size int) journal.Entry {
	return journal.Entry{Seq: uint64(seq), ID: uuid.New(), Class: journal.Class(seq % 3), Body: bytes.Repeat([]byte{byte(seq)}, size)}
}

func (j opened) write(entries ...journal.Entry) {
	for _, e := range entries {
		j.Append(e)
	}
	j.changed.Until(context.Background(), func() bool { return j.Synced() == entries[len(entries)-1].Seq })
}

func (j opened) expect(t rapid.TB, batch int, want []journal.Entry) {
	t.Helper()
	var got []journal.Entry
	for uint64(len(got)) < j.Synced() {
		entries, err := j.Read(uint64(len(got)+1), batch)
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, entries...)
	}
	if !slices.EqualFunc(got, want, func(a, b journal.Entry) bool { return reflect.DeepEqual(a, b) }) {
		t.Fatalf("read %d entries that are not the %d written", len(got), len(want))
	}
}

func TestEveryWholeEventSurvivesATornTailAndADamagedIndex(t *testing.T) {
	root := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		dir := filepath.Join(root, uuid.NewString())
		var entries []journal.Entry
		for i, size := range rapid.SliceOfN(rapid.IntRange(0, 300), 1, 12).Draw(t, "sizes") {
			entries = append(entries, entry(i+1, size))
		}
		j := open(t, dir)
		j.write(entries...)
		j.Close()

		events, _ := os.ReadFile(filepath.Join(dir, "events"))
		kept := rapid.IntRange(0, len(events)).Draw(t, "bytes kept")
		junk := bytes.Repeat([]byte{0xfe}, rapid.IntRange(0, 80).Draw(t, "junk"))
		torn := slices.Concat(events[:kept], junk)
		os.WriteFile(filepath.Join(dir, "events"), torn, 0o600)
		index, _ := os.ReadFile(filepath.Join(dir, "index"))
		hole := 8 * rapid.IntRange(1, len(index)/8).Draw(t, "hole")
		clear(index[hole:min(hole+8, len(index))])
		os.WriteFile(filepath.Join(dir, "index"), index[:rapid.IntRange(0, len(index)).Draw(t, "index kept")], 0o600)

		const header = 33
		whole, end := 0, 0
		for _, e := range entries {
			next := end + header + len(e.Body)
			if next > len(torn) || !bytes.Equal(torn[:next], events[:next]) {
				break
			}
			whole, end = whole+1, next
		}
		j = open(t, dir)
		defer j.Close()
		if j.Torn != int64(len(torn)-end) || j.Meta().Run != 2 {
			t.Fatalf("run %d set aside %d bytes, want run 2 and %d", j.Meta().Run, j.Torn, len(torn)-end)
		}
		next := entry(whole+1, 10)
		j.write(next)
		j.expect(t, rapid.IntRange(0, 1000).Draw(t, "batch"), append(entries[:whole], next))
	})
}

func TestOneProcessAtATime(t *testing.T) {
	dir := t.TempDir()
	first := open(t, dir)
	if _, err := journal.Open(dir, new(wake.Signal), func(*journal.Meta) {}); !errors.Is(err, journal.ErrLocked) {
		t.Fatalf("second open: %v", err)
	}
	first.Close()
	open(t, dir).Close()
}

func TestANewerFormatIsRefused(t *testing.T) {
	dir := t.TempDir()
	os.WriteFile(filepath.Join(dir, "meta.json"), []byte(`{"version":2,"data":[]}`), 0o600)
	if _, err := journal.Open(dir, new(wake.Signal), func(*journal.Meta) {}); err == nil || !strings.Contains(err.Error(), "newer Perch") {
		t.Fatalf("open: %v", err)
	}
}

func TestAFailingDiskLosesNothingAndBlocksNobody(t *testing.T) {
	dir := t.TempDir()
	j := open(t, dir)
	defer j.Close()
	os.Remove(filepath.Join(dir, "whole"))

	var entries []journal.Entry
	for seq := 1; seq <= 40; seq++ {
		e := entry(seq, 200<<10)
		entries = append(entries, e)
		if e.Whole = []byte("original"); !j.Pace() {
			t.Fatal("no room")
		}
		j.Append(e)
	}
	j.changed.Until(t.Context(), func() bool { return j.Fault() != nil })
	if j.Synced() != 0 {
		t.Fatalf("%d events count as synced", j.Synced())
	}

	os.Mkdir(filepath.Join(dir, "whole"), 0o700)
	j.changed.Until(t.Context(), func() bool { return j.Synced() == 40 })
	j.expect(t, 1<<20, entries)
	if whole, err := j.Whole(7); string(whole) != "original" || j.Fault() != nil {
		t.Fatalf("whole is %q, %v; fault is %v", whole, err, j.Fault())
	}
}

func TestBackAndTailStartUseTheIndex(t *testing.T) {
	j := open(t, t.TempDir())
	defer j.Close()
	var entries []journal.Entry
	var want, got []uint64
	for seq := 1; seq <= 10_000; seq++ {
		if entries = append(entries, entry(seq, 67)); seq%3 != 0 && seq < 9_000 {
			want = append(want, uint64(seq))
		}
	}
	j.write(entries...)
	err := j.Back(9_000, func(seq uint64, class journal.Class) bool {
		got = append(got, seq)
		return class == journal.Class(seq%3)
	})
	if slices.Reverse(got); err != nil || !slices.Equal(got, want) {
		t.Errorf("Back visited %d events, want %d: %v", len(got), len(want), err)
	}
	for size, want := range map[uint64]uint64{0: 10_000, 250: 9_999, 1_000: 9_991, 1 << 30: 1} {
		if got := j.TailStart(size); got != want {
			t.Errorf("TailStart(%d) = %d, want %d", size, got, want)
		}
	}
}
