# Each target installs what it needs: see scripts/with.

WITH := scripts/with
# `scripts/with aarch64` sets these two.
BUILT := target$(addprefix /,$(CARGO_BUILD_TARGET))
PYTEST ?= pytest
OUT := $(BUILT)/release
ARM_PROCESSORS := cortex-a72 neoverse-n1
EXAMPLES := first_gpu from_file binaries strings queries
EXAMPLES += $(filter-out $(EXAMPLES) mandelbrot,$(basename $(notdir $(wildcard examples/*.c)))) mandelbrot

.PHONY: all examples fuzzer demo install uninstall dist lint lint-aarch64 bench clean
.PHONY: test test-rust test-driver test-packages test-aarch64 test-dist test-clients
.NOTPARALLEL:

all:
	$(WITH) llvm -- cargo build --release --locked -p ochre-icd -p ochre-cli -p ochre-wheel

# Naming the same crates as `all` keeps their dependencies' features, so nothing is built twice.
fuzzer:
	$(WITH) llvm -- cargo build --release --locked -p ochre-icd -p ochre-cli -p ochre-wheel -p ochre-fuzz

examples:
	$(WITH) opencl -- $(MAKE) --no-print-directory -C examples OUT=$(CURDIR)/$(BUILT)/examples

demo: all examples
	$(OUT)/ochre info
	@cd $(BUILT)/examples && for example in $(EXAMPLES); do \
	    printf '\n== ochre run ./%s\n' $$example; ../release/ochre run ./$$example || exit; \
	done
	@echo "The picture is $(BUILT)/examples/mandelbrot.png"

# These take PREFIX, DESTDIR and VENDORS. Under sudo, where there may be no cargo, nothing is built.
install: $(if $(SUDO_USER),,all)
	release/place install $(OUT)

uninstall:
	release/place uninstall

dist:
	$(WITH) portable python -- release/prepare.py target/portable/prepared
	$(WITH) python -- release/pack.py target/portable/prepared dist

test: test-rust test-driver test-packages

# Debug assertions are on here, so the verifier runs between passes.
test-rust:
	$(WITH) llvm opencl python -- cargo test --locked --workspace

test-driver: fuzzer examples
	$(WITH) opencl gl valgrind viewers spirv mpi python -- pytest -q

# Packages of the usual build, which run only on systems like this one.
test-packages: all examples
	$(WITH) llvm python -- release/prepare.py $(BUILT)/prepared --built $(OUT)
	$(WITH) python -- release/pack.py $(BUILT)/prepared $(BUILT)/packages
	$(WITH) opencl python -- $(PYTEST) -q tests/packages

# The examples, the packages and the driver's tests, generated kernels among them, on each emulated processor.
test-aarch64:
	for processor in $(ARM_PROCESSORS); do \
	    QEMU_CPU=$$processor $(WITH) aarch64 -- $(MAKE) fuzzer demo test-packages && \
	    QEMU_CPU=$$processor $(WITH) spirv aarch64 -- pytest-aarch64 -q $(TESTS) || exit; \
	done

test-dist: dist examples
	OCHRE_TEST_PACKAGES=dist OCHRE_TEST_PORTABLE=1 OCHRE_TEST_LIBRARY=target/portable/release/libochre.so \
	    $(WITH) portable opencl python -- pytest -q tests/packages

# The part of the clients that takes a few minutes. It installs Debian packages, so it needs root.
test-clients: all
	$(WITH) python -- python tests/clients/clients.py $(OUT)/libochre.so --only clinfo,piglit-api
	$(WITH) python -- python tests/clients/clients.py $(OUT)/libochre.so --only piglit-programs,piglit-builtins --sample 5

lint:
	cargo fmt --all --check
	$(WITH) llvm -- cargo clippy --locked --workspace --all-targets -- -D warnings
	$(WITH) python -- ruff check
	$(WITH) python -- ruff format --check
	$(WITH) python -- mypy .

# Some code is only compiled for Arm, and C's `char` is unsigned there.
lint-aarch64:
	$(WITH) aarch64 -- cargo clippy --locked --workspace --all-targets -- -D warnings

bench: all
	peers=$$($(WITH) opencl python -- bench/peers) && eval "$$peers" && $(WITH) opencl python -- \
	    python bench/yardstick.py ochre=$(OUT)/libochre.so intel="$$INTEL" pocl="$$POCL" --rounds 2

clean:
	cargo clean
