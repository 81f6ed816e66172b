# Each target installs what it needs first, and says so.
#   PRESET=release   builds optimised          JOBS=N        runs N compilers or tests at once
#   BENCH="a b"      picks benchmarks          EBB_TRACES    names a folder of public traces
export PRESET ?= dev
export JOBS ?= $(shell nproc)
BUILD := build/$(PRESET)
COMPILE := cmake --build $(BUILD) --parallel $(JOBS)

.PHONY: build demo test e2e bench format lint manifests clean configure

build: configure
	@$(COMPILE) --target ebb

demo: configure
	@scripts/setup cluster
	@$(COMPILE) --target ebb ebb-sandbox
	@$(BUILD)/bin/ebb-sandbox demo

test: configure
	@scripts/setup test
	@$(COMPILE)
	@ctest --test-dir $(BUILD) --parallel $(JOBS) --output-on-failure --no-tests=error

e2e: configure
	@scripts/setup cluster
	@$(COMPILE) --target e2e_tests
	@scripts/e2e

bench: configure
	@scripts/setup test
	@scripts/bench $(BENCH)

format:
	@scripts/setup lint
	@scripts/lint --fix

lint: configure
	@scripts/setup lint
	@scripts/lint

manifests:
	@scripts/setup lint
	@scripts/manifests

clean:
	rm -rf build

configure:
	@scripts/setup build
	@cmake --preset $(PRESET) --log-level=WARNING >/dev/null
