package journal_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"uuid"

	"pgregory.net/rapid"

	"github.com/perch/perch/client/internal/journal"
	"github.com/perch/perch/client/internal/wake"
)

const headerSize, slotSize = 45, 32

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
	if !slices.EqualFunc(got, want, func(a, b journal.Entry) bool {
		return a.Seq == b.Seq && a.ID == b.ID && a.Class == b.Class && bytes.Equal(a.Body, b.Body)
	}) {
		t.Fatalf("read %d entries that are not the %d written", len(got), len(want))
	}
}

func TestEveryWholeEventSurvivesATornTailAndADamagedIndex(t *testing.T) {
	root := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		dir := filepath.Join(root, uuid.New().String())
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
		hole := rapid.IntRange(0, len(index)).Draw(t, "hole")
		clear(index[hole:min(hole+slotSize, len(index))])
		os.WriteFile(filepath.Join(dir, "index"), index[:rapid.IntRange(0, len(index)).Draw(t, "index kept")], 0o600)

		whole, end := 0, 0
		for _, e := range entries {
			next := end + headerSize + len(e.Body)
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
	os.Mkdir(filepath.Join(dir, "originals"), 0o700)

	var entries []journal.Entry
	for seq := 1; seq <= 40; seq++ {
		e := entry(seq, 200<<10)
		entries = append(entries, e)
		if e.Original = fmt.Append(nil, "original ", seq); !j.Pace() {
			t.Fatal("no room")
		}
		j.Append(e)
	}
	j.changed.Until(t.Context(), func() bool { return j.Fault() != nil })
	if j.Synced() != 0 {
		t.Fatalf("%d events count as synced", j.Synced())
	}

	os.Remove(filepath.Join(dir, "originals"))
	j.changed.Until(t.Context(), func() bool { return j.Synced() == 40 })
	j.expect(t, 1<<20, entries)
	seventh, _ := j.Entry(7)
	if whole, err := j.Original(seventh); string(whole) != "original 7" || j.Fault() != nil {
		t.Fatalf("whole is %q, %v; fault is %v", whole, err, j.Fault())
	}
}

// long writes a journal in which one event in three is a state.
func long(t *testing.T, count int) (dir string, entries []journal.Entry) {
	for seq := 1; seq <= count; seq++ {
		entries = append(entries, entry(seq, 100-headerSize))
	}
	dir = t.TempDir()
	j := open(t, dir)
	j.write(entries...)
	j.Close()
	return dir, entries
}

func TestTheIndexFindsClassesAndTailsAlsoOnceRebuilt(t *testing.T) {
	dir, _ := long(t, 10_000)
	for range 2 {
		j := open(t, dir)
		for _, c := range []struct {
			class       journal.Class
			first, last uint64
			want        []uint64
		}{
			{journal.State, 1, 9_000, []uint64{8_992, 8_995, 8_998}},
			{journal.State, 9_997, 1 << 40, []uint64{9_997, 10_000}},
			{journal.Pinned, 0, 5, []uint64{2, 5}},
			{journal.Receipt, 1, 10_000, nil},
		} {
			if got, err := j.Latest(c.class, c.first, c.last, 3); err != nil || !slices.Equal(got, c.want) {
				t.Errorf("%+v: got %v, %v", c, got, err)
			}
		}
		for size, want := range map[uint64]uint64{0: 10_000, 250: 9_999, 1_000: 9_991, 1 << 30: 1} {
			if got := j.TailStart(size); got != want {
				t.Errorf("TailStart(%d) = %d, want %d", size, got, want)
			}
		}
		j.Close()
		os.Remove(filepath.Join(dir, "index"))
	}
}

func TestOpeningReadsOnlyTheEnd(t *testing.T) {
	dir, _ := long(t, 20_000)
	// Whatever read the first half would trip over it.
	for _, name := range []string{"events", "index"} {
		data, _ := os.ReadFile(filepath.Join(dir, name))
		clear(data[:len(data)/2])
		os.WriteFile(filepath.Join(dir, name), data, 0o600)
	}
	j := open(t, dir)
	defer j.Close()
	if receipts, err := j.Latest(journal.Receipt, 1, 20_000, 10); j.Synced() != 20_000 || j.Torn != 0 || receipts != nil || err != nil {
		t.Errorf("opened at %d with %d bytes torn, and found receipts %v, %v", j.Synced(), j.Torn, receipts, err)
	}
	if _, err := j.Entry(1); err == nil || !strings.Contains(err.Error(), "rebuilt") {
		t.Errorf("a damaged slot gave %v", err)
	}
}

func TestOriginalsOutliveARunAndShowDamage(t *testing.T) {
	dir := t.TempDir()
	for seq := 1; seq <= 2; seq++ {
		j, e := open(t, dir), entry(seq, 5)
		e.Original = fmt.Append(nil, "original ", seq)
		j.write(e)
		j.Close()
	}
	originals := func() (all string, err error) {
		err = journal.Scan(dir, func(e journal.Entry) error {
			original, err := journal.OriginalIn(dir, e)
			all += string(original) + ";"
			return err
		})
		return all, err
	}
	if all, err := originals(); all != "original 1;original 2;" || err != nil {
		t.Errorf("read %q, %v", all, err)
	}
	os.Truncate(filepath.Join(dir, "originals"), 20)
	if _, err := originals(); err == nil || !strings.Contains(err.Error(), "event 2") {
		t.Errorf("a cut original gave %v", err)
	}
}

// FuzzOpen holds that no files make a journal panic, lose a byte or give events
// that a plain scan does not.
func FuzzOpen(f *testing.F) {
	seed := f.TempDir()
	j, masked := open(f, seed), entry(3, 4)
	masked.Original = []byte("original")
	j.write(entry(1, 0), entry(2, 30), masked)
	j.Close()
	read := func(dir, name string) []byte { data, _ := os.ReadFile(filepath.Join(dir, name)); return data }
	f.Add(read(seed, "events"), read(seed, "index"), read(seed, "originals"))
	f.Add(read(seed, "events")[:100], []byte{}, []byte{})

	f.Fuzz(func(t *testing.T, events, index, originals []byte) {
		dir := t.TempDir()
		for name, data := range map[string][]byte{"events": events, "index": index, "originals": originals, "meta.json": read(seed, "meta.json")} {
			os.WriteFile(filepath.Join(dir, name), data, 0o600)
		}
		var scanned []journal.Entry
		journal.Scan(dir, func(e journal.Entry) error { scanned = append(scanned, e); return nil })
		j := open(t, dir)
		defer j.Close()
		if kept := read(dir, "events"); !bytes.HasPrefix(events, kept) || int64(len(kept))+j.Torn != int64(len(events)) || j.Synced() < uint64(len(scanned)) {
			t.Fatalf("of %d bytes and %d events, it kept %d and %d, and set %d bytes aside", len(events), len(scanned), len(kept), j.Synced(), j.Torn)
		}
		for _, want := range scanned {
			got, err := j.Entry(want.Seq)
			if err == nil && !reflect.DeepEqual(got, want) {
				t.Fatalf("read %v where a scan gives %v", got, want)
			}
			if original, err := j.Original(want); err == nil && !bytes.Equal(original, want.Body) && !bytes.Contains(originals, original) {
				t.Fatalf("made up the original %q", original)
			}
			j.Latest(want.Class, 1, want.Seq, 10)
		}
		j.TailStart(100)
	})
}
