package embedded_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/perch/perch/relay/internal/store"
	"github.com/perch/perch/relay/internal/store/embedded"
	"github.com/perch/perch/relay/internal/store/storetest"
)

const samplePath = "testdata/format-1.zip"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func unpackSample(t *testing.T) (dir string) {
	archive, err := zip.OpenReader(samplePath)
	check(t, err)
	defer archive.Close()
	dir = t.TempDir()
	check(t, os.CopyFS(dir, archive))
	return dir
}

func writeSample(t *testing.T) {
	dir := t.TempDir()
	s, err := embedded.Open(dir, storetest.SampleRetention, slog.Default())
	check(t, err)
	storetest.WriteSample(t, s)
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	check(t, errors.Join(s.Close(), archive.AddFS(os.DirFS(dir)), archive.Close(), os.WriteFile(samplePath, packed.Bytes(), 0o644)))
}

// The sample's command has lapsed, and stays until the first sweep, a minute on.
func TestTheSampleOfFormat1OpensWhole(t *testing.T) {
	if *storetest.Update {
		writeSample(t)
	}
	s, err := embedded.Open(unpackSample(t), storetest.SampleRetention, slog.Default())
	check(t, err)
	defer s.Close()
	storetest.CheckSample(t, s)
}

func TestEachFileRefusesANewerFormat(t *testing.T) {
	refused := func(what string, err error) {
		if !errors.Is(err, store.ErrUnusable) || !strings.Contains(err.Error(), "upgrade Perch") {
			t.Errorf("a newer %s gave %v", what, err)
		}
	}
	for _, name := range []string{"accounts.db", "events/events.db"} {
		dir := unpackSample(t)
		db, err := bolt.Open(filepath.Join(dir, name), 0o600, nil)
		check(t, err)
		check(t, db.Update(func(tx *bolt.Tx) error { return tx.Bucket([]byte("format")).Put([]byte("version"), []byte("2")) }))
		check(t, db.Close())
		_, err = embedded.Open(dir, storetest.SampleRetention, slog.Default())
		refused(name, err)
	}

	dir := unpackSample(t)
	users, _ := filepath.Glob(filepath.Join(dir, "users", "*"))
	check(t, os.WriteFile(users[0], []byte(`{"format": 2, "value": {"of": "another shape"}}`), 0o600))
	records, err := embedded.OpenRecords(dir)
	check(t, err)
	_, err = records.Names(t.Context(), store.Users)
	refused("record", err)
}
