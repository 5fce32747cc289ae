version: "2"

linters:
  default: standard
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - gochecknoinits
    - godox
    - intrange
    - misspell
    - nilnesserr
    - nolintlint
    - unconvert
    - usestdlibvars
    - wastedassign

  settings:
    # Imports run down only: cmd and internal/cli, then client or relay, then
    # proto and the rest of internal. Tests may wire anything together.
    depguard:
      rules:
        relay:
          files: ["${base-path}/relay/**", "!$test"]
          deny:
            - pkg: github.com/perch/perch/client
              desc: a relay holds no keys and must not be able to unseal anything
            - pkg: github.com/perch/perch/proto/perch/session
              desc: a relay knows envelopes, never what is sealed in them
        client:
          files: ["${base-path}/client/**", "!$test"]
          deny:
            - pkg: github.com/perch/perch/relay
              desc: a client knows a relay only by its protocol
            - pkg: github.com/perch/perch/web
              desc: the SDK must not carry the web viewer
        ground-floor:
          files:
            - "${base-path}/proto/**"
            - "${base-path}/internal/**"
            - "${base-path}/web/**"
            - "!${base-path}/internal/cli/**"
            - "!${base-path}/internal/tui/**"
            - "!${base-path}/internal/testkit/**"
            - "!${base-path}/internal/e2e/**"
            - "!${base-path}/web/e2e/**"
            - "!$test"
          deny:
            - pkg: github.com/perch/perch/client
              desc: imports run down only
            - pkg: github.com/perch/perch/relay
              desc: imports run down only
        command-line:
          files:
            - "$all"
            - "!${base-path}/cmd/**"
            - "!${base-path}/internal/cli/**"
            - "!${base-path}/internal/tui/**"
            - "!$test"
          deny:
            - pkg: github.com/perch/perch/internal/cli
              desc: only cmd/perch uses the command line
            - pkg: github.com/perch/perch/internal/tui
              desc: only the command line draws on a terminal
        test-only:
          files:
            - "$all"
            - "!$test"
            - "!${base-path}/internal/testkit/**"
            - "!${base-path}/internal/e2e/**"
            - "!${base-path}/web/e2e/**"
            - "!**/*test/**" # A package such as storetest holds a suite for other packages' tests.
          deny:
            - pkg: github.com/perch/perch/internal/testkit
              desc: the test kit stays out of the product
    errcheck:
      # A bufio.Writer keeps its first error, and Flush returns it.
      exclude-functions: [(*bufio.Writer).Write, (*bufio.Writer).WriteByte, (*bufio.Writer).WriteString]
    nolintlint:
      require-explanation: true
      require-specific: true

  exclusions:
    generated: strict
    presets:
      # Closing what was only read, and printing, have no error worth handling.
      # Code that writes data checks Sync or Close by hand.
      - std-error-handling
    rules:
      # A test's next assertion reports what an ignored error would have.
      - path: _test\.go$
        linters: [errcheck, bodyclose]
      # The supervisor re-executes whatever program imports it, and must take over before main.
      - path: ^client/agent/supervisor/
        linters: [gochecknoinits]

formatters:
  enable:
    - gofmt
    - goimports

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

run:
  # Two people, or an editor and a terminal, may lint at once.
  allow-parallel-runners: true
