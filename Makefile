# Each target first installs what it needs. A Rust that scripts/setup installs is not yet on PATH.
CARGO := PATH="$(or $(CARGO_HOME),$(HOME)/.cargo)/bin:$$PATH" cargo
TARGET := $(or $(CARGO_TARGET_DIR),target)
BIN := $(TARGET)/debug
RELEASE := $(TARGET)/release
LARGEST_RECORDER := 15000000
# The benchmarks measure the programs as they are shipped.
RUN_BENCH := IOTAPE_BIN_DIR=$(abspath $(TARGET)/dist) $(CARGO) run --release --package iotape-tests --bin

ifeq ($(shell uname -s),Linux)
PACKAGES := --workspace
DEMO := $(BIN)/iotape-demo
else
PACKAGES := --package iotape
DEMO := echo "Cannot record here: that needs Linux. Reporting on fixtures/demo.tape instead." >&2; \
	$(BIN)/iotape report fixtures/demo.tape
endif

.PHONY: build demo test test-spark dist dist-recorder dist-analyzer bench bench-recorder bench-sources bench-analyzer bench-import bench-stalls bench-compare

build:
	@scripts/setup build
	$(CARGO) build $(PACKAGES)

demo:
	@scripts/setup demo
	$(CARGO) build $(PACKAGES)
	@$(DEMO)

# One test at a time: tests that measure time must not share their cores with a guest.
test:
	@scripts/setup test
	$(CARGO) fmt --check
	shellcheck .ci/run scripts/* tests/guest tests/runner
	$(CARGO) clippy --workspace --all-targets -- -D warnings
	$(CARGO) build --workspace --all-targets
	$(CARGO) test --workspace --no-fail-fast \
		--config 'target."cfg(unix)".runner="tests/runner"' -- --test-threads=1

test-spark: build
	@scripts/setup spark
	$(CARGO) test --workspace --test fleets -- --ignored

dist: dist-recorder dist-analyzer
	scripts/package $(TARGET)/dist
	scripts/pack-source $(TARGET)/dist

dist-recorder:
	@scripts/setup build
	install -Ds "$$(scripts/build-static dist)" $(TARGET)/dist/iotape-record
	test "$$(stat -c %s $(TARGET)/dist/iotape-record)" -le $(LARGEST_RECORDER)
	scripts/notices >$(TARGET)/dist/NOTICES

dist-analyzer:
	@scripts/setup build
	$(CARGO) build --release --locked --package iotape
	install -Ds $(RELEASE)/iotape $(TARGET)/dist/iotape

# One after another, even under -j: each needs the machine to itself.
.NOTPARALLEL:
bench: bench-recorder bench-sources bench-analyzer bench-import bench-stalls bench-compare

bench-recorder bench-sources bench-stalls bench-compare: dist-recorder
bench-analyzer bench-stalls bench-compare: dist-analyzer
bench-recorder bench-sources bench-analyzer bench-stalls bench-compare:
	@scripts/setup bench
	$(RUN_BENCH) iotape-$@ -- $(ARGS)

bench-import: dist-analyzer
	@scripts/setup bench
	$(RUN_BENCH) iotape-bench-analyzer -- --import $(ARGS)
