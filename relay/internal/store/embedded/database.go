package embedded

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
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

// database is a bbolt file with group commit.
type database struct {
	*bolt.DB
	changes store.Group[func(*bolt.Tx) error]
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
	return d.changes.Do(change, d.commit)
}

func (d *database) commit(changes []func(*bolt.Tx) error) error {
	return fullOr(d.Update(func(tx *bolt.Tx) error {
		for _, change := range changes {
			if err := change(tx); err != nil {
				return err
			}
		}
		return nil
	}))
}

// fullOr marks a full disk. It compares text because bbolt does not wrap the
// error that it gets when it grows a file.
func fullOr(err error) error {
	if err != nil && strings.Contains(err.Error(), syscall.ENOSPC.Error()) {
		return fmt.Errorf("%w: %w", store.ErrFull, err)
	}
	return err
}
