package main

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/perch/perch/client"
	"github.com/perch/perch/client/daemon"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

const (
	// page is how many events a viewer asks for at a time.
	page = 40
	// conversation names the transcript that an import reads.
	conversation = "0f6c1c1e-58a5-4a0b-9c53-0d2f1d6f7a10"
	secretsFile  = "secrets.jsonl"
)

// rows lists those that only read first, and those that empty the relay last.
func rows() []row {
	return []row{
		{name: "list/cli", run: func(in input) { in.prints(in.Sessions, "ls", "--json") }},
		{name: "list/sdk", run: func(in input) { expect(len(must(in.open().Sessions(in.ctx))) >= in.Sessions, "every session") }},

		{name: "open/cli", run: func(in input) { in.watchPage(in.Head - page + 1) }},
		{name: "open/sdk", run: func(in input) { in.watchToEnd(client.WatchOptions{Tail: page}) }},
		{name: "open/grpc", run: func(in input) { readPage(in.overGRPC(in.lastPage())) }},
		{name: "open/websocket", run: func(in input) { readPage(in.overWebSocket(in.lastPage())) }},
		{name: "open/sse", run: func(in input) { readPage(in.overSSE(in.lastPage())) }},

		{name: "page/cli", run: func(in input) { in.watchPage(in.Head / 2) }},
		{name: "page/sdk", run: func(in input) {
			expect(len(must(in.remote(in.Session).History(in.ctx, in.Head/2, page))) == page, "a page")
		}},
		{name: "page/grpc", run: input.historyOverGRPC},
		{name: "page/http", run: input.historyOverHTTP},
		{name: "page/websocket", run: func(in input) { readPage(in.overWebSocket(in.middlePage())) }},
		{name: "page/sse", run: func(in input) { readPage(in.overSSE(in.middlePage())) }},

		{name: "read-all/cli", run: func(in input) { in.prints(in.Events, "watch", "--json", "--no-follow", in.Session) }},
		{name: "read-all/sdk", run: func(in input) { in.watchToEnd(client.WatchOptions{From: 1}) }},

		{name: "export/markdown", run: func(in input) { in.prints(in.Events, "export", "--format", "markdown", in.Session) }},
		{name: "export/html", run: func(in input) { in.prints(in.Events, "export", "--format", "html", in.Session) }},
		{name: "export/jsonl", run: func(in input) { in.prints(in.Events, "export", "--format", "jsonl", in.Session) }},
		{name: "export/sdk", run: func(in input) { expect(in.count(in.Session, isReply) >= in.Events/3, "every reply") }},

		{name: "search/cli", run: func(in input) { in.prints(in.Sessions, "search", needle) }},
		{name: "search/sdk", run: func(in input) {
			for _, journal := range must(in.open().Journals()) {
				expect(in.count(journal.ID, isLast) == 1, "a match in each session")
			}
		}},

		{name: "resume/cli", run: func(in input) { in.prints(1, "run", "--json", "--resume", in.Session, "--", "true") }},
		{name: "resume/sdk", run: func(in input) {
			expect(in.host(saying(script(0, false)), client.HostOptions{Resume: in.Session}) == in.Session, "the same session")
		}},

		{name: "start/cli", run: func(in input) { in.prints(1, "run", "--json", "--", "true") }},
		{name: "start/sdk", run: func(in input) { in.host(saying(script(0, false)), client.HostOptions{}) }},

		{name: "daemon/cli", run: func(in input) {
			running := in.perch("daemon", "--json", "--dir", in.path("bin"), "--agent", "shell")
			startHost(running)
			defer stop(running)
			in.prints(1, "start")
		}},
		{name: "daemon/sdk", run: input.startOnDaemon},

		{name: "pair/cli", run: func(in input) {
			link, _ := output(in.perch("pair"))
			output(in.another().perch("login", link))
		}},
		{name: "pair/sdk", run: func(in input) { must(in.another().open().Login(in.ctx, must(in.open().Pair(in.ctx)).URL)) }},

		{name: "import/cli", run: func(in input) { in.hosts(false, "claude", "--json", "--", "--resume", conversation) }},
		{name: "import/sdk", run: func(in input) {
			importing := briefAgent(func(session *client.Session) { session.Import("earlier", script(in.Events, false)) })
			in.relayed(in.host(importing, client.HostOptions{}), false)
		}},

		{name: "masking/cli", run: func(in input) { in.hosts(true, "run", "--json", "--", "cat", secretsFile) }},
		{name: "masking/sdk", run: func(in input) { in.relayed(in.host(saying(script(in.Events, true)), client.HostOptions{}), true) }},

		{name: "refill/cli", before: (*stage).emptyRedis, run: func(in input) {
			in.prints(0, "sync", in.Session)
			in.relayed(in.Session, false)
		}},
		{name: "refill/sdk", before: (*stage).emptyRedis, run: func(in input) {
			check(in.open().Sync(in.ctx, in.Session))
			in.relayed(in.Session, false)
		}},
	}
}

