package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/perch/perch/client"
)

// timeOneRow is the argument with which this program runs itself for each
// measurement, so that the peak memory is that of one row.
const timeOneRow = "time-one-row"

// A size is how much a user has: that many sessions, one of them with that many events.
type size struct{ Events, Sessions int }

func sizes() []size { return []size{{100, 5}, {10_000, 50}, {100_000, 500}} }

// An input is all that a row has to work on.
type input struct {
	machine
	size
	Row, Relay, Session, Token string
	Head                       uint64
}

// A row is one feature through one interface. It fails if the work was not done.
type row struct {
	name string
	run  func(input)
	// before, if set, runs untimed before each run.
	before func(*stage)
}

func (b *bench) wide(rows []row) {
	var stages []*stage
	var inputs []input
	heading := fmt.Sprintf("\nEach cell: ms, ms of CPU in all processes, the client's peak MiB, the relay's peak MiB\n%-16s", "")
	for _, size := range sizes() {
		s := b.newStage()
		defer s.close()
		stages, inputs = append(stages, s), append(inputs, s.fill(size))
		heading += fmt.Sprintf(" | %30s", fmt.Sprintf("%d events, %d sessions", size.Events, size.Sessions))
	}
	if !b.asJSON {
		fmt.Println(heading)
	}
	for _, r := range rows {
		line := fmt.Sprintf("%-16s", r.name)
		for i, in := range inputs {
			m := b.medians(func() []float64 { return stages[i].measure(r, in) })
			if line += fmt.Sprintf(" | %7.1f %7.1f %7.1f %6.1f", m[0], m[1], m[2], m[3]); b.asJSON {
				printJSON(object{
					"name": r.name, "events": in.Events, "sessions": in.Sessions, "ms": m[0], "cpu_ms": m[1], "peak_mib": m[2], "relay_peak_mib": m[3],
				})
			}
		}
		if !b.asJSON {
			fmt.Println(line)
		}
	}
}

// fill gives the stage's user their sessions, and an agent's output to host.
func (s *stage) fill(size size) input {
	in := input{machine: s.machine, size: size, Relay: s.relay}
	for range size.Sessions - 1 {
		s.host(saying(script(10, false)), client.HostOptions{})
	}
	in.Session = s.host(saying(script(size.Events, false)), client.HostOptions{})
	in.Head = must(s.remote(in.Session).History(s.ctx, 0, 1))[0].GetSeq()
	in.Token = in.issueToken()

	write := func(data []byte, dir, name string) {
		check(os.MkdirAll(s.path(dir), 0o700))
		check(os.WriteFile(s.path(dir, name), data, 0o700))
	}
	write(records(script(size.Events, true)), ".", secretsFile)
	write(records(script(size.Events, false)), ".claude/projects/bench", conversation+".jsonl")
	write([]byte("#!/bin/sh\n"), "bin", "claude")
	return in
}

func (s *stage) measure(r row, in input) (figures []float64) {
	if in.Row = r.name; r.before != nil {
		r.before(s)
	}
	const resetPeak = "5"
	check(os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", s.relayPID), []byte(resetPeak), 0))
	child := exec.CommandContext(s.ctx, "/proc/self/exe", timeOneRow, string(must(json.Marshal(in))))
	child.Stderr = os.Stderr
	serversBefore := s.servers.CPU()
	printed, err := child.Output()
	if err != nil {
		log.Panicf("%s on %d events: %v", r.name, in.Events, err)
	}
	check(json.Unmarshal(printed, &figures))
	figures[1] += milliseconds(s.servers.CPU() - serversBefore)
	return append(figures, mebibytes(s.relayPID, "VmHWM"))
}

// timeRow prints a row's time, CPU time and peak memory.
func timeRow(argument string) {
	var in input
	check(json.Unmarshal([]byte(argument), &in))
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	in.ctx = ctx
	usage := func(who int) (cpu time.Duration, peak float64) {
		var used syscall.Rusage
		check(syscall.Getrusage(who, &used))
		return time.Duration(used.Utime.Nano() + used.Stime.Nano()), float64(used.Maxrss) / 1024
	}
	before, _ := usage(syscall.RUSAGE_SELF)
	began := time.Now()
	rowsNamed(in.Row)[0].run(in)
	took := time.Since(began)
	own, _ := usage(syscall.RUSAGE_SELF) // Its peak would be the parent's.
	children, peak := usage(syscall.RUSAGE_CHILDREN)
	check(json.NewEncoder(os.Stdout).Encode([]float64{
		milliseconds(took), milliseconds(own - before + children), max(peak, mebibytes(os.Getpid(), "VmHWM")),
	}))
}
