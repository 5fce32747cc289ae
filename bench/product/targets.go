package main

import (
	"bufio"
	"bytes"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/perch/perch/bench/internal/rig"
	"github.com/perch/perch/client"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// burst is how many events an agent says at once.
const burst = 50_000

// A target is a bound on a figure: an upper one, unless it is on a rate.
type target struct {
	name, unit string
	bound      float64
}

func (b *bench) targets() {
	s := b.newStage()
	defer s.close()
	report := func(measure func() []float64, targets ...target) {
		for i, value := range b.medians(measure) {
			t, sign := targets[i], "≤"
			met := value <= t.bound
			if t.unit == "events/s" {
				sign, met = "≥", value >= t.bound
			}
			if b.asJSON {
				printJSON(object{"name": t.name, "value": value, "unit": t.unit, "target": t.bound, "met": met})
			} else {
				fmt.Printf("%-46s %8.1f %-8s  %s %-6g %s\n", t.name, value, t.unit, sign, t.bound, map[bool]string{true: "met", false: "MISSED"}[met])
			}
		}
	}
	report(s.install, target{"installed size", "MiB", 40}, target{"perch --version", "ms", 20})
	report(func() []float64 { return startRelay(s.another().perch("relay")) },
		target{"relay: start to ready", "ms", 70}, target{"relay: idle memory", "MiB", 30})
	report(func() []float64 { return startRelay(s.onRedis("relay")) },
		target{"relay on Redis: start to ready", "ms", 70}, target{"relay on Redis: idle memory", "MiB", 30})
	report(s.converse,
		target{"host launch to the agent's text at a viewer", "ms", 200}, target{"host: memory at the start", "MiB", 35},
		target{"agent's text to a viewer, p99", "ms", 20}, target{"Allow to the agent, p99", "ms", 50})
	report(s.bursts, target{"burst, agent to watch --json", "events/s", 20_000}, target{"the same, less the host's own state events", "events/s", 20_000},
		target{"host: memory after 50,000 events", "MiB", 35}, target{"host: memory after 100,000 events", "MiB", 35})
}

func (s *stage) install() []float64 {
	const times = 10
	began := time.Now()
	for range times {
		output(s.perch("--version"))
	}
	return []float64{float64(must(os.Stat(s.Binary)).Size()) / (1 << 20), milliseconds(time.Since(began)) / times}
}

func startRelay(relay *exec.Cmd) []float64 {
	admin := must(rig.FreeAddress())
	relay.Args = append(relay.Args, "--listen", must(rig.FreeAddress()), "--admin-listen", admin)
	began := time.Now()
	check(relay.Start())
	defer stop(relay)
	for ready := false; !ready; time.Sleep(time.Millisecond) {
		expect(time.Since(began) < time.Minute, "the relay to get ready")
		if response, err := http.Get("http://" + admin + "/readyz"); err == nil {
			ready = response.StatusCode == http.StatusOK
			check(response.Body.Close())
		}
	}
	took := time.Since(began)
	time.Sleep(time.Second)
	return []float64{milliseconds(took), mebibytes(relay.Process.Pid, "VmRSS")}
}

// A puppet is "perch run" on an agent whose standard streams are this program's to work.
type puppet struct {
	host          *exec.Cmd
	session       string
	stdin, stdout *os.File
	heard         *bufio.Scanner
}

// newPuppet returns a puppet whose agent says one thing as it starts.
func (s *stage) newPuppet() *puppet {
	fifo := func() *os.File {
		path := s.another().path("fifo")
		check(syscall.Mkfifo(path, 0o600))
		file := must(os.OpenFile(path, os.O_RDWR, 0))
		check(file.SetDeadline(time.Now().Add(patience)))
		return file
	}
	p := &puppet{stdin: fifo(), stdout: fifo()}
	p.heard = bufio.NewScanner(p.stdin)
	p.say(records(script(1, false)))
	p.host = s.perch("run", "--json", "--", "sh", "-c", `exec 3<&0 4<"$1"; cat <&3 >"$0" & exec cat <&4`, p.stdin.Name(), p.stdout.Name())
	p.session = startHost(p.host)
	return p
}

func (p *puppet) say(lines []byte) { must(p.stdout.Write(lines)) }

func (p *puppet) memory() float64 { return mebibytes(p.host.Process.Pid, "VmRSS") }

func (p *puppet) close() {
	stop(p.host)
	check(p.stdin.Close())
	check(p.stdout.Close())
}

func awaitLine(lines *bufio.Scanner, text string) (count int) {
	for count = 1; lines.Scan(); count++ {
		if bytes.Contains(lines.Bytes(), []byte(text)) {
			return count
		}
	}
	panic("no line held " + text)
}

func (s *stage) converse() []float64 {
	const rounds, pause = 200, 2 * time.Millisecond
	began := time.Now()
	p := s.newPuppet()
	defer p.close()
	viewer, next := s.follow(p.session, client.WatchOptions{From: 1})
	defer viewer.Close()
	next(isReply)
	launch, memory := milliseconds(time.Since(began)), p.memory()

	var texts, allows []float64
	for round := range rounds {
		reply := records(script(1, false))
		time.Sleep(pause)
		began = time.Now()
		p.say(reply)
		next(isReply)
		texts = append(texts, milliseconds(time.Since(began)))

		p.say(fmt.Appendf(nil, `{"type":"control_request","request_id":"%d","request":{"subtype":"can_use_tool","tool_name":"Bash","input":{"command":"ls"}}}`+"\n", round))
		request := next(func(event *sessionv1.Event) bool { return event.GetRequest() != nil }).GetRequest()
		answer := &sessionv1.Answer{
			RequestId: request.GetId(), OptionId: client.OptionOf(request, sessionv1.Option_KIND_ALLOW_ONCE).GetId(), Digest: client.Digest(request),
		}
		time.Sleep(pause)
		began = time.Now()
		pending := must(viewer.Submit(&sessionv1.Command{Body: &sessionv1.Command_Answer{Answer: answer}}))
		awaitLine(p.heard, `"allow"`)
		allows = append(allows, milliseconds(time.Since(began)))
		must(pending.Settled(s.ctx))
	}
	return []float64{launch, memory, p99(texts), p99(allows)}
}

func (s *stage) bursts() []float64 {
	p := s.newPuppet()
	defer p.close()
	watch := s.perch("watch", "--json", p.session)
	lines := start(watch)
	defer stop(watch)
	awaitLine(lines, needle)

	var took time.Duration
	var memory []float64
	var printed int
	for range 2 {
		said := records(script(burst, false))
		began := time.Now()
		go p.say(said)
		count := awaitLine(lines, needle)
		expect(count >= burst, "every event of the burst")
		took, memory, printed = took+time.Since(began), append(memory, p.memory()), printed+count
	}
	return slices.Concat([]float64{float64(printed) / took.Seconds(), 2 * burst / took.Seconds()}, memory)
}
