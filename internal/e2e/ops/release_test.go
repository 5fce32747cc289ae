//go:build unix

package ops

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/perch/perch/internal/testkit/need"
	"github.com/perch/perch/internal/testkit/process"
)

const module = "github.com/perch/perch"

// build runs a program that may take minutes, in this process's environment.
func build(t *testing.T, dir string, variables []string, argv ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), variables...)
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%q: %v\n%s", argv, err, output)
	}
	return strings.TrimSpace(string(output))
}

func runsTheDemo(t *testing.T, binary, version string) {
	m := process.NewMachine(t, binary)
	matches(t, m.Run("--version"), regexp.QuoteMeta(version)+"$")
	first := m.Start("demo", "--json")
	session, page := first.Prints(`"session": ?"(\w+)"`), first.Prints(`"url": ?"([^"]+)"`)
	watch := m.Start("watch", "--json", m.AwaitHost(session))
	m.Run("send", session, "echo $((6 * 7))-answer")
	watch.Prints(`"request"`)
	m.Run("approve", session)
	watch.Prints("42-answer")

	_, html := get(http.DefaultClient, page)
	script := regexp.MustCompile(`assets/[\w.-]+\.js`).FindString(html)
	base, _, _ := strings.Cut(page, "/s/")
	if status, code := get(http.DefaultClient, base+"/"+script); script == "" || status != http.StatusOK || len(code) < 1000 {
		t.Fatalf("the web app's script %q gave HTTP %d; the page is:\n%s", script, status, html)
	}
}

func TestHeavyReleases(t *testing.T) {
	need.Heavy(t)
	t.Parallel()

	makeDist := func(t *testing.T, platform, archive string) string {
		dist := t.TempDir()
		build(t, root, nil, "make", "dist", "VERSION=v1.2.3", "DIST="+dist, "PLATFORMS="+platform)
		matches(t, build(t, dist, nil, "shasum", "--check", "checksums.txt"), `^perch_v1.2.3_\S+`+archive+`: OK$`)
		return dist
	}

	// Each of the six platforms takes a minute to build, so one other stands for the rest.
	t.Run("cross", func(t *testing.T) {
		need.Program(t, "zip")
		matches(t, build(t, makeDist(t, "windows/arm64", ".zip"), nil, "zip", "--show-files", "perch_v1.2.3_windows_arm64.zip"), `/perch\.exe\n`)
	})

	t.Run("native archive", func(t *testing.T) {
		dist := makeDist(t, runtime.GOOS+"/"+runtime.GOARCH, ".tar.gz")
		name := "perch_v1.2.3_" + runtime.GOOS + "_" + runtime.GOARCH
		build(t, dist, nil, "tar", "-xzf", name+".tar.gz")
		for _, file := range []string{"perch.bash", "_perch", "perch.fish", "perch.ps1"} {
			matches(t, read(t, dist, name, "completions", file), "completion (V2 )?for perch")
		}
		runsTheDemo(t, filepath.Join(dist, name, "perch"), "v1.2.3")
	})

	t.Run("native go install", func(t *testing.T) {
		dir := t.TempDir()
		repository := filepath.Join(dir, "perch.git")
		// A repository of its own, since the source may not be in one.
		git := []string{"GIT_DIR=" + repository, "GIT_WORK_TREE=" + root, "GIT_CONFIG_GLOBAL=" + write(t, dir, "gitconfig",
			"[user]\nname = test\nemail = test@example.com\n[url \"file://"+repository+"\"]\ninsteadOf = https://"+module+"\n")}
		build(t, dir, git[2:], "git", "init", "--quiet", "--bare", repository)
		build(t, root, git, "sh", "-ec", "git add . && git commit --quiet --message release && git tag v1.2.3")

		// Dependencies come from the module cache, so nothing leaves the machine.
		downloads := filepath.Join(build(t, root, nil, "go", "env", "GOMODCACHE"), "cache", "download")
		build(t, dir, []string{
			git[2], "GIT_ALLOW_PROTOCOL=file", "GOPRIVATE=" + module, "GONOPROXY=" + module, "GOPROXY=file://" + downloads, "GOSUMDB=off",
			"GOMODCACHE=" + filepath.Join(dir, "modules"), "GOFLAGS=-modcacherw -trimpath", "CGO_ENABLED=0", "GOBIN=" + dir,
		}, "go", "install", module+"/cmd/perch@v1.2.3")
		runsTheDemo(t, filepath.Join(dir, "perch"), "v1.2.3")
	})
}
