package journal

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"github.com/perch/perch/internal/ids"
	"github.com/perch/perch/internal/limits"
)

// Scan visits the entries in a journal's folder, in order. It takes no lock, so
// the session may be running; it stops before a record that is being written.
func Scan(dir string, visit func(Entry) error) error {
	if _, err := readMeta(dir); err != nil {
		return err
	}
	file, err := os.Open(filepath.Join(dir, "events")) //nolint:gosec // It is in the state folder.
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	records := bufio.NewReaderSize(file, int(min(info.Size(), bufferSize)))
	for seq, left := uint64(1), info.Size(); left > 0; seq++ {
		entry, err := readRecord(records, seq)
		if errors.Is(err, errBadRecord) && left < headerSize+limits.Event {
			break
		} else if err != nil {
			return fmt.Errorf("cannot read event %d of %s: %w", seq, file.Name(), err)
		}
		if err := visit(entry); err != nil {
			return err
		}
		left -= int64(entry.size())
	}
	return nil
}

// List describes the journals under root, the latest hosted first.
func List(root string) ([]Meta, error) {
	dirs, err := os.ReadDir(root)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	var metas []Meta
	var problems []error
	for _, dir := range dirs {
		if !ids.IsSession(dir.Name()) {
			continue
		}
		meta, err := readMeta(filepath.Join(root, dir.Name()))
		if err == nil {
			metas = append(metas, meta)
		} else if !errors.Is(err, os.ErrNotExist) {
			problems = append(problems, err)
		}
	}
	slices.SortFunc(metas, func(a, b Meta) int { return b.Hosted.Compare(a.Hosted) })
	return metas, errors.Join(problems...)
}

// Remove deletes a journal's folder, if first succeeds. Both happen under the
// journal's lock, so that neither meets a running session.
func Remove(dir string, first func() error) error {
	held, err := lock(dir)
	if err != nil {
		return err
	}
	defer held.Close()
	if err := first(); err != nil {
		return err
	}
	// Windows deletes no open file, so the lock goes once the journal cannot be found.
	if err := errors.Join(os.Remove(filepath.Join(dir, "meta.json")), held.Close()); err != nil {
		return err
	}
	return os.RemoveAll(dir)
}

// Move gives a journal that is not open, history and all, to another session.
func Move(dir, to string) error {
	held, err := lock(dir)
	// Windows moves no folder that holds an open file.
	if err := errors.Join(err, held.Close()); err != nil {
		return err
	}
	return os.Rename(dir, to)
}

func lock(dir string) (*flock.Flock, error) {
	held := flock.New(filepath.Join(dir, "lock"))
	locked, err := held.TryLock()
	if err == nil && !locked {
		err = ErrLocked
	}
	return held, err
}
