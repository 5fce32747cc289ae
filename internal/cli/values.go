package cli

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
)

const day = 24 * time.Hour

// A duration is a flag that also knows days and weeks, and is always positive.
type duration time.Duration

func durationFlag(flags *pflag.FlagSet, target *time.Duration, name string, initial time.Duration, usage string) {
	*target = initial
	flags.Var((*duration)(target), name, usage)
}

func (d *duration) Type() string { return "duration" }

func (d *duration) String() string {
	if length := time.Duration(*d); length%day != 0 {
		return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(length.String())
	}
	return fmt.Sprintf("%dd", time.Duration(*d)/day)
}

func (d *duration) Set(text string) error {
	const century = 100 * 365 * day
	invalid := errors.New("want a time such as 30s, 15m, 12h or 7d")
	rest := strings.ToLower(strings.Join(strings.Fields(text), ""))
	var total float64
	for _, unit := range []struct {
		suffix string
		length time.Duration
	}{{"w", 7 * day}, {"d", day}} {
		if number, after, found := strings.Cut(rest, unit.suffix); found {
			count, err := strconv.ParseFloat(number, 64)
			if err != nil {
				return invalid
			}
			total, rest = total+count*float64(unit.length), after
		}
	}
	if rest != "" {
		short, err := time.ParseDuration(rest)
		if err != nil {
			return invalid
		}
		total += float64(short)
	}
	if inRange := total >= 1 && total <= float64(century); !inRange {
		return invalid
	}
	*d = duration(total)
	return nil
}

// A size is a flag for a positive number of bytes.
type size int64

func (s *size) Type() string { return "size" }

func (s *size) String() string { return fmt.Sprintf("%gMiB", float64(*s)/(1<<20)) }

func (s *size) Set(text string) error {
	text = strings.ToLower(strings.Join(strings.Fields(text), ""))
	number := strings.TrimRight(text, "kmgib")
	units := map[string]float64{
		"": 1, "b": 1, "k": 1e3, "kb": 1e3, "m": 1e6, "mb": 1e6, "g": 1e9, "gb": 1e9,
		"ki": 1 << 10, "kib": 1 << 10, "mi": 1 << 20, "mib": 1 << 20, "gi": 1 << 30, "gib": 1 << 30,
	}
	count, err := strconv.ParseFloat(number, 64)
	total := count * units[text[len(number):]]
	if inRange := total >= 1 && total < 1<<60; err != nil || !inRange {
		return errors.New("want a size such as 512KiB, 64MiB or 1GiB")
	}
	*s = size(total)
	return nil
}