// prints runs a command that must print at least so many lines.
func (in input) prints(lines int, args ...string) {
	_, printed := output(in.perch(args...))
	expect(printed >= lines, fmt.Sprintf("%d lines of %v, not %d", lines, args, printed))
}

func (in input) hosts(masked bool, args ...string) {
	host := in.perch(args...)
	session := startHost(host)
	check(host.Wait())
	in.relayed(session, masked)
}

// relayed checks that the relay has a whole script.
func (in input) relayed(session string, masked bool) {
	sawMask := false
	last := must(in.remote(session).History(in.ctx, 0, page))
	for _, event := range last {
		sawMask = sawMask || strings.Contains(event.GetToolResult().GetOutput(), "[masked]")
	}
	expect(last[page-1].GetSeq() > uint64(in.Events) && sawMask == masked, "the whole session at the relay")
}

func (in input) watchPage(from uint64) {
	watch := in.perch("watch", "--json", "--no-follow", "--from", strconv.FormatUint(from, 10), in.Session)
	awaitLine(start(watch), fmt.Sprintf(`"seq":"%d"`, from+page-1))
	check(watch.Process.Kill())
	_ = watch.Wait() // It reports the kill.
}

func (in input) watchToEnd(options client.WatchOptions) {
	viewer, next := in.follow(in.Session, options)
	next(isLast)
	viewer.Close()
}

func (in input) count(session string, matches func(*sessionv1.Event) bool) (count int) {
	check(in.open().ReadJournal(session, client.ReadOptions{}, func(event *sessionv1.Event) error {
		if matches(event) {
			count++
		}
		return nil
	}))
	return count
}

func (in input) startOnDaemon() {
	agent := daemon.Agent{Name: "brief", New: func() client.Agent { return saying(script(1, false)) }}
	options := daemon.Options{Name: "sdk", Folders: []string{in.path("bin")}, Agents: []daemon.Agent{agent}, Spawn: sessionv1.Daemon_SPAWN_SINGLE}
	ctx, cancel := context.WithCancel(in.ctx)
	defer cancel()
	device := in.open()
	d := must(daemon.Open(ctx, device, options))
	host := must(device.Host(ctx, d, d.HostOptions()))
	must(host.Do(ctx, &sessionv1.Command{Body: &sessionv1.Command_StartSession{StartSession: &sessionv1.StartSession{}}}))
	must(host.Wait()) // A daemon for a single session exits with it.
	check(d.Close())
}

func (s *stage) emptyRedis() {
	redis := must(net.Dial("tcp", s.redis))
	defer redis.Close()
	must(fmt.Fprint(redis, "FLUSHALL\r\n"))
	awaitLine(bufio.NewScanner(redis), "+OK")
	s.signIn()
}
