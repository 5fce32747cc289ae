package embedded

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/perch/perch/internal/ids"
	"github.com/perch/perch/relay/internal/store"
)

// Records implements store.Records with a file for each, so that an operator's
// command can change them while a node has the databases locked.
type Records struct {
	dir string
	// writing keeps this process's writers from each waiting on the file lock.
	writing sync.Mutex
}

type recordFile struct {
	Format  int       `json:"format"`
	Name    string    `json:"name"`
	Expires time.Time `json:"expires,omitzero"`
	Value   []byte    `json:"value"`
}

// OpenRecords opens the records of the store in dir.
func OpenRecords(dir string) (*Records, error) {
	r := &Records{dir: dir}
	for _, shelf := range []store.Shelf{store.Users, store.Invites, store.Settings, store.Identities} {
		if err := os.MkdirAll(r.folder(shelf), 0o700); err != nil {
			return nil, fmt.Errorf("cannot use the data folder: %w", err)
		}
	}
	return r, nil
}

func (r *Records) folder(shelf store.Shelf) string { return filepath.Join(r.dir, string(shelf)+"s") }

// path hashes the name, which may be any text.
func (r *Records) path(shelf store.Shelf, name string) string {
	return filepath.Join(r.folder(shelf), ids.Credential(name))
}

// readRecord returns no value for a record that is missing or has expired.
func readRecord(path string) (file recordFile, err error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return file, nil
	}
	if err == nil {
		// The format is judged first, since a later one may not fit this shape.
		if err = json.Unmarshal(content, &file); err == nil || file.Format != 0 {
			err = cmp.Or(store.CheckFormat(strconv.Itoa(file.Format)), err)
		}
	}
	if err != nil {
		return recordFile{}, fmt.Errorf("cannot read %s: %w", path, err)
	}
	if !file.Expires.IsZero() && time.Now().After(file.Expires) {
		file.Value = nil
	}
	return file, nil
}

// Record implements store.Records.
func (r *Records) Record(_ context.Context, shelf store.Shelf, name string) ([]byte, error) {
	file, err := readRecord(r.path(shelf, name))
	return file.Value, err
}

// Swap implements store.Records.
func (r *Records) Swap(ctx context.Context, shelf store.Shelf, name string, was, value []byte, ttl time.Duration) ([]byte, error) {
	r.writing.Lock()
	defer r.writing.Unlock()
	lock := flock.New(filepath.Join(r.dir, "records.lock"))
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return nil, err
	}
	defer lock.Close()

	path := r.path(shelf, name)
	file, err := readRecord(path)
	if err != nil || !bytes.Equal(file.Value, was) {
		return file.Value, err
	}
	if len(value) == 0 {
		defer syncFolder(filepath.Dir(path))
		return nil, os.RemoveAll(path)
	}
	if file = (recordFile{Format: store.Format, Name: name, Value: value}); ttl > 0 {
		file.Expires = time.Now().Add(ttl)
	}
	content, err := json.Marshal(file)
	if err != nil {
		return nil, err
	}
	return value, ReplaceFile(path, content)
}

// Names implements store.Records. It removes the records that have expired.
func (r *Records) Names(ctx context.Context, shelf store.Shelf) (names []string, err error) {
	entries, err := os.ReadDir(r.folder(shelf))
	for _, entry := range entries {
		if err != nil || !ids.IsCredential(entry.Name()) {
			continue
		}
		var file recordFile
		if file, err = readRecord(filepath.Join(r.folder(shelf), entry.Name())); len(file.Value) > 0 {
			names = append(names, file.Name)
		} else if file.Name != "" {
			_, err = r.Swap(ctx, shelf, file.Name, nil, nil, 0)
		}
	}
	return names, err
}
