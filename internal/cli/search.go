package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/text/unicode/norm"

	"github.com/perch/perch/client"
	"github.com/perch/perch/client/transcript"
	"github.com/perch/perch/internal/tui"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// A hit is one line of "search --json".
type hit struct {
	Session string    `json:"session"`
	Seq     uint64    `json:"seq"`
	Time    time.Time `json:"time"`
	Kind    string    `json:"kind"`
	Text    string    `json:"text"`
}

func (a *app) searchCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "search TEXT...",
		Short: "Find text in the sessions hosted on this machine",
		Long: `Finds text, in any case, in the prompts, replies and tool calls of this machine's
journals, the latest session first. It needs no relay, and exits with 1 if it finds nothing.`,
		Args: takes(1, -1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := a.open(); err != nil {
				return err
			}
			lines, plain := tui.NewJSONPrinter(a.stdout), bufio.NewWriter(a.stdout)
			err := a.search(cmd.Context(), strings.Join(args, " "), func(found hit) {
				if asJSON {
					lines.Value(found)
				} else {
					fmt.Fprintf(plain, "%.8s #%d  %s  %s: %s\n", found.Session, found.Seq, clock(found.Time), found.Kind, tui.Line(found.Text))
				}
			})
			return errors.Join(err, lines.Flush(), plain.Flush())
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print each match as a line of JSON")
	return cmd
}

// search goes on past a journal that it cannot read.
func (a *app) search(ctx context.Context, text string, report func(hit)) error {
	wanted := tui.Fold(strings.TrimSpace(text))
	if wanted == "" {
		return errors.New("give some text to search for")
	}
	journals, failures := a.client.Journals()
	var found bool
	for _, journal := range journals {
		err := a.client.ReadJournal(journal.ID, client.ReadOptions{}, func(event *sessionv1.Event) error {
			kind, texts := searchable(event)
			for _, text := range texts {
				if near, ok := excerpt(norm.NFC.String(text), wanted); ok {
					found = true
					report(hit{journal.ID, event.GetSeq(), time.UnixMilli(event.GetTimeUnixMs()).UTC(), kind, near})
					break
				}
			}
			return ctx.Err()
		})
		if ctx.Err() != nil {
			return exitStatus(1)
		}
		failures = errors.Join(failures, err)
	}
	if !found && failures == nil {
		return fmt.Errorf("no match in %s on this machine", count(len(journals), "session"))
	}
	return failures
}

func searchable(event *sessionv1.Event) (kind string, texts []string) {
	call, result := cmp.Or(event.GetToolCall(), event.GetRequest().GetCall()), event.GetToolResult()
	texts = []string{call.GetSubject(), result.GetOutput(), event.GetRequest().GetText()}
	for _, diff := range append(call.GetDiffs(), result.GetDiffs()...) {
		texts = append(texts, diff.GetPath(), diff.GetPatch())
	}
	switch body := event.GetBody().(type) {
	case *sessionv1.Event_Prompt:
		return "prompt", []string{body.Prompt.GetText()}
	case *sessionv1.Event_Reply:
		return "reply", []string{body.Reply.GetText()}
	case *sessionv1.Event_Thinking:
		return "thinking", []string{body.Thinking.GetText()}
	case *sessionv1.Event_ToolCall:
		return "tool", append(texts, call.GetInputJson())
	case *sessionv1.Event_ToolResult:
		return "output", texts
	case *sessionv1.Event_Request:
		for _, question := range body.Request.GetQuestions() {
			texts = append(texts, question.GetText())
		}
		return "request", append(texts, call.GetInputJson())
	case *sessionv1.Event_Resolution:
		return "answer", []string{transcript.EditedTo(body.Resolution), body.Resolution.GetMessage()}
	}
	return "notice", []string{event.GetNotice().GetText(), event.GetRetry().GetError(), event.GetTurnEnd().GetMessage(), event.GetEnd().GetMessage()}
}

// excerpt returns the surroundings of the first match of wanted, which is folded.
func excerpt(text, wanted string) (string, bool) {
	const margin = 60
	before, _, found := strings.Cut(tui.Fold(text), wanted)
	if !found {
		return "", false
	}
	// Folding keeps the number of characters, though not of bytes.
	characters, start := []rune(text), len([]rune(before))
	from, to := start, start+len([]rune(wanted))
	for limit := max(from-margin, 0); from > limit && characters[from-1] != '\n'; {
		from--
	}
	for limit := min(to+margin, len(characters)); to < limit && characters[to] != '\n'; {
		to++
	}
	return string(characters[from:to]), true
}
