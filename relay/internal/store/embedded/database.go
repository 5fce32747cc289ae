package embedded

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/perch/perch/relay/internal/store"
)

const (
	formatBucket = "format"
	formatKey    = "version"
	// lockWait lets a node that is still exiting release the files.
	lockWait = 2 * time.Second
)

// database is a bbolt file with group commit. Writes that arrive during one
// commit share the next. There is no timer, so a lone write never waits.
type database struct {
	*bolt.DB
	committing sync.Mutex

	mu    sync.Mutex
	queue []*write // Each has a caller waiting on it, which bounds the queue.
}

type write struct {
	change func(*bolt.Tx) error
	err    error
	done   chan struct{}
}

func openDatabase(path, ifDamaged string, buckets ...string) (*database, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	db, err := bolt.Open(path, 0o600, &bolt.Options{Timeout: lockWait, FreelistType: bolt.FreelistMapType})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("another relay is using %s; stop it or choose another data folder", path)
	}
	if _, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, err
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s (%w); %s", path, err, ifDamaged)
	}
	var found string
	err = db.View(func(tx *bolt.Tx) error {
		found = string(get(bucket(tx, formatBucket), formatKey))
		return nil
	})
	switch {
	case err != nil:
	case found != "":
		err = store.CheckFormat(found)
	default:
		err = db.Update(func(tx *bolt.Tx) error {
			for _, name := range append(buckets, formatBucket) {
				if _, err := tx.CreateBucket([]byte(name)); err != nil {
					return err
				}
			}
			return bucket(tx, formatBucket).Put([]byte(formatKey), []byte(strconv.Itoa(store.Format)))
		})
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), db.Close())
	}
	return &database{DB: db}, nil
}

// write commits a change. A change returns an error only for a fault of the
// file, since that fails its whole group. Hooks added with Tx.OnCommit run in
// the order of the changes.
func (d *database) write(change func(*bolt.Tx) error) error {
	w := &write{change: change, done: make(chan struct{})}
	d.mu.Lock()
	d.queue = append(d.queue, w)
	leads := len(d.queue) == 1
	d.mu.Unlock()
	if leads {
		d.commitQueue()
	}
	<-w.done
	return w.err
}

func (d *database) commitQueue() {
	d.committing.Lock()
	defer d.committing.Unlock()
	d.mu.Lock()
	group := d.queue
	d.queue = nil
	d.mu.Unlock()

	err := fullOr(d.Update(func(tx *bolt.Tx) error {
		for _, w := range group {
			if err := w.change(tx); err != nil {
				return err
			}
		}
		return nil
	}))
	for _, w := range group {
		w.err = err
		close(w.done)
	}
}

// fullOr marks a full disk. It compares text because bbolt does not wrap the
// error that it gets when it grows a file.
func fullOr(err error) error {
	if err != nil && strings.Contains(err.Error(), syscall.ENOSPC.Error()) {
		return fmt.Errorf("%w: %w", store.ErrFull, err)
	}
	return err
}
