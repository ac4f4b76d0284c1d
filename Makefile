PREFIX ?= /usr/local
HEADER ?= include/wds.h
SURFACE ?= tests/surface.txt
TARGET := $(or $(CARGO_TARGET_DIR),target)
HOST := $(shell rustc --print host-tuple)
# What `make dist` builds for.
TRIPLE ?= $(HOST)
IS_CROSS := $(filter-out $(HOST),$(TRIPLE))
PORTABLE := scripts/for-target.sh $(TRIPLE)
RELEASE := $(TARGET)/$(TRIPLE)/release
STAGE := $(CURDIR)/build/prefix$(IS_CROSS:%=-%)
DIST := dist$(IS_CROSS:%=/%)
# One that runs here.
COMMAND := $(TARGET)/$(HOST)/release/wds
INSTALL_RELEASE := WDS_COMMAND="$(COMMAND)" $(PORTABLE) scripts/install.sh "$(RELEASE)" "$(STAGE)"
VIEWER := $(CURDIR)/build/viewer
# One build serves the Rust tests and the libwds without I/O.
WITHOUT_NETWORK := --locked --workspace --exclude wds-python --exclude wds-views --no-default-features --features wds-core/native
# Only tools that cannot be had leave the viewer out. A failure to build it is a failure.
OPTIONAL_VIEWER = if scripts/tool.sh wasm-tools; then $(MAKE) --no-print-directory wasm && \
	scripts/build-viewer.sh "$(COMMAND)" "$(VIEWER)"; else rm -rf "$(VIEWER)"; \
	echo "Left out for want of Node or a wasm32 compiler: the viewer and the npm package" >&2; [ -z "$$CI" ]; fi
# scripts/tool.sh leaves Python's packages to be compiled on first use.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: nasm build portable wasm viewer wheel dist install stage demo demo-train recipes check test test-rust test-machines lint header surface fuzz bench plot clean

build: nasm
	cargo build --locked --release --package wds-ffi --package wds-cli

# The same for a release's files, which also run on older systems than this one.
portable: nasm
	$(if $(IS_CROSS),$(MAKE) --no-print-directory portable TRIPLE=$(HOST))
	$(PORTABLE) cargo build --locked --release --target $(TRIPLE) --package wds-ffi --package wds-cli

nasm:
	@[ "$$(uname -m)" != x86_64 ] || scripts/tool.sh nasm >/dev/null || echo "Without NASM, JPEG decoding is slower" >&2

wasm:
	scripts/build-wasm.sh

viewer: portable wasm
	scripts/build-viewer.sh "$(COMMAND)" "$(VIEWER)"

wheel: nasm
	rm -f $(DIST)/libwds-*.whl
	maturin=$$(scripts/tool.sh maturin) && \
		$(PORTABLE) $$maturin build --release --target $(TRIPLE) --compatibility manylinux_2_28 --out $(DIST)

dist: portable wheel
	$(OPTIONAL_VIEWER)
	rm -rf "$(STAGE)" $(DIST)/*.tar.gz $(DIST)/*.tgz
	$(INSTALL_RELEASE) "$(VIEWER)"
	$(PORTABLE) scripts/dist.sh "$(STAGE)" $(DIST) $(TRIPLE)

install: COMMAND := $(TARGET)/release/wds
install: build
	$(OPTIONAL_VIEWER)
	scripts/install.sh "$(TARGET)/release" "$(DESTDIR)$(PREFIX)" "$(VIEWER)"

# Examples, tests and benchmarks use an installed wds, as a customer would.
stage: portable
	$(INSTALL_RELEASE)

# The demo reads local text. The network and the decoders would double the wait for it.
demo:
	cargo build --locked --profile demo --package wds-ffi --package wds-cli --no-default-features --features wds-ffi/io
	scripts/install.sh "$(TARGET)/demo" "$(STAGE)-demo"
	scripts/demo.sh "$(STAGE)-demo" build/demo

demo-train: stage
	@scripts/demo-train.sh "$(STAGE)" build/trainer

# ONLY names the recipes to run, as in `make recipes ONLY=timm`.
recipes: wheel
	rm -rf build/python build/recipes
	python=$$(scripts/tool.sh python-frameworks) && \
		$$python -m pip install --quiet --no-index --root-user-action ignore --target build/python dist/libwds-*.whl && \
		PYTHONPATH=$(CURDIR)/build/python $$python scripts/run_recipes.py build/recipes $(ONLY)

check: lint test-rust

test-rust: nasm
	cargo test $(WITHOUT_NETWORK)
	cargo test --locked --package wds-media
	cargo test --locked --package wds-core --no-default-features

test: dist
	cargo build $(WITHOUT_NETWORK) --lib --tests
	scripts/install.sh "$(TARGET)/debug" "$(STAGE)-no-io"
	$(MAKE) --no-print-directory test-rust
	scripts/test-wasm.sh
	if scripts/tool.sh wasm-tools; then $(MAKE) --no-print-directory surface SURFACE=build/surface.txt && \
		diff -u tests/surface.txt build/surface.txt; else echo "Left out with the npm package: the surface" >&2; fi
	scripts/test.sh
	scripts/test-python.sh

# Too slow for every change: the build for aarch64 Linux under qemu, and a check that the code compiles for macOS.
test-machines:
	scripts/test-machines.sh

lint:
	scripts/lint.sh

header:
	mkdir -p $(dir $(HEADER))
	cbindgen=$$(scripts/tool.sh cbindgen) && $$cbindgen --quiet --config ffi/cbindgen.toml --output $(HEADER) ffi/src/lib.rs

# A line of it may grow. Whatever leaves it breaks programs.
surface: stage wasm
	rm -rf "$(TARGET)"/doc/wds_*
	RUSTDOCFLAGS=-Dwarnings cargo doc --quiet --locked --no-deps --workspace --exclude wds-ffi --exclude wds-python --exclude wds-views
	python3 scripts/surface.py "$(STAGE)" "$(TARGET)/doc" >$(SURFACE)

# ONLY names the targets, and each runs for SECONDS.
fuzz:
	scripts/fuzz.sh $(or $(SECONDS),600) $(ONLY)

# ONLY names the parts to run, as in `make bench ONLY="text memory"`.
bench: viewer wheel
	$(INSTALL_RELEASE) "$(VIEWER)"
	cargo build --locked --release --manifest-path bench/peers/Cargo.toml --target-dir "$(TARGET)/peers"
	for program in c_api c_writer; do \
		$(CC) -std=c99 -O2 -pthread bench/$$program.c -o build/$$program -I"$(STAGE)/include" -L"$(STAGE)/lib" \
			-Wl,-rpath,"$(STAGE)/lib" -lwds || exit; \
	done
	for tool in time strace chromium curl; do scripts/tool.sh $$tool >/dev/null || exit; done
	rm -rf build/python
	python=$$(scripts/tool.sh python-bench) && $$python/pip install --quiet --no-index --target build/python dist/libwds-*.whl && \
		PYTHONPATH=build/python $$python/python bench/run.py --data "$$(scripts/tool.sh bench-data)" \
		--wds "$(STAGE)/bin/wds" --c-api build/c_api --c-writer build/c_writer \
		--peers "$(TARGET)/peers/release/wds-peers" $(ONLY)

plot: stage
	python3 scripts/draw_order.py "$(STAGE)/bin/wds" docs
	python=$$(scripts/tool.sh python-plot) && $$python/python bench/plot.py docs/performance.md docs/reading.svg

clean:
	rm -rf build "$(TARGET)"
