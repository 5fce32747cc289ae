// Bench measures Perch beside Centrifuge and NATS JetStream. It needs Linux and
// redis-server.
//
//	go run . [-json] [-runs N] [-systems A,B] WORKLOAD…|all
package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/perch/perch/bench/internal/rig"
)

// session is the workload that runs Perch's own host and viewer, so it has no peers.
const session = "session"

// A result is one system's figure for one workload. Lower is better.
type result struct {
	System   string  `json:"system"`
	Value    float64 `json:"value"`
	P99      float64 `json:"p99_ms"`
	Workload string  `json:"workload"`
	Unit     string  `json:"unit"`
}

// A system is one way of running one product.
type system struct {
	name  string
	start func(*trial) (deployment, error)
}

var systems = []system{
	{"perch", perchSetup{}.start},
	{"perch-grpc", perchSetup{grpcViewers: true}.start},
	{"perch-embedded", perchSetup{embedded: true}.start},
	{"perch-two-nodes", perchSetup{twoNodes: true}.start},
	{"perch-tls", perchSetup{tls: true}.start},
	{"centrifuge", startCentrifuge},
	{"jetstream", jetStreamSetup{}.start},
	{"jetstream-republish", jetStreamSetup{republish: true}.start},
}

func main() {
	log.SetFlags(0)
	if len(os.Args) > 1 && os.Args[1] == "serve" {
		log.Fatal(serve(os.Args[2], os.Args[3:]))
	}
	asJSON := flag.Bool("json", false, "print a line of JSON for each system")
	runs := flag.Int("runs", 3, "report the median of this many runs")
	only := flag.String("systems", "", "run only these systems, separated by commas")
	binary := flag.String("binary", "", "measure this build of Perch, such as one with symbols for a profile")
	flag.Parse()
	if err := run(flag.Args(), *only, *binary, max(*runs, 1), *asJSON); err != nil {
		log.Fatal("bench: ", err)
	}
}

// serve runs a peer, so that it has a process of its own to measure.
func serve(peer string, args []string) error {
	if peer == "centrifuge" {
		return serveCentrifuge(args[0], args[1], args[2])
	}
	return serveJetStream(args[0], args[1])
}

func run(names []string, only, binary string, runs int, asJSON bool) error {
	var chosen []workload
	known := []string{session}
	for _, w := range workloads {
		if known = append(known, w.name); slices.Contains(names, w.name) || slices.Contains(names, "all") {
			chosen = append(chosen, w)
		}
	}
	if len(names) == 0 || slices.ContainsFunc(names, func(name string) bool { return name != "all" && !slices.Contains(known, name) }) {
		return fmt.Errorf("name a workload: all, %s", strings.Join(known, ", "))
	}
	dir, err := os.MkdirTemp("", "perch-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if binary == "" {
		if binary, err = rig.BuildPerch(dir); err != nil {
			return err
		}
	}
	rivals := slices.DeleteFunc(slices.Clone(systems), func(s system) bool {
		return only != "" && !slices.Contains(strings.Split(only, ","), s.name)
	})
	var failures []error
	for _, w := range chosen {
		results, err := compare(w, rivals, runs, binary)
		failures = append(failures, err)
		if !asJSON {
			chart(w, results)
			continue
		}
		for _, r := range results {
			failures = append(failures, json.NewEncoder(os.Stdout).Encode(r))
		}
	}
	if slices.Contains(names, session) || slices.Contains(names, "all") {
		cmd := exec.Command("go", "run", "./product", fmt.Sprint("-json=", asJSON), fmt.Sprint("-runs=", runs), session)
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		failures = append(failures, cmd.Run())
	}
	return errors.Join(failures...)
}

// compare interleaves the systems, so that a change in the machine hits all alike.
func compare(w workload, rivals []system, runs int, binary string) (medians []result, err error) {
	all := make([][]result, len(rivals))
	var failures []error
	for range runs {
		for i, s := range rivals {
			r, err := w.try(s, binary)
			if err == nil {
				all[i] = append(all[i], r)
			} else if !errors.Is(err, errors.ErrUnsupported) {
				failures = append(failures, fmt.Errorf("%s on %s: %w", w.name, s.name, err))
			}
		}
	}
	for _, results := range all {
		if len(results) == runs {
			slices.SortFunc(results, func(a, b result) int { return cmp.Compare(a.Value, b.Value) })
			medians = append(medians, results[runs/2])
		}
	}
	return medians, errors.Join(failures...)
}

func chart(w workload, results []result) {
	const width = 40
	fmt.Printf("\n%s: %s, lower is better\n", w.name, w.unit)
	worst := 0.0
	for _, r := range results {
		worst = max(worst, r.Value)
	}
	for _, r := range results {
		bar := strings.Repeat("█", 1+int(max(r.Value, 0)/worst*(width-1)))
		fmt.Printf("  %-20s %-*s %8.2f   p99 %.1f ms\n", r.System, width, bar, r.Value, r.P99)
	}
}
