package journal

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/gofrs/flock"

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
	records := bufio.NewReaderSize(file, 256<<10)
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

// WholeIn is Journal.Whole for a journal that is not open.
func WholeIn(dir string, seq uint64) ([]byte, error) {
	return os.ReadFile(filepath.Join(dir, "whole", strconv.FormatUint(seq, 10))) //nolint:gosec // It is in the state folder.
}

// Remove deletes a journal's folder, if first succeeds. Both happen under the
// journal's lock, so that neither meets a running session.
func Remove(dir string, first func() error) error {
	lock := flock.New(filepath.Join(dir, "lock"))
	defer lock.Close()
	if locked, err := lock.TryLock(); err != nil {
		return err
	} else if !locked {
		return ErrLocked
	}
	if err := first(); err != nil {
		return err
	}
	// Windows deletes no open file, so the lock goes once the journal cannot be found.
	if err := errors.Join(os.Remove(filepath.Join(dir, "meta.json")), lock.Close()); err != nil {
		return err
	}
	return os.RemoveAll(dir)
}
