package journal

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/perch/perch/client/internal/home"
)

// An original is stored after a CRC-32 of itself. Originals have a file of their
// own, so that whoever reads the events need not step over them.

// writeOriginals syncs a group's originals, and notes in each entry where its own is.
func (j *Journal) writeOriginals(group []Entry) (end int64, err error) {
	if end = j.originalsSize; !slices.ContainsFunc(group, func(e Entry) bool { return e.Original != nil }) {
		return end, nil
	}
	file, err := os.OpenFile(j.path("originals"), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return 0, err
	}
	if end == 0 {
		home.SyncDir(j.path())
	}
	out := bufio.NewWriterSize(io.NewOffsetWriter(file, end), bufferSize)
	for i, e := range group {
		if e.Original != nil {
			block := append(append(out.AvailableBuffer(), make([]byte, crcSize)...), e.Original...)
			putChecksum(block)
			_, _ = out.Write(block) // Flush reports it.
			group[i].original, end = extent{end, uint32(len(block))}, end+int64(len(block))
		}
	}
	return end, errors.Join(out.Flush(), file.Sync(), file.Close())
}

// Original returns an entry's body as it was before any shortening or masking.
func (j *Journal) Original(e Entry) ([]byte, error) { return OriginalIn(j.path(), e) }

// OriginalIn is Journal.Original for a journal that is not open.
func OriginalIn(dir string, e Entry) ([]byte, error) {
	if e.original.length == 0 {
		return e.Body, nil
	}
	file, err := os.Open(filepath.Join(dir, "originals")) //nolint:gosec // It is in the state folder.
	if err != nil {
		return nil, err
	}
	defer file.Close()
	block, err := io.ReadAll(io.LimitReader(from(file, e.original.offset), int64(e.original.length)))
	if err == nil && (len(block) < crcSize || !checksumHolds(block)) {
		err = errBadRecord
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read event %d of %s: %w", e.Seq, file.Name(), err)
	}
	return block[crcSize:], nil
}
