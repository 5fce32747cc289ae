// Product measures Perch as people use it: the real binary, and the SDK. It needs
// Linux and redis-server.
//
//	go -C bench run ./product [-json] [-runs N] [NAME…]
//
// A NAME is targets, wide, session, or the start of one of wide's rows, such as
// open or open/sse. With none, it measures everything.
package main

import (
	"cmp"
	"encoding/json"
	"flag"
	"log"
	"os"
	"slices"
	"strings"

	"github.com/perch/perch/bench/internal/rig"
)

// A bench is one run of this program.
type bench struct {
	binary, dir string
	runs        int
	asJSON      bool
}

func main() {
	log.SetFlags(0)
	if len(os.Args) == 3 && os.Args[1] == timeOneRow {
		timeRow(os.Args[2])
		return
	}
	b := &bench{}
	flag.BoolVar(&b.asJSON, "json", false, "print a line of JSON for each figure")
	flag.IntVar(&b.runs, "runs", 3, "report the median of this many runs")
	flag.Parse()
	names := flag.Args()
	if len(names) == 0 {
		names = []string{"targets", "wide", "session"}
	}
	for _, name := range names {
		if name != "targets" && name != "session" && len(rowsNamed(name)) == 0 {
			log.Fatalf("product: nothing is called %q; name targets, wide, session or a row of wide", name)
		}
	}

	b.runs, b.dir = max(b.runs, 1), must(os.MkdirTemp("", "perch-bench"))
	defer os.RemoveAll(b.dir)
	b.binary = must(rig.BuildPerch(b.dir))
	if slices.Contains(names, "targets") {
		b.targets()
	}
	if chosen := rowsNamed(names...); len(chosen) > 0 {
		b.wide(chosen)
	}
	if slices.Contains(names, "session") {
		b.session()
	}
}

func rowsNamed(names ...string) []row {
	return slices.DeleteFunc(rows(), func(r row) bool {
		return !slices.ContainsFunc(names, func(name string) bool { return name == "wide" || strings.HasPrefix(r.name, name) })
	})
}

// medians runs measure several times, and returns the median of each figure.
func (b *bench) medians(measure func() []float64) (medians []float64) {
	runs := make([][]float64, b.runs)
	for i := range runs {
		runs[i] = measure()
	}
	for figure := range runs[0] {
		slices.SortFunc(runs, func(x, y []float64) int { return cmp.Compare(x[figure], y[figure]) })
		medians = append(medians, runs[b.runs/2][figure])
	}
	return medians
}

func p99(samples []float64) float64 {
	slices.Sort(samples)
	return samples[len(samples)*99/100]
}

type object = map[string]any

func printJSON(line object) { check(json.NewEncoder(os.Stdout).Encode(line)) }

// check ends the run at any fault, since no figure would be worth having after it.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func expect(holds bool, what string) {
	if !holds {
		panic("expected " + what)
	}
}
