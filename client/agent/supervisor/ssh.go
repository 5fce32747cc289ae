package supervisor

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
)

// remoteKeeper does on the far machine what a keeper does here, with only a POSIX
// shell. sshd signals nothing when a connection with no terminal ends, but it does
// close stdin. So input is passed on by a watcher, which then ends the process
// group. Its arguments are the folder and the command.
const remoteKeeper = `cd -- "$1" || exit 126; shift; ` +
	`d=$(mktemp -d) && mkfifo "$d/in" || exit 126; exec 3<&0; ` +
	`(trap "" TERM; exec >"$d/in"; rm -r "$d"; cat <&3; exec >&-; ` +
	`kill -s TERM -- -$$ || kill -s TERM $$; sleep 2; kill -s KILL -- -$$) >/dev/null 2>&1 & ` +
	`exec "$@" <"$d/in" 3<&-`

// overSSH returns the local command that runs command on its machine.
func overSSH(command Command) (Command, error) {
	unfit := func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }
	if host := command.SSH; strings.HasPrefix(host, "-") || strings.ContainsFunc(host, unfit) {
		return command, &ExitError{Code: codeCannotRun, Message: fmt.Sprintf(
			"%.80q is not a host: give NAME, USER@NAME or ssh://USER@NAME:PORT, and put any options in ~/.ssh/config", host)}
	}
	words := []string{"sh", "-c", remoteKeeper, "sh", command.Dir}
	if command.Streams == Merged {
		words = append(words, "sh", "-c", `exec "$@" </dev/null`, "sh")
	}
	// The far side's shell parses one line, so each word is quoted for it.
	line := "exec"
	for _, word := range slices.Concat(words, command.Argv) {
		line += " '" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	// There is no terminal to ask for a password at, and a dead link must end the session.
	command.Argv = []string{"ssh", "-T", "-o", "BatchMode=yes", "-o", "RemoteCommand=none", "-o", "ServerAliveInterval=15", "--", command.SSH, line}
	command.Dir = ""
	return command, nil
}

// RemoteFolder checks that ssh reaches a machine, and returns the absolute path of
// a folder there. A relative one, like "~/x", starts from the remote home.
func RemoteFolder(ctx context.Context, host, folder string) (string, error) {
	// Start-up files may print anything first.
	const mark, enough = "perch-folder:", 1 << 20
	if folder == "~" || strings.HasPrefix(folder, "~/") {
		folder = "." + folder[1:]
	} else if !strings.HasPrefix(folder, "/") {
		folder = "./" + folder
	}
	process, err := Start(ctx, Command{Argv: []string{"sh", "-c", "printf " + mark + "; pwd -P"}, Dir: folder, SSH: host})
	if err != nil {
		return "", err
	}
	out, _ := io.ReadAll(io.LimitReader(process.Output(), enough))
	_, _ = io.Copy(io.Discard, process.Output())
	_, path, found := strings.Cut(string(out), mark)
	if err := process.Wait(); err != nil || !found {
		return "", fmt.Errorf("cannot work on %s; check that \"ssh %[1]s\" logs in with no question, and that the folder is there: %w",
			host, cmp.Or(err, io.ErrUnexpectedEOF))
	}
	return strings.TrimSuffix(path, "\n"), nil
}
