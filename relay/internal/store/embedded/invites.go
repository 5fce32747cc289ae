package embedded

import (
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

	"github.com/perch/perch/internal/ids"
	"github.com/perch/perch/relay/internal/store"
)

const urlFile = "url"

// Invites implements store.Invites with plain files, so that another process
// can add one while a node has the databases locked. Only the node spends them.
type Invites struct {
	dir      string
	spending sync.Mutex
}

type inviteFile struct {
	Format int
	store.Invite
	Expires time.Time
}

// OpenInvites opens the invites of the store in dir.
func OpenInvites(dir string) (*Invites, error) {
	dir = filepath.Join(dir, "invites")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("cannot use the data folder: %w", err)
	}
	return &Invites{dir: dir}, nil
}

// AddInvite implements store.Invites.
func (i *Invites) AddInvite(_ context.Context, id, user string, ttl time.Duration) error {
	return i.write(id, inviteFile{store.Format, store.Invite{User: user}, time.Now().Add(ttl)})
}

// Invite implements store.Invites.
func (i *Invites) Invite(_ context.Context, id string) (store.Invite, error) {
	file, err := i.read(id)
	return file.Invite, err
}

// SpendInvite implements store.Invites.
func (i *Invites) SpendInvite(_ context.Context, id, device string) (store.Invite, error) {
	i.spending.Lock()
	defer i.spending.Unlock()
	file, err := i.read(id)
	if err != nil || file.User == "" || file.Device != "" {
		return file.Invite, err
	}
	file.Device = device
	return file.Invite, i.write(id, file)
}

// SetPublicURL implements store.Invites.
func (i *Invites) SetPublicURL(ctx context.Context, url string) error {
	if known, err := i.PublicURL(ctx); err == nil && known == url {
		return nil
	}
	return ReplaceFile(filepath.Join(i.dir, urlFile), []byte(url))
}

// PublicURL implements store.Invites.
func (i *Invites) PublicURL(context.Context) (string, error) {
	url, err := i.readFile(urlFile)
	return string(url), err
}

func (i *Invites) readFile(name string) ([]byte, error) {
	content, err := os.ReadFile(filepath.Join(i.dir, name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return content, err
}

func (i *Invites) read(id string) (inviteFile, error) {
	content, err := i.readFile(id)
	if content == nil {
		return inviteFile{}, err
	}
	var file inviteFile
	if err := json.Unmarshal(content, &file); err != nil {
		return inviteFile{}, fmt.Errorf("an invite in %s is damaged: %w", i.dir, err)
	}
	if err := store.CheckFormat(strconv.Itoa(file.Format)); err != nil || time.Now().After(file.Expires) {
		return inviteFile{}, err
	}
	return file, nil
}

func (i *Invites) write(id string, file inviteFile) error {
	content, err := json.Marshal(file)
	if err != nil {
		return err
	}
	return ReplaceFile(filepath.Join(i.dir, id), content)
}

func (i *Invites) sweepInvites() error {
	entries, err := os.ReadDir(i.dir)
	for _, entry := range entries {
		if !ids.IsCredential(entry.Name()) {
			continue
		}
		if file, readErr := i.read(entry.Name()); readErr == nil && file.User == "" {
			err = errors.Join(err, os.Remove(filepath.Join(i.dir, entry.Name())))
		}
	}
	return err
}

// ReplaceFile writes a private file that a reader sees whole or not at all.
func ReplaceFile(path string, content []byte) error {
	temp, err := os.CreateTemp(filepath.Dir(path), ".new-*")
	if err != nil {
		return fullOr(err)
	}
	_, err = temp.Write(content)
	if err = errors.Join(err, temp.Sync(), temp.Close()); err == nil {
		err = os.Rename(temp.Name(), path)
	}
	if err != nil {
		return fullOr(errors.Join(err, os.Remove(temp.Name())))
	}
	return nil
}
