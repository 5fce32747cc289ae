package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func manual(t *testing.T) (text string) {
	pages, _ := filepath.Glob("../../docs/*.md")
	for _, page := range append(pages, "../../README.md") {
		content, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		text += string(content)
	}
	return text
}

func TestTheManualNamesEveryCommandAndFlag(t *testing.T) {
	text := manual(t)
	eachCommand(new(app).rootCommand(), func(cmd *cobra.Command) {
		if cmd.Hidden {
			return
		}
		if !strings.Contains(text, cmd.CommandPath()) {
			t.Errorf("the manual lacks %s", cmd.CommandPath())
		}
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if !strings.Contains(text, "--"+flag.Name) {
				t.Errorf("the manual lacks %s --%s", cmd.CommandPath(), flag.Name)
			}
		})
	})
}

func TestTheManualsCommandsUseOnlyRealFlags(t *testing.T) {
	root := new(app).rootCommand()
	lines := regexp.MustCompile("(?m)(?:^|[` /])perch ([a-z][^`#\n]*)").FindAllStringSubmatch(strings.ReplaceAll(manual(t), "\\\n", ""), -1)
	var checked int
	for _, line := range lines {
		own, _, _ := strings.Cut(line[1], " -- ")
		cmd, _, _ := root.Find(strings.Fields(own))
		for _, flag := range regexp.MustCompile(`[ \[]--([a-z-]+)`).FindAllStringSubmatch(own, -1) {
			if cmd == root {
				break // It is a namespace or a secret of the same name.
			}
			if checked++; cmd.Flags().Lookup(flag[1]) == nil {
				t.Errorf("there is no --%s in: perch %s", flag[1], line[1])
			}
		}
	}
	if checked == 0 {
		t.Error("no flag was checked")
	}
}

func eachCommand(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, child := range cmd.Commands() {
		eachCommand(child, visit)
	}
}
