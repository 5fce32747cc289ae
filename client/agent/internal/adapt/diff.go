package adapt

import (
	"strings"

	"github.com/aymanbagabas/go-udiff"

	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// Diff describes the change from one text to another.
func Diff(path, before, after string) *sessionv1.FileDiff {
	return Patch(path, udiff.Unified("before", "after", before, after))
}

// Patch keeps the hunks of one file's unified diff.
func Patch(path, unified string) *sessionv1.FileDiff {
	var hunks strings.Builder
	for line := range strings.Lines(unified) {
		if strings.HasPrefix(line, "@@") || hunks.Len() > 0 && strings.IndexAny(line, "+- ") == 0 {
			hunks.WriteString(line)
		}
	}
	return &sessionv1.FileDiff{Path: path, Patch: hunks.String()}
}

// TodoStatus reads the words that agents use for a to-do entry's progress.
func TodoStatus(status string) sessionv1.Todo_Status {
	switch status {
	case "in_progress", "inProgress":
		return sessionv1.Todo_STATUS_ACTIVE
	case "completed":
		return sessionv1.Todo_STATUS_DONE
	}
	return sessionv1.Todo_STATUS_PENDING
}
