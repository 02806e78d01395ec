# Each target installs what it needs: see scripts/with.

WITH := scripts/with
OUT := target/release
EXAMPLES := first_gpu from_file binaries strings queries
EXAMPLES += $(filter-out $(EXAMPLES) mandelbrot,$(basename $(notdir $(wildcard examples/*.c)))) mandelbrot

.PHONY: all examples demo test test-rust test-driver test-clients lint bench clean
.NOTPARALLEL:

all:
	$(WITH) llvm -- cargo build --release --locked -p ochre-icd -p ochre-cli

examples:
	$(WITH) opencl -- $(MAKE) --no-print-directory -C examples OUT=$(CURDIR)/target/examples

demo: all examples
	$(OUT)/ochre info
	@cd target/examples && for example in $(EXAMPLES); do \
	    printf '\n== ochre run ./%s\n' $$example; ../release/ochre run ./$$example || exit; \
	done
	@echo "The picture is target/examples/mandelbrot.png"

test: test-rust test-driver

# Debug assertions are on here, so the verifier runs between passes.
test-rust:
	$(WITH) llvm opencl python -- cargo test --locked --workspace

test-driver: all examples
	$(WITH) opencl gl viewers spirv python -- pytest -q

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

bench: all
	peers=$$($(WITH) opencl python -- bench/peers) && eval "$$peers" && $(WITH) opencl python -- \
	    python bench/yardstick.py ochre=$(OUT)/libochre.so intel="$$INTEL" pocl="$$POCL" --rounds 2

clean:
	cargo clean
