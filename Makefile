# Linters and generators are installed into .tools, so they stay out of go.mod.
GOLANGCI_LINT := v2.16.0
PROTOC_GEN_GO := v1.36.12
PROTOC_GEN_GO_GRPC := v1.6.2

BUF := web/node_modules/.bin/buf
# The protocol as last released. It is a file, not a git tag, so that the check
# works in any clone or archive.
BASELINE := proto/released.binpb

WEB_PACKAGES := web/node_modules/.package-lock.json
AGENT_PACKAGES := internal/testkit/agents/node_modules/.package-lock.json
MORE_AGENT_PACKAGES := internal/testkit/agents/more/node_modules/.package-lock.json

SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DEFAULT_GOAL := help
.DELETE_ON_ERROR:
.PHONY: bench help build dist test test-heavy test-long test-needs lint lint-go lint-proto lint-web generate web fresh baseline

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  make %-12s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Build ./perch; needs only Go
	CGO_ENABLED=0 go build -tags grpcnotrace -trimpath -ldflags '-s -w' -o perch ./cmd/perch

dist: ## Write release archives and checksums into dist/; takes VERSION and PLATFORMS
	deploy/dist.sh

test: test-needs ## Run the tests with the race detector, fetching what they need
	PERCH_TEST_STRICT=1 go test -race -count=1 -timeout 30m ./...
	npm --prefix web test
	npm --prefix web run test:browser

test-heavy: test-needs $(MORE_AGENT_PACKAGES) .tools/deploy-tools ## Run the heavy cases: huge inputs, more agents, Sentinel, Cluster, a longer fault run
	@.ci/install-programs nginx promtool:prometheus curl zip tmux sshd:openssh-server
	PERCH_TEST_STRICT=1 PERCH_TEST_HEAVY=1 go test -count=1 -p 1 -timeout 40m -run '^TestHeavy' ./...
	npm --prefix web run test:browser:heavy

test-long: ## Run 1,000 faults and time the recoveries, for docs/delivery.md; about 15 minutes
	@.ci/install-programs redis-server
	PERCH_TEST_STRICT=1 PERCH_TEST_HEAVY=1 PERCH_FAULTS=1000 PERCH_RECOVERIES=10 \
		go test -count=1 -timeout 90m -v -run '^TestHeavy(PromisesHoldUnderManyFaults|RecoveryTimes)$$' ./internal/e2e

bench: ## Measure the relay beside Centrifuge and JetStream, and draw a chart
	@.ci/install-programs redis-server
	go -C bench run . all

test-needs: $(WEB_PACKAGES) $(AGENT_PACKAGES)
	@.ci/install-programs redis-server chromium tmux

lint: lint-go lint-proto lint-web ## Run every linter

lint-go: .tools/golangci-lint-$(GOLANGCI_LINT) ## Lint the Go code, and build it for macOS and Windows
	.tools/golangci-lint run
	cd bench && ../.tools/golangci-lint run
	CGO_ENABLED=0 GOOS=darwin go build ./...
	CGO_ENABLED=0 GOOS=windows go build ./...

lint-proto: $(WEB_PACKAGES) ## Lint the protocol, and check that it does not break the released one
	$(BUF) lint
	$(BUF) format --diff --exit-code
	$(BUF) breaking --against $(BASELINE)

lint-web: $(WEB_PACKAGES) ## Lint and type-check the web viewer
	npm --prefix web run lint
	npm --prefix web run typecheck

generate: $(WEB_PACKAGES) .tools/protoc-gen-go-$(PROTOC_GEN_GO) .tools/protoc-gen-go-grpc-$(PROTOC_GEN_GO_GRPC) ## Regenerate Go and TypeScript from proto/
	$(BUF) generate

web: $(WEB_PACKAGES) ## Rebuild the web viewer that the binary embeds
	npm --prefix web run build

fresh: ## Fail if "make generate web" changes anything
	@sums() { find proto web -name node_modules -prune -o -type f -exec cksum {} + | sort -k 3; }; \
	before=$$(sums); \
	$(MAKE) --no-print-directory generate web; \
	diff <(echo "$$before") <(sums) || { echo "These generated files were stale. They are fresh now: commit them." >&2; exit 1; }

baseline: $(WEB_PACKAGES) ## At a release: record the protocol that later changes must not break
	$(BUF) build --exclude-source-info -o $(BASELINE)

%/node_modules/.package-lock.json: %/package-lock.json
	npm --prefix $* ci --ignore-scripts --no-audit --no-fund

.tools/deploy-tools: .ci/install-deploy-tools
	$< && touch $@

# Each tool leaves a stamp with its version, so that a new version is installed.
install-tool = GOBIN=$(CURDIR)/.tools go install $(1) && touch $@

.tools/golangci-lint-$(GOLANGCI_LINT):
	$(call install-tool,github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT))

.tools/protoc-gen-go-$(PROTOC_GEN_GO):
	$(call install-tool,google.golang.org/protobuf/cmd/protoc-gen-go@$(PROTOC_GEN_GO))

.tools/protoc-gen-go-grpc-$(PROTOC_GEN_GO_GRPC):
	$(call install-tool,google.golang.org/grpc/cmd/protoc-gen-go-grpc@$(PROTOC_GEN_GO_GRPC))
