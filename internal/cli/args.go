package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/perch/perch/internal/limits"
	"github.com/perch/perch/internal/tui"
)

const maxLinkInput = 64 << 10

var errNotUTF8 = errors.New("the text is not UTF-8; save it as that, or convert it with iconv")

// takes checks the number of arguments, and shows the usage when it is wrong.
// A negative most means no limit.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) == 0 && least > 0 && strings.Contains(cmd.Use, "SESSION"):
			return fmt.Errorf(`an argument is missing; usage: %s; "perch ls" lists your sessions`, cmd.UseLine())
		case len(args) < least:
			return fmt.Errorf("an argument is missing; usage: %s", cmd.UseLine())
		case most >= 0 && len(args) > most:
			return fmt.Errorf("too many arguments, so put quotes round any that has a space; usage: %s", cmd.UseLine())
		}
		return nil
	}
}

// readArguments replaces each argument by what it means, going by its name in the
// command's usage. It runs before any timeout starts, since a person may be typing.
func (a *app) readArguments(cmd *cobra.Command, args []string) (err error) {
	names := strings.Fields(cmd.Use)[1:]
	if len(args) == 2 && args[0] == "-" && args[1] == "-" {
		return errors.New("standard input can give one argument or the other, not both")
	}
	for i := 0; i < min(len(names), len(args)) && err == nil; i++ {
		switch strings.Trim(names[i], "[]") {
		case "SESSION", "LINK", "URL|LINK":
			args[i], err = a.readLink(cmd.Context(), args[i])
		case "TEXT", "PROMPT":
			if len(args) == i+1 && args[i] == "-" {
				args[i], err = a.readStdin(cmd.Context(), limits.Command, io.ReadAll, "type the prompt, then Ctrl-D on a line of its own")
			} else if !utf8.ValidString(strings.Join(args[i:], " ")) {
				err = errNotUTF8
			}
		case "NAME":
			err = (*label)(&args[i]).Set(args[i])
		}
	}
	return err
}

// readLink returns the argument or, if it is "-", standard input. That keeps a
// link out of the shell's history and the process list.
func (a *app) readLink(ctx context.Context, argument string) (string, error) {
	if argument != "-" {
		return argument, nil
	}
	read := io.ReadAll
	if a.stdinIsTerminal() {
		read = firstLine
	}
	text, err := a.readStdin(ctx, maxLinkInput, read, "paste the link, and press Enter")
	if err == nil && strings.TrimSpace(text) == "" {
		err = errors.New("standard input is empty, where a link was expected")
	}
	return text, err
}

// firstLine reads up to the first line that is not blank.
func firstLine(r io.Reader) ([]byte, error) {
	lines := bufio.NewScanner(r)
	for lines.Scan() && strings.TrimSpace(lines.Text()) == "" {
	}
	return lines.Bytes(), lines.Err()
}

// readStdin returns text as it was meant, however it was saved. A person is told
// what to do first.
func (a *app) readStdin(ctx context.Context, limit int64, read func(io.Reader) ([]byte, error), instruction string) (string, error) {
	if a.stdinIsTerminal() {
		a.say("%s", instruction)
	}
	// Windows saves text with a byte-order mark, often as UTF-16.
	decoded := io.LimitReader(transform.NewReader(a.stdin, unicode.BOMOverride(transform.Nop)), limit+1)
	var raw []byte
	done := make(chan error, 1)
	// Nothing can interrupt a read of standard input; it ends with the process.
	go func() {
		var err error
		raw, err = read(decoded)
		done <- err
	}()
	select {
	case <-ctx.Done():
		return "", context.Cause(ctx)
	case err := <-done:
		if err != nil {
			return "", fmt.Errorf("cannot read standard input: %w", err)
		}
	}
	text := string(raw)
	switch {
	case int64(len(text)) > limit:
		return "", fmt.Errorf("standard input is longer than the limit of %d KiB", limit>>10)
	case !utf8.ValidString(text):
		return "", errNotUTF8
	case strings.ContainsRune(text, 0):
		return "", errors.New("standard input has NUL bytes, as a binary file does; give text in UTF-8")
	}
	return strings.TrimRight(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), " \t\n"), nil
}

func (a *app) stdinIsTerminal() bool {
	stdin, ok := a.stdin.(*os.File)
	return ok && tui.IsTerminal(stdin)
}
