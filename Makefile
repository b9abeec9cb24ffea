# Each target first installs what it needs. A Rust that scripts/setup installs is not yet on PATH.
CARGO := PATH="$(or $(CARGO_HOME),$(HOME)/.cargo)/bin:$$PATH" cargo
TARGET := $(or $(CARGO_TARGET_DIR),target)
BIN := $(TARGET)/debug
RELEASE := $(TARGET)/release
LARGEST_RECORDER := 15000000
# The benchmarks measure the programs as they are shipped.
RUN_BENCH := IOTAPE_BIN_DIR=$(abspath $(TARGET)/dist) $(CARGO) run --release --package iotape-tests --bin
# polars takes longer to build than all the rest, and only `iotape sql` needs it.
WITHOUT_SQL := --no-default-features

UNIT_TESTS := --lib --bins --test analyzer --test read --test write
# One test at a time: tests that measure time must not share their cores.
LAB_TESTS := $(addprefix --test ,$(basename $(notdir $(wildcard tests/tests/*)))) -- --test-threads=1
TEST := $(CARGO) test --workspace --no-fail-fast

ifeq ($(shell uname -s),Linux)
PACKAGES := --workspace
PROGRAMS := --package iotape --package iotape-record
DEMO := $(BIN)/iotape-demo
else
PACKAGES := --package iotape
PROGRAMS := $(PACKAGES)
DEMO := echo "Cannot record here: that needs Linux. Reporting on fixtures/incident-saturated.tape instead." >&2; \
	$(BIN)/iotape report fixtures/incident-saturated.tape
endif

.PHONY: build demo test lint test-programs test-quick test-unit test-host test-guests test-spark test-arm64
.PHONY: dist dist-recorder dist-analyzer dist-arm64
.PHONY: bench-subjects
.PHONY: bench bench-recorder bench-sources bench-analyzer bench-import bench-stalls bench-applications bench-fault-disk bench-compare

# One after another, even under -j: tests and benchmarks need the machine to themselves.
.NOTPARALLEL:

# The programs can be used after the first step, for everything but `sql`.
build:
	@scripts/setup build
	$(CARGO) build --release $(PROGRAMS) $(WITHOUT_SQL)
	$(CARGO) build --release $(PROGRAMS)

demo:
	@scripts/setup demo
	$(CARGO) build $(PACKAGES) $(WITHOUT_SQL)
	@$(DEMO)

test: lint test-unit test-host test-guests

lint:
	@scripts/setup test
	$(CARGO) fmt --check
	shellcheck .ci/run scripts/* tests/guest
	npm run --silent lint
	$(CARGO) clippy --workspace --all-targets -- -D warnings

test-programs:
	@scripts/setup test
	$(CARGO) build --workspace --all-targets

test-quick:
	@scripts/setup test
	$(TEST) $(WITHOUT_SQL) $(UNIT_TESTS)

test-unit: test-programs
	$(TEST) $(UNIT_TESTS)

test-host: test-programs
	$(TEST) $(LAB_TESTS) --skip in_guests

test-guests: test-programs
	$(TEST) $(LAB_TESTS) in_guests

test-spark: test-programs
	@scripts/setup spark
	$(CARGO) test --workspace --test fleets --test moved -- --ignored

test-arm64:
	@scripts/setup arm64
	scripts/test-arm64

dist: dist-recorder dist-analyzer $(if $(ARM64),dist-arm64)
	scripts/package $(TARGET)/dist
	scripts/pack-source $(TARGET)/dist

dist-recorder:
	@scripts/setup build
	install -Ds "$$(scripts/build-static dist)" $(TARGET)/dist/iotape-record
	test "$$(stat -c %s $(TARGET)/dist/iotape-record)" -le $(LARGEST_RECORDER)
	scripts/notices >$(TARGET)/dist/NOTICES

dist-arm64:
	@scripts/setup arm64
	install -Ds --strip-program=aarch64-linux-gnu-strip \
		"$$(scripts/build-arm64 dist --package iotape-record)/iotape-record" $(TARGET)/dist/arm64/iotape-record

dist-analyzer:
	@scripts/setup build
	$(CARGO) build --release --locked --package iotape
	install -Ds $(RELEASE)/iotape $(TARGET)/dist/iotape

bench: bench-recorder bench-sources bench-analyzer bench-import bench-stalls bench-applications bench-fault-disk bench-compare

bench-recorder bench-sources bench-analyzer bench-stalls bench-applications bench-fault-disk bench-compare: dist-recorder
bench-analyzer bench-stalls bench-applications bench-fault-disk bench-compare: dist-analyzer
bench-recorder bench-sources bench-analyzer bench-stalls bench-applications bench-fault-disk bench-compare:
	@scripts/setup bench
	$(RUN_BENCH) iotape-$@ -- $(ARGS)

bench-applications: bench-subjects

bench-subjects:
	@scripts/setup bench
	$(CARGO) build --release --package iotape-tests --bin iotape-contend

bench-import: dist-analyzer
	@scripts/setup bench
	$(RUN_BENCH) iotape-bench-analyzer -- --import $(ARGS)
