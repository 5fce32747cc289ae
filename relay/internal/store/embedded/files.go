package embedded

import (
	"errors"
	"os"
	"path/filepath"
)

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
	syncFolder(filepath.Dir(path))
	return nil
}

// syncFolder keeps a power cut from undoing a rename or a removal, and with it a
// revocation. Windows and some network file systems cannot, which is no failure.
func syncFolder(path string) {
	if folder, err := os.Open(path); err == nil {
		_ = folder.Sync()
		folder.Close()
	}
}
