# SPDX-License-Identifier: MIT
# A thin front to Meson. `make` leaves build/rdmacaps, which runs in place.

PYTHON = /usr/bin/python3
PYTEST = $(PYTHON) -m pytest

.PHONY: all demo test test-sanitized lint format docs bench install clean needs-test

all: build/build.ninja
	ninja -C build

build/build.ninja:
	meson setup build

demo:
	@tools/install-packages build
	@$(MAKE) --no-print-directory all
	@echo
	@build/rdmacaps show 2>/dev/null || test $$? != 1 || { \
		echo "This machine has no RDMA device, so here is a software one."; echo; \
		build/rdmacaps show --profile connectx7; }

needs-test:
	@tools/install-packages build test
	@tools/fetch-test-inputs
	@test -f build/build.ninja || meson setup build
	@meson configure build -Dtests=enabled -Dman=enabled >/dev/null
	@$(MAKE) --no-print-directory all

test: needs-test
	$(PYTEST) $(PYTEST_FLAGS)

# The guests' programs are slow enough without sanitizers, and ran in `make test`.
test-sanitized: needs-test
	test -f build-sanitized/build.ninja || \
		meson setup build-sanitized -Db_sanitize=address,undefined -Db_lundef=false
	ninja -C build-sanitized
	$(PYTEST) --build=build-sanitized -m 'not guest and not plain_build' $(PYTEST_FLAGS)

lint: needs-test
	@tools/install-packages lint
	tools/lint

format:
	git ls-files -co --exclude-standard '*.c' '*.h' | xargs clang-format -i

docs: all
	build/tools/reference docs

bench: needs-test
	PYTHONPATH=tools $(PYTHON) bench/bench.py

install: all
	meson install -C build

clean:
	rm -rf build build-sanitized
