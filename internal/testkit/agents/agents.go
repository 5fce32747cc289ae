// Package agents runs the real coding agents in tests: the copies pinned beside
// this file, with an empty home, a made-up key and the scripted model.
//
// "npm ci --ignore-scripts" here installs Claude Code, and in ./more the others.
package agents

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/perch/perch/internal/testkit/model"
	"github.com/perch/perch/internal/testkit/need"
)

const madeUpKey = "made-up-key-for-the-scripted-model"

// A Sandbox is everything that one agent may use.
type Sandbox struct {
	Model *model.Server
	// Program is the pinned agent, which is also first on the PATH in Env.
	Program string
	// Home is the agent's home, and Folder an empty project that it trusts.
	Home, Folder string
	// Env is a whole environment. It takes nothing from the test's own.
	Env []string

	t   testing.TB
	bin string
}

// Claude prepares Claude Code.
func Claude(t testing.TB) *Sandbox {
	t.Helper()
	s := newSandbox(t, "claude", "node_modules/@anthropic-ai/claude-code-"+platform()+"/claude")
	s.Env = append(s.Env, "ANTHROPIC_BASE_URL="+s.Model.URL, "ANTHROPIC_API_KEY="+madeUpKey,
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "DISABLE_AUTOUPDATER=1", "DISABLE_TELEMETRY=1",
		"DISABLE_ERROR_REPORTING=1", "CLAUDE_CODE_MAX_RETRIES=1")
	s.TrustInClaude(s.Folder)
	return s
}

// TrustInClaude answers the questions that Claude Code's terminal UI asks on its
// first run in a folder.
func (s *Sandbox) TrustInClaude(folder string) {
	s.writeJSON(".claude.json", object{
		"hasCompletedOnboarding": true,
		"customApiKeyResponses":  object{"approved": []string{madeUpKey[len(madeUpKey)-20:]}},
		"projects":               object{folder: object{"hasTrustDialogAccepted": true}},
	})
}

// Codex prepares Codex.
func Codex(t testing.TB) *Sandbox {
	t.Helper()
	s := newSandbox(t, "codex", "more/node_modules/@openai/codex/bin/codex.js")
	s.link("node", need.Program(t, "node"))
	s.Env = append(s.Env, "OPENAI_API_KEY="+madeUpKey)
	s.write(".codex/config.toml", fmt.Sprintf(`model = "scripted"
model_provider = "scripted"
approval_policy = "on-request"
sandbox_mode = "read-only"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false
features.apps = false

[model_providers.scripted]
name = "scripted"
base_url = "%s/v1"
wire_api = "responses"
env_key = "OPENAI_API_KEY"
request_max_retries = 0
stream_max_retries = 1

[projects.%q]
trust_level = "trusted"
`, s.Model.URL, s.Folder))
	return s
}

// Gemini prepares Gemini CLI.
func Gemini(t testing.TB) *Sandbox {
	t.Helper()
	s := newSandbox(t, "gemini", "more/node_modules/.bin/gemini")
	s.link("node", need.Program(t, "node"))
	s.Env = append(s.Env, "GEMINI_API_KEY="+madeUpKey, "GOOGLE_GEMINI_BASE_URL="+s.Model.URL, "GEMINI_MODEL=gemini-2.5-flash")
	s.writeJSON(".gemini/trustedFolders.json", object{s.Folder: "TRUST_FOLDER"})
	s.writeJSON(".gemini/settings.json", object{
		"security":  object{"auth": object{"selectedType": "gemini-api-key"}},
		"general":   object{"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
		"telemetry": object{"enabled": false},
		"privacy":   object{"usageStatisticsEnabled": false},
		"tools":     object{"useRipgrep": false},
	})
	return s
}

// OpenCode prepares opencode.
func OpenCode(t testing.TB) *Sandbox {
	t.Helper()
	s := newSandbox(t, "opencode", "more/node_modules/opencode-"+platform()+"/bin/opencode")
	s.Env = append(s.Env, "OPENCODE_DISABLE_AUTOUPDATE=1", "OPENCODE_DISABLE_MODELS_FETCH=1",
		"OPENCODE_DISABLE_LSP_DOWNLOAD=1", "OPENCODE_DISABLE_DEFAULT_PLUGINS=1", "npm_config_offline=true")
	s.writeJSON(".config/opencode/opencode.json", object{
		"model": "scripted/first", "enabled_providers": []string{"scripted"},
		"share": "disabled", "permission": object{"bash": "ask"},
		"provider": object{"scripted": object{
			"npm":     "@ai-sdk/openai-compatible",
			"options": object{"baseURL": s.Model.URL + "/v1", "apiKey": madeUpKey},
			"models":  object{"first": object{"modalities": object{"input": []string{"text", "image"}, "output": []string{"text"}}}, "second": object{}},
		}},
	})
	return s
}

// Enter makes Env the test process's whole environment until the test ends, for
// an agent that the test hosts in its own process.
func (s *Sandbox) Enter() {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); name != "" && !strings.HasPrefix(name, "PERCH_TEST_") {
			s.t.Setenv(name, "")
			s.check(os.Unsetenv(name))
		}
	}
	for _, entry := range s.Env {
		name, value, _ := strings.Cut(entry, "=")
		s.t.Setenv(name, value)
	}
}

type object = map[string]any

func newSandbox(t testing.TB, name, installed string) *Sandbox {
	t.Helper()
	_, source, _, _ := runtime.Caller(0)
	program := need.File(t, filepath.Join(filepath.Dir(source), installed), "the pinned "+name)

	// A short root, because agents put sockets under their home and TMPDIR.
	root, err := os.MkdirTemp("", "agent")
	s := &Sandbox{t: t}
	s.check(err)
	t.Cleanup(func() { _ = os.RemoveAll(root) })
	root, err = filepath.EvalSymlinks(root)
	s.check(err)
	folder := func(name string) string {
		s.check(os.Mkdir(filepath.Join(root, name), 0o700))
		return filepath.Join(root, name)
	}
	s.Model, s.Home, s.Folder, s.bin = model.Start(t), folder("home"), folder("project"), folder("bin")
	s.Program = s.link(name, program)
	s.Env = []string{"HOME=" + s.Home, "PATH=" + s.bin + ":/usr/bin:/bin", "TMPDIR=" + folder("tmp"), "SHELL=/bin/bash", "LANG=C.UTF-8"}
	// Whatever else an agent tries to fetch ends at the model, which refuses it.
	s.Env = append(s.Env, "HTTPS_PROXY="+s.Model.URL, "NO_PROXY=127.0.0.1,localhost")
	return s
}

func platform() string {
	return runtime.GOOS + "-" + strings.Replace(runtime.GOARCH, "amd64", "x64", 1)
}

func (s *Sandbox) link(name, target string) string {
	path := filepath.Join(s.bin, name)
	s.check(os.Symlink(target, path))
	return path
}

func (s *Sandbox) writeJSON(name string, value object) {
	text, err := json.Marshal(value)
	s.check(err)
	s.write(name, string(text))
}

func (s *Sandbox) write(name, text string) {
	path := filepath.Join(s.Home, name)
	s.check(os.MkdirAll(filepath.Dir(path), 0o700))
	s.check(os.WriteFile(path, []byte(text), 0o600))
}

func (s *Sandbox) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}
