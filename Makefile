# Real data sets, for `make test-data` and `make quality`. docs/development.md lists them.
DATA ?= ../shared/data
PEERS := target/peers
LINTERS := target/linters
CHECKS := target/checks
# All the tests take the same flags, so that they share one build.
TESTED := --locked --workspace --features segmill/failpoints
# The tests sync thousands of small files, so they work in memory where that has 2 GB free.
IN_MEMORY := $(shell df -Pk /dev/shm 2>/dev/null | awk 'NR == 2 && $$4 > 2000000 { print "TMPDIR=/dev/shm" }')
MACOS := aarch64-apple-darwin
PYTEST := PYTHONPATH=$(CURDIR)/python $(CHECKS)/bin/pytest -q -p no:cacheprovider

.PHONY: build demo native wheel test-setup test test-rust test-python test-crash test-wheel test-install test-data test-browser lint lint-sources cross bench quality promises soak fuzz install

build:
	cargo build --release --locked

demo: build
	target/release/segmill run fixtures/visits.csv -o out

# The binary and the package's native module, for the tests.
native:
	MAKEFLAGS= cargo build $(TESTED) --all-targets
	install -C target/debug/lib_native.so python/segmill/_native.abi3.so

wheel: $(CHECKS)/ready
	rm -rf target/wheels
	$(CHECKS)/bin/pip wheel --quiet --no-deps --wheel-dir target/wheels .

test-setup: native $(CHECKS)/ready

test: test-setup
	$(MAKE) -j2 test-rust test-python

test-rust:
	MAKEFLAGS= $(IN_MEMORY) cargo test $(TESTED) --no-fail-fast

test-python:
	$(IN_MEMORY) $(PYTEST) tests/python

test-crash:
	cargo test $(TESTED) --test crash -- --ignored

test-wheel: wheel
	tests/install.sh target/wheels/*.whl
	tests/install.sh git+file://$(CURDIR)

test-install:
	tests/install_binary.sh package
	tests/install_binary.sh git

test-data: test-setup
	SEGMILL_DATA=$(DATA) cargo test $(TESTED) --test cli -- --ignored real_data::
	$(CHECKS)/bin/python tests/confirm_counts.py $(DATA) target/debug/segmill
	$(CHECKS)/bin/python tests/confirm_methods.py $(DATA) target/debug/segmill
	PYTHONPATH=python $(CHECKS)/bin/python python/examples/msweb.py $(DATA)/msweb

test-browser: test-setup
	$(PYTEST) tests/browser

lint: lint-sources
	cargo clippy --locked --workspace --all-targets --all-features -- -D warnings

# The linters that need no build.
lint-sources: $(LINTERS)/ready
	cargo fmt --all --check
	rustfmt --check --edition 2024 fuzz/readers.rs
	$(LINTERS)/bin/ruff check .
	$(LINTERS)/bin/ruff format --check .
	$(LINTERS)/bin/mypy benches fixtures python/segmill python/examples

# Needs `rustup target add` of each, clang, and Debian's gcc-aarch64-linux-gnu and gcc-mingw-w64-x86-64.
# For macOS it leaves out the two C libraries, which need Apple's headers.
cross:
	cargo check --locked --release --target aarch64-unknown-linux-gnu --target x86_64-pc-windows-gnu
	TARGET_CC=clang cargo check --locked --release --target $(MACOS) \
		$(foreach library,zstd lzma,--config 'target.$(MACOS).$(library).rustc-link-lib=[]')

bench: build wheel $(PEERS)/ready
	cargo build --release --locked -p segmill-benches --examples
	$(CHECKS)/bin/pip install --quiet --no-deps --upgrade --target target/package target/wheels/*.whl
	PYTHONPATH=$(CURDIR)/target/package python3 benches/table.py --data $(DATA)
	python3 benches/speed.py importing passes kernel small_passes main_job --data $(DATA)
	python3 benches/readers.py
	python3 benches/clope.py passes weka --data $(DATA)
	python3 benches/vectors.py peers table
	python3 benches/uses.py ranking assigning queries --data $(DATA)
	python3 benches/report.py size categories maps --data $(DATA)
	python3 benches/weekly.py merge update
	PYTHONPATH=$(CURDIR)/target/package $(CHECKS)/bin/python benches/package.py calls cluster costs --data $(DATA)

quality: build $(PEERS)/ready
	python3 benches/quality.py planted real race choice leksin --data $(DATA)
	python3 benches/weekly.py weeks real --data $(DATA)

promises: build test-crash $(PEERS)/ready
	cargo test $(TESTED) --test cli resume::
	python3 benches/promises.py ceiling soak yardstick methods tenfold

soak: build
	python3 benches/promises.py soak --kills 200

fuzz:
	fuzz/run.sh 600

install:
	cargo install --locked --path .

$(PEERS)/ready: benches/yardstick/requirements.txt
$(LINTERS)/ready: .ci/requirements.txt
$(CHECKS)/ready: tests/requirements.txt
$(PEERS)/ready $(LINTERS)/ready $(CHECKS)/ready:
	python3 -m venv $(@D)
	$(@D)/bin/pip install --quiet -r $^
	touch $@
