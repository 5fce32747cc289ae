// Package export writes a session as a document. Whatever an agent or a guest
// wrote stays text in it.
package export

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/perch/perch/client/transcript"
	"github.com/perch/perch/internal/tui"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// A Format is a kind of document.
type Format string

// The formats, by the names that people give.
const (
	Markdown Format = "markdown"
	HTML     Format = "html"
	JSONL    Format = "jsonl"
)

// Options says what to write.
type Options struct {
	Format Format
	// Audit keeps only the requests, and how they were decided.
	Audit bool
}

// A Source passes on all of a session's events, in order.
type Source func(visit func(*sessionv1.Event)) error

// recentItems is how many settled items stay in memory, since a late result or
// receipt may still change one.
const recentItems = 1000

// Write writes a session, in memory that does not grow with its length.
func Write(w io.Writer, id string, options Options, read Source) error {
	if options.Format == JSONL {
		return writeLines(w, options, read)
	}
	head, writeBlock := markdownHead, markdownBlock
	if options.Format == HTML {
		head, writeBlock = htmlHead, htmlBlock
	}
	// The head comes from the last state, so the body waits in a file.
	body, err := os.CreateTemp("", "perch-export-*")
	if err != nil {
		return fmt.Errorf("%w; set TMPDIR to a folder with room for the export", err)
	}
	// Removed at once, it goes however the process ends. Windows lets it go only when closed.
	os.Remove(body.Name())
	defer os.Remove(body.Name())
	defer body.Close()
	out := bufio.NewWriter(body)
	first, state, err := eachItem(read, func(item *transcript.Item) {
		if !options.Audit {
			writeBlock(out, blockOf(item))
		} else if item.Kind == transcript.Request {
			writeBlock(out, decisionOf(item).block())
		}
	})
	if err := cmp.Or(err, out.Flush()); err != nil {
		return err
	}
	title := tui.Line(cmp.Or(state.GetTitle(), "Perch session"))
	if options.Audit {
		title = "Decisions: " + title
	}
	_, err = io.Copy(w, io.MultiReader(strings.NewReader(head(title, about(id, first, state))), io.NewSectionReader(body, 0, math.MaxInt64)))
	return err
}

func writeLines(w io.Writer, options Options, read Source) error {
	lines := tui.NewJSONPrinter(w)
	if !options.Audit {
		return errors.Join(read(lines.Event), lines.Flush())
	}
	_, _, err := eachItem(read, func(item *transcript.Item) {
		if item.Kind == transcript.Request {
			lines.Value(decisionOf(item))
		}
	})
	return errors.Join(err, lines.Flush())
}

// eachItem visits a session's items in order, each once it is complete, and returns
// the first event and the last state.
func eachItem(read Source, visit func(*transcript.Item)) (first *sessionv1.Event, state *sessionv1.State, err error) {
	var fold transcript.Transcript
	err = read(func(event *sessionv1.Event) {
		fold.Apply(event)
		first, state = cmp.Or(first, event), cmp.Or(event.GetState(), state)
		if event.GetSeq()%recentItems != 0 {
			return
		}
		placed := slices.DeleteFunc(fold.Items(), func(item *transcript.Item) bool { return item.Status == transcript.Queued })
		for ; len(placed) > recentItems && placed[0].Settled(); placed = placed[1:] {
			visit(placed[0])
		}
		fold.Trim(len(placed))
	})
	for _, item := range fold.Items() {
		visit(item)
	}
	return first, state, err
}

func about(id string, first *sessionv1.Event, state *sessionv1.State) string {
	facts := []string{"Session " + id, timeOf(first).Format(timeFormat)}
	if agent := state.GetAgent(); agent.GetName() != "" {
		facts = append(facts, agent.GetName()+" "+agent.GetModel())
	}
	if first.GetSeq() > 1 {
		facts = append(facts, fmt.Sprintf("the events before number %d were no longer kept", first.GetSeq()))
	}
	return tui.Line(strings.Join(facts, " · "))
}
