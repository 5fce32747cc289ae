package home

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// formatVersion is the version of every JSON file in the state folder.
const formatVersion = 1

type versioned[T any] struct {
	Version int `json:"version"`
	Data    T   `json:"data"`
}

// Read reads a file that Write made.
func Read[T any](path string) (T, error) {
	var file versioned[T]
	text, err := os.ReadFile(path)
	if err != nil {
		return file.Data, err
	}
	err = json.Unmarshal(text, &file)
	switch {
	case file.Version > formatVersion:
		return file.Data, fmt.Errorf("%s was written by a newer Perch (format %d); upgrade Perch", path, file.Version)
	case err != nil || file.Version < 1:
		return file.Data, fmt.Errorf("%s is damaged; restore it from a backup: %w", path, cmp.Or(err, errors.New("it has no format version")))
	}
	return file.Data, nil
}

// ReadIfAny is Read for a file that need not exist.
func ReadIfAny[T any](path string) (T, error) {
	data, err := Read[T](path)
	if errors.Is(err, os.ErrNotExist) {
		err = nil
	}
	return data, err
}

// Write replaces a file, all at once and durably.
func Write[T any](path string, data T) error { return publish(path, data, os.Rename) }

// readOrCreate reads a file, first making it from fresh if it is missing. Of
// several processes that race to make it, all end up with the winner's.
func readOrCreate[T any](path string, fresh func() T) (T, error) {
	data, err := Read[T](path)
	if !errors.Is(err, os.ErrNotExist) {
		return data, err
	}
	if err := publish(path, fresh(), os.Link); err != nil && !errors.Is(err, os.ErrExist) {
		return data, err
	}
	return Read[T](path)
}

func publish[T any](path string, data T, place func(from, to string) error) error {
	temp, err := os.CreateTemp(filepath.Dir(path), ".new-*")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	if err := errors.Join(json.NewEncoder(temp).Encode(versioned[T]{formatVersion, data}), temp.Sync(), temp.Close()); err != nil {
		return err
	}
	if err := place(temp.Name(), path); err != nil {
		return err
	}
	SyncDir(filepath.Dir(path))
	return nil
}

// SyncDir makes a folder's entries durable, where the platform can.
func SyncDir(path string) {
	if dir, err := os.Open(path); err == nil {
		_ = dir.Sync() // Windows cannot sync a folder, and needs no such call.
		_ = dir.Close()
	}
}
