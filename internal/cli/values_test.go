package cli

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/perch/perch/relay"
)

func TestDurationsAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"30s": 30 * time.Second, "7d": 7 * day, " 7 D\n": 7 * day, "1.5d": 36 * time.Hour, "2w1d3h": 15*day + 3*time.Hour, "90m": 90 * time.Minute,
		"7 days": 7 * day, "1 Week": 7 * day, "2 hours 30 min": 150 * time.Minute, "300ms": 300 * time.Millisecond, ".5h": 30 * time.Minute, "3h1d": 27 * time.Hour,
		"": 0, "7": 0, "0s": 0, "-1d": 0, "d": 0, "soon": 0, "1M": 0, "1 month": 0, "1,5h": 0, "1h 30": 0, "nand": 0, "infd": 0, "999999d": 0,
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

func TestNamesAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]label{
		"Zoe\u0308": "Zoë", " Ана  Ли\r\n": "Ана Ли", "\ufeff李\u3000雷": "李 雷", "two\nlines": "two lines", "👩\u200d💻": "👩\u200d💻",
		strings.Repeat("語", 66): label(strings.Repeat("語", 66)), strings.Repeat("語", 67): "", "Zo\xeb": "",
	} {
		var got label
		if err := got.Set(text); got != want || (err == nil) != (want != "") {
			t.Errorf("%q gives %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestEveryTimeFlagAndItsVariableTakeDays(t *testing.T) {
	var tried int
	eachCommand(new(app).rootCommand(), func(cmd *cobra.Command) {
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if flag.Value.Type() != "duration" {
				return
			}
			if tried++; flag.Value.Set("8d") != nil || flag.Value.String() != "8d" {
				t.Errorf("%s --%s does not take days", cmd.CommandPath(), flag.Name)
			}
			for _, variable := range flag.Annotations[variableAnnotation] {
				t.Setenv(variable, "9d\n")
				if flag.Changed = false; applyVariables(cmd.Flags()) != nil || flag.Value.String() != "9d" {
					t.Errorf("%s does not take days in %s", cmd.CommandPath(), variable)
				}
			}
		})
	})
	if tried == 0 {
		t.Error("no flag was tried")
	}
}

func TestVariablesAsFilesLeaveThem(t *testing.T) {
	for _, saved := range []string{"s3'cret=", "s3'cret=\n", "\ufeffs3'cret=\r\n", `"s3'cret="` + "\r", " 's3'cret=' "} {
		t.Setenv("PERCH_OIDC_CLIENT_SECRET", saved)
		var config relay.Config
		if err := readSecrets(&config); err != nil || config.OIDC.ClientSecret != "s3'cret=" {
			t.Errorf("%q gives %q, %v", saved, config.OIDC.ClientSecret, err)
		}
	}
	for text, want := range map[string]string{"1": "true", "Yes\r": "true", "ON": "true", "tRUE": "true", "off": "false", "maybe": "want yes or no"} {
		t.Setenv("PERCH_LAN", text)
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		lan := flags.Bool("lan", false, "")
		fromVariables(flags, "lan")
		if err := applyVariables(flags); !strings.Contains(fmt.Sprint(*lan, err), want) {
			t.Errorf("%q gives %v, %v; want %s", text, *lan, err, want)
		}
	}
}

func TestStandardInputAsPeopleSaveIt(t *testing.T) {
	read := func(saved string) (string, error) {
		return (&app{stdin: strings.NewReader(saved)}).readStdin(t.Context(), 1024, io.ReadAll, "")
	}
	for _, saved := range []string{"h\né", "h\né\n", "h\né \n  \n", "h\r\né\r\n", "h\ré\r", "\ufeffh\r\né\r\n", "\xff\xfeh\x00\r\x00\n\x00\xe9\x00\r\x00\n\x00", "\xfe\xff\x00h\x00\n\x00\xe9"} {
		if got, err := read(saved); got != "h\né" || err != nil {
			t.Errorf("%q gives %q, %v", saved, got, err)
		}
	}
	for saved, want := range map[string]string{
		"caf\xe9": "not UTF-8", "h\x00i\x00": "NUL bytes", strings.Repeat("x", 1025): "limit of 1 KiB", strings.Repeat("x", 1024): "<nil>",
	} {
		if _, err := read(saved); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.20q gives %v; want %s", saved, err, want)
		}
	}
}

func TestATableLinesUpInAnyScript(t *testing.T) {
	var out strings.Builder
	const want = "USER  DEVICES\n李雷  1\nZoe\u0308   2\n"
	if err := printTable(&out, [][]string{{"USER", "DEVICES"}, {"李雷", "1"}, {"Zoe\u0308", "2"}}); err != nil || out.String() != want {
		t.Errorf("got %v and\n%s", err, &out)
	}
}
