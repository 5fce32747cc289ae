package cli

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/pflag"
	"golang.org/x/text/unicode/norm"

	"github.com/perch/perch/internal/limits"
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
	term := regexp.MustCompile(`^\s*(\d*\.?\d+)\s*([A-Za-z]+)\s*`)
	var total float64
	for text != "" {
		match := term.FindStringSubmatch(text)
		if match == nil {
			return invalid
		} else if match[2] == "M" {
			return errors.New("a capital M could be minutes or months; write m for minutes, or a month as 30d")
		}
		count, _ := strconv.ParseFloat(match[1], 64) // Too large a number is infinite, and so out of range.
		unit := timeUnit(strings.ToLower(match[2]))
		if unit == 0 {
			return invalid
		}
		total, text = total+count*float64(unit), text[len(match[0]):]
	}
	if total < float64(time.Millisecond) || total > float64(century) {
		return invalid
	}
	*d = duration(total)
	return nil
}

func timeUnit(name string) time.Duration {
	switch name {
	case "ms":
		return time.Millisecond
	case "s", "sec", "secs", "second", "seconds":
		return time.Second
	case "m", "min", "mins", "minute", "minutes":
		return time.Minute
	case "h", "hr", "hrs", "hour", "hours":
		return time.Hour
	case "d", "day", "days":
		return day
	case "w", "week", "weeks":
		return 7 * day
	}
	return 0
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

// A label is a flag for a name or a title: one line, in the one normal form, so
// that it is the same whichever keyboard typed it.
type label string

func (l *label) Type() string   { return "string" }
func (l *label) String() string { return string(*l) }

func (l *label) Set(text string) error {
	if !utf8.ValidString(text) {
		return errNotUTF8
	}
	text = norm.NFC.String(strings.Join(strings.Fields(strings.TrimPrefix(text, "\ufeff")), " "))
	if len(text) > limits.Name {
		return fmt.Errorf("a name or title has room for %d bytes, which is %d letters in any script; shorten it", limits.Name, limits.Name/utf8.UTFMax)
	}
	*l = label(text)
	return nil
}

// A path is a flag for a file or a folder.
type path string

func (p *path) Type() string   { return "string" }
func (p *path) String() string { return string(*p) }

func (p *path) Set(text string) error {
	*p = path(expandHome(text))
	return nil
}

// expandHome does what a shell does not for --dir=~/src, nor a service manager at all.
func expandHome(path string) string {
	if home, err := os.UserHomeDir(); err == nil && (path == "~" || strings.HasPrefix(path, "~/")) {
		return home + path[1:]
	}
	return path
}
