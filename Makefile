# The race detector needs its own build of every dependency, so `make test` uses it
# on the concurrent packages that have few. `make test-race` covers everything.
RACED = ./templates/... ./internal/cache/... ./internal/deploy/claims/... ./internal/redact/...

.PHONY: build bench demo sandbox test test-pull test-race chaos generate lint release

build:
	go build -o bin/edict ./cmd/edict

demo sandbox: build
	go build -o bin/demo ./test/demo
	bin/demo --edict bin/edict --clusters $(or $(CLUSTERS),3) $(if $(filter sandbox,$@),--keep)

# ARGS=--help lists the options.
bench: build
	go build -o bin/bench ./test/bench
	bin/bench --edict bin/edict $(ARGS)

test:
	go test -vet=off -timeout 30m ./...
	go test -vet=off -race $(RACED)

# The end-to-end tests, with every cluster in pull mode. `make test` runs a choice of them that way.
test-pull:
	EDICT_TEST_PULL=1 go test -vet=off -count=1 -timeout 60m ./test/e2e

# Through GOFLAGS, so that the hub which the tests build is checked too.
test-race:
	GOFLAGS="$$(go env GOFLAGS) -race" go test -vet=off -timeout 60m -p 1 ./...

chaos:
	SEED=$(or $(SEED),1) FAULTS=$(or $(FAULTS),200) go test -vet=off -count=1 -timeout 0 -v ./test/chaos

generate:
	go generate ./...

# The linter caches findings with their paths, so a cache that checkouts share reports on files that are gone.
lint:
	GOLANGCI_LINT_CACHE="$(CURDIR)/bin/lint-cache" golangci-lint run

# Takes VERSION, IMAGE and PLATFORMS; see docs/install.md.
release:
	rm -rf dist
	go run ./tools/release --version "$(VERSION)" --image "$(IMAGE)" --platforms "$(PLATFORMS)"
