# Each target first installs what it needs. A Rust that scripts/setup installs is not yet on PATH.
CARGO := PATH="$(or $(CARGO_HOME),$(HOME)/.cargo)/bin:$$PATH" cargo
BIN := $(or $(CARGO_TARGET_DIR),target)/debug

ifeq ($(shell uname -s),Linux)
PACKAGES := --workspace
DEMO := $(BIN)/iotape-demo
else
PACKAGES := --package iotape
DEMO := echo "Cannot record here: that needs Linux. Reporting on fixtures/demo.tape instead." >&2; \
	$(BIN)/iotape report fixtures/demo.tape
endif

.PHONY: build demo test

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
	shellcheck .ci/run scripts/* tests/guest
	$(CARGO) clippy --workspace --all-targets -- -D warnings
	$(CARGO) build --workspace
	$(CARGO) test --workspace -- --test-threads=1
