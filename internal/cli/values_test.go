package cli

import (
	"strings"
	"testing"
	"time"
)

func TestDurationsAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"30s": 30 * time.Second, "7d": 7 * day, " 7 D\n": 7 * day, "1.5d": 36 * time.Hour, "2w1d3h": 15*day + 3*time.Hour, "90m": 90 * time.Minute,
		"": 0, "7": 0, "0s": 0, "-1d": 0, "d": 0, "soon": 0, "7days": 0, "nand": 0, "infd": 0, "999999d": 0,
	} {
		var got, again duration
		if err := got.Set(text); time.Duration(got) != want || (err == nil) != (want != 0) {
			t.Errorf("%q gives %v, %v; want %v", text, time.Duration(got), err, want)
		} else if err == nil && (again.Set(got.String()) != nil || again != got) {
			t.Errorf("%q is shown as %q", text, got.String())
		}
	}
}

func TestSizesAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]size{
		"4096": 4096, "64MiB": 64 << 20, "64 mi": 64 << 20, "1.5GB": 1_500_000_000, "256KiB\n": 256 << 10,
		"": 0, "0": 0, "-1M": 0, "MiB": 0, "1TiB": 0, "1kk": 0, "nan": 0,
	} {
		var got size
		if err := got.Set(text); got != want || (err == nil) != (want != 0) {
			t.Errorf("%q gives %d, %v; want %d", text, got, err, want)
		}
	}
}

func TestStandardInputAsPeopleSaveIt(t *testing.T) {
	for _, saved := range []string{"hé", "hé\n", "hé\r\n", "\ufeffhé\r\n", "\xff\xfeh\x00\xe9\x00\r\x00\n\x00"} {
		a := &app{stdin: strings.NewReader(saved)}
		if got, err := a.orStdin("-", 10); got != "hé" || err != nil {
			t.Errorf("%q gives %q, %v", saved, got, err)
		}
	}
	for length, fits := range map[int]bool{1024: true, 1025: false} {
		a := &app{stdin: strings.NewReader(strings.Repeat("x", length))}
		if _, err := a.orStdin("-", 1024); (err == nil) != fits {
			t.Errorf("%d bytes give %v", length, err)
		}
	}
}
