VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
TAGS    := slow,compose,kafka
MODULES := . bench tools/otlp

# A third of a first build goes to debug information, and to inlining go-redis's hundreds of commands
# anew in each package that uses it. Only what is released or measured is built with both.
RELEASE_FLAGS := $(shell go env GOFLAGS 2>/dev/null)
QUICK_FLAGS   := $(shell go env GOFLAGS 2>/dev/null) -gcflags=all=-dwarf=false -gcflags=github.com/redis/go-redis/v9=-l
export GOFLAGS := $(QUICK_FLAGS)
bench dist: GOFLAGS := $(RELEASE_FLAGS)
# The long suites, the programs that they start and the linters share one set of compiled packages.
STATIC := CGO_ENABLED=0 GOFLAGS='$(GOFLAGS) -trimpath'
# Vetting is left to lint.
TEST := go test -vet=off

.PHONY: help run run-kafka test test-kafka test-redis test-slow test-newest test-compose bench lab lint dist

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-14s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

run: ## Run the catalog on a private Postgres and Redis, installing them if need be
	@scripts/setup.sh go postgres redis
	go build -ldflags '-X main.version=$(VERSION)' -o bin/server ./cmd/server
	@exec bin/server dev

run-kafka: ## Run it under cdc-versioned, fed by a private Debezium and Kafka, which need Java
	@scripts/setup.sh java maven
	@CACHE_STRATEGY=cdc-versioned RELAY_SOURCE=kafka $(MAKE) run

test: ## Run the tests, on real servers, with the race detector
	@scripts/setup.sh go postgres redis cc pgrep
	$(TEST) -race -parallel 8 ./...

test-redis: ## Run the cache and lock suites on Redis Sentinel and Redis Cluster, over TLS
	@scripts/setup.sh go postgres redis cc pgrep
	TEST_REDIS=sentinel $(TEST) -race -parallel 8 -count=1 ./test/cache/... ./test/lock/...
	TEST_REDIS=cluster $(TEST) -race -parallel 8 -count=1 ./test/cache/... ./test/lock/...

test-kafka: ## Test the relay on real Debezium, Canal and Kafka, and the log on MariaDB
	@scripts/setup.sh go postgres redis cc pgrep java maven mariadb
	$(STATIC) $(TEST) -tags kafka -parallel 5 -count=1 -timeout 20m ./test/kafka $(ARGS)

test-slow: ## Run the long fault tests, guard mutations, release check, browser test and short torture runs
	@scripts/setup.sh go postgres redis cc pgrep git chromium pgbouncer prometheus nginx
	$(STATIC) $(TEST) -tags slow -count=1 -p 2 -parallel 3 -timeout 45m ./test/slow/...

test-newest: ## Run the suites on Postgres 18, Redis 8 and Valkey; PACKAGES=./test/lock runs fewer
	@scripts/setup.sh go pgrep micromamba
	scripts/test-newest.sh $(PACKAGES)

test-compose: ## Run the black-box suite against a throwaway copy of the compose stack
	@scripts/setup.sh go
	scripts/test-compose.sh

bench: ## Compare speed and staleness with other caches
	@scripts/setup.sh go postgres redis
	cd bench && go run .

lab: ## Serve the page that steps through the races
	@scripts/setup.sh go postgres redis pgrep
	go run ./cmd/lab serve

lint: bin/golangci-lint ## Run go vet and golangci-lint on every module
	export $(STATIC); for module in $(MODULES); do \
		(cd $$module && go vet -tags $(TAGS) ./... && "$(CURDIR)/bin/golangci-lint" run) || exit; \
	done

dist: ## Build release archives for Linux and macOS into dist/
	@scripts/setup.sh go postgres redis pgrep
	scripts/dist.sh '$(VERSION)'

bin/golangci-lint: tools/go.mod tools/go.sum
	$(STATIC) go build -C tools -o ../$@ github.com/golangci/golangci-lint/v2/cmd/golangci-lint
	@touch $@
