package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/perch/perch/client"
	"github.com/perch/perch/internal/cli/export"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// An exporter is one run of perch export.
type exporter struct {
	*app
	client.ReadOptions
	format, output string
	audit          bool
	timeout        time.Duration
}

func (a *app) exportCommand() *cobra.Command {
	e := &exporter{app: a}
	cmd := &cobra.Command{
		Use:   "export SESSION",
		Short: "Write a session as Markdown, JSON Lines or a web page",
		Long: `Writes a session from this machine's journal or, if it has none, from the relay.
Secrets stay masked. The web page is one file, which runs and loads nothing.`,
		Args: takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error { return e.run(cmd.Context(), args[0]) },
	}
	flags := cmd.Flags()
	flags.StringVar(&e.format, "format", "", "markdown, jsonl or html (default: by --output's ending, or markdown)")
	flags.VarP((*path)(&e.output), "output", "o", "write to this `FILE` instead of standard output")
	flags.BoolVar(&e.audit, "audit", false, "list only who allowed or denied what, and when")
	flags.BoolVar(&e.Unmasked, "unmasked", false, "leave secrets in; needs this machine's journal")
	timeoutFlag(cmd, &e.timeout, relayTimeout)
	return cmd
}

func (e *exporter) run(ctx context.Context, argument string) error {
	formats := map[string]export.Format{
		"markdown": export.Markdown, "md": export.Markdown, "jsonl": export.JSONL, "json": export.JSONL, "html": export.HTML, "htm": export.HTML,
	}
	options := export.Options{Audit: e.audit, Format: cmp.Or(formats[strings.ToLower(strings.TrimPrefix(filepath.Ext(e.output), "."))], export.Markdown)}
	if e.format != "" {
		if options.Format = formats[strings.ToLower(strings.TrimSpace(e.format))]; options.Format == "" {
			return fmt.Errorf("unknown format %q; use markdown, jsonl or html", e.format)
		}
	}
	id, read, err := e.source(ctx, argument)
	if err != nil {
		return err
	}
	return e.toOutput(func(w io.Writer) error { return export.Write(w, id, options, read) })
}

// toOutput replaces the output file only once all of it is written.
func (e *exporter) toOutput(write func(io.Writer) error) error {
	if e.output == "" || e.output == "-" {
		return write(e.stdout)
	}
	if info, err := os.Lstat(e.output); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a plain file; name one, or leave out --output and redirect", e.output)
	}
	draft, err := os.CreateTemp(filepath.Dir(e.output), ".perch-export-*")
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", e.output, errors.Unwrap(err))
	}
	defer os.Remove(draft.Name())
	if err := errors.Join(write(draft), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), e.output)
}

func (e *exporter) source(ctx context.Context, argument string) (id string, _ export.Source, err error) {
	if err := e.open(); err != nil {
		return "", nil, err
	}
	if id, err = e.client.FindJournal(argument); err == nil {
		return id, func(visit func(*sessionv1.Event)) error {
			return e.client.ReadJournal(id, e.ReadOptions, func(event *sessionv1.Event) error {
				visit(event)
				return ctx.Err()
			})
		}, nil
	} else if e.Unmasked {
		return "", nil, fmt.Errorf("--unmasked works only on the machine that hosted the session: %w", err)
	}
	remote, err := get(ctx, e.timeout, func(ctx context.Context) (*client.Remote, error) { return e.client.Resolve(ctx, argument) })
	if err != nil {
		return "", nil, err
	}
	return remote.ID(), func(visit func(*sessionv1.Event)) error { return e.download(ctx, argument, visit) }, nil
}

// download passes on what the relay has now.
func (e *exporter) download(ctx context.Context, session string, visit func(*sessionv1.Event)) error {
	w := newWatcher(e.app)
	w.display, w.from = &eventSink{visit: visit}, 1
	defer w.outage.stop()
	viewer, err := e.follow(ctx, e.timeout, session, client.WatchOptions{From: 1, ViewerOnly: true, OnUpdate: w.update})
	if err != nil {
		return err
	}
	defer viewer.Close()
	if viewer.State() == nil {
		return errNoEvents
	}
	select {
	case err := <-w.done:
		return err
	case <-viewer.Done():
		return viewer.Err()
	case <-ctx.Done():
		return errors.New("stopped before the end of the session")
	}
}

// An eventSink is a display that cannot take back what it has been given.
type eventSink struct {
	visit func(*sessionv1.Event)
	err   error
}

func (s *eventSink) Event(event *sessionv1.Event) { s.visit(event) }
func (*eventSink) Draft(*sessionv1.Draft)         {}
func (s *eventSink) Reset(cause error)            { s.err = fmt.Errorf("%w; export it again", cause) }
func (s *eventSink) Flush() error                 { return s.err }
