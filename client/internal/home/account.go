package home

import (
	"os"
	"slices"

	"github.com/gofrs/flock"

	"github.com/perch/perch/client/internal/seal"
)

// AddKeys puts account keys ahead of the present ones, which stay for the
// sessions that were made with them.
func (h Home) AddKeys(keys ...seal.Account) error {
	return h.editKeys(func(older []seal.Account) []seal.Account {
		return slices.Concat(keys, slices.DeleteFunc(older, func(key seal.Account) bool { return slices.Contains(keys, key) }))
	})
}

// ReplaceKey forgets the current key. A new one takes its place, since an older
// one may have been reset for a reason.
func (h Home) ReplaceKey() error {
	return h.editKeys(func(keys []seal.Account) []seal.Account { return slices.Replace(keys, 0, 1, seal.NewAccount()) })
}

func (h Home) editKeys(edit func([]seal.Account) []seal.Account) error {
	lock := flock.New(h.Path("keys.lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	keys, err := h.Keys()
	if err != nil {
		return err
	}
	return Write(h.Path("keys.json"), edit(keys))
}

// ForgetLogin goes back to the local relay. The keys stay.
func (h Home) ForgetLogin() error { return os.Remove(h.Path("login.json")) }
