package claude

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"time"

	"github.com/perch/perch/client/agent/internal/adapt"
	"github.com/perch/perch/client/agent/supervisor"
	"github.com/perch/perch/internal/limits"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// A storedRecord is a line of a transcript.
type storedRecord struct {
	record
	Timestamp      string
	PermissionMode string
	ToolDenialKind string
	Attachment     struct {
		Type, CommandMode string
		Prompt            content
		Origin            origin
		IsMeta            bool
	}

	// Of a request to the model, only these are read.
	QuerySource, RequestDigest string

	RetryAttempt, MaxRetries uint32
	RetryInMs                float64
}

func (r *storedRecord) time() time.Time {
	written, _ := time.Parse(time.RFC3339, r.Timestamp)
	return written
}

// stored translates a record of a transcript. That also holds the system prompt
// and whole API requests, so only what is named here may pass.
func (t *translator) stored(r *storedRecord) (events []*sessionv1.Event) {
	switch queued := r.Attachment; {
	case r.Type == "user", r.Type == "assistant":
		events = t.events(&r.record)
	case r.Type == "attachment" && queued.Type == "queued_command" && queued.CommandMode != "task-notification":
		// A prompt that was folded into a running turn.
		folded := r.record
		folded.Type, folded.Message.Content, folded.Origin, folded.IsMeta = "user", queued.Prompt, queued.Origin, queued.IsMeta
		events = t.events(&folded)
	case r.Type != "system" || t.parentOf(&r.record) != "":
	case r.Subtype == "compact_boundary":
		events = append(events, adapt.Divider(sessionv1.Divider_KIND_COMPACTED))
	case r.Subtype == "local_command":
		events = said(r.Content.text(), nil)
	case r.Subtype == "api_error":
		// Its error can quote the request, so it stays at home.
		events = append(events, adapt.Retry(&sessionv1.Retry{Attempt: r.RetryAttempt, MaxAttempts: r.MaxRetries, DelayMs: uint32(r.RetryInMs)}))
	}
	for _, event := range events {
		event.SourceId = r.UUID
	}
	return events
}

// A transcript is a file that Claude Code appends to.
type transcript struct {
	path string
	// offset is the end of the last whole record or line that has been read.
	offset int64
}

// read passes on the records that have been added.
func (t *transcript) read(each func(*storedRecord), warn func(string)) {
	t.readLines(func(line []byte) {
		var r storedRecord
		if adapt.Decode(line, &r) {
			each(&r)
		}
	}, warn)
}

func (t *transcript) readLines(each func([]byte), warn func(string)) {
	info, err := os.Stat(t.path)
	if err != nil || info.Size() == t.offset {
		return
	}
	file, err := os.Open(t.path)
	if err != nil {
		return
	}
	defer file.Close()
	if info.Size() < t.offset {
		// Claude Code takes back an unfinished message by cutting the file.
		t.offset = info.Size()
	}
	start := t.offset
	if t.offset = lastLineEnd(file, start, info.Size()); isWholeRecord(file, t.offset, info.Size()) {
		t.offset = info.Size()
	}
	_ = supervisor.Records(io.NewSectionReader(file, start, t.offset-start), each, io.Discard, warn)
}

// isWholeRecord tells a last line that lacks only its ending from one that is
// still being written.
func isWholeRecord(file io.ReaderAt, start, end int64) bool {
	if start == end || end-start > limits.AgentLine {
		return false
	}
	line := make([]byte, end-start)
	n, _ := file.ReadAt(line, start)
	line = bytes.TrimSpace(bytes.TrimLeft(line[:n], "\ufeff"))
	return bytes.HasPrefix(line, []byte("{")) && json.Valid(line)
}

func lastLineEnd(file io.ReaderAt, start, end int64) int64 {
	buffer := make([]byte, 4<<10)
	for end > start {
		piece := buffer[:min(int64(len(buffer)), end-start)]
		end -= int64(len(piece))
		n, _ := file.ReadAt(piece, end)
		if i := bytes.LastIndexByte(piece[:n], '\n'); i >= 0 {
			return end + int64(i) + 1
		}
	}
	return start
}
