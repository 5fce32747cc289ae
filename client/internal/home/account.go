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
	lock := flock.New(h.Path("keys.lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	older, err := h.Keys()
	if err != nil {
		return err
	}
	older = slices.DeleteFunc(older, func(key seal.Account) bool { return slices.Contains(keys, key) })
	return Write(h.Path("keys.json"), slices.Concat(keys, older))
}

// ForgetLogin goes back to the local relay. The keys stay.
func (h Home) ForgetLogin() error { return os.Remove(h.Path("login.json")) }
