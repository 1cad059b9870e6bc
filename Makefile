PG_CONFIG ?= pg_config
CARGO ?= cargo
export PG_CONFIG

VERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" pg_chime.control)

# Set lazily: on a bare machine, pg_config exists only once scripts/setup has run.
pg = $(shell $(PG_CONFIG) --$(1))
MAJOR = $(shell $(PG_CONFIG) --version | sed 's/^PostgreSQL \([0-9]*\).*/\1/')
TARGET = $(CURDIR)/target/pg$(MAJOR)

# Private copies of the server, outside the checkout since root's server runs as another user.
STAGE ?= /tmp/pg_chime-$(shell id -u)-$(shell pwd | cksum | cut -d' ' -f1)
# IN_PLACE=1 tests in the server itself, for a throwaway one that cannot be copied, as conda's.
TEST_ROOT = $(if $(IN_PLACE),,$(STAGE)/test)
RELEASE_BIN = $(STAGE)/release$(call pg,bindir)
TEST_BIN = $(TEST_ROOT)$(call pg,bindir)

# The extension is built once for each server version, and everything else once in all.
FOR_SERVER = --package pg_chime --no-default-features --features pg$(MAJOR)
RELEASE_ENV = CARGO_TARGET_DIR=$(TARGET) PGRX_PG_CONFIG_PATH=$(call pg,bindir)/pg_config
TEST_ENV = CARGO_TARGET_DIR=$(TARGET) PGRX_PG_CONFIG_PATH=$(TEST_BIN)/pg_config
OTHER_CRATES = --workspace --exclude pg_chime

MAKEFLAGS += --no-print-directory
.NOTPARALLEL:
.PHONY: build install install-pg-cron-alias demo console test lint soak bench package test-packages \
	freeze stage-release stage-test test-in-server test-servers copy-for-tests

build:
	$(RELEASE_ENV) $(CARGO) build --locked --release $(FOR_SERVER)

# Under sudo, root may have no Rust: build first, and this only copies.
install:
	@if $(CARGO) --version >/dev/null 2>&1 || [ ! -f $(TARGET)/release/libpg_chime.so ]; then $(MAKE) build; fi
	@DESTDIR=$(DESTDIR) scripts/install-files $(TARGET)/release/libpg_chime.so

install-pg-cron-alias:
	scripts/install-pg-cron-alias $(DESTDIR)$(call pg,sharedir)/extension

setup-%:
	@scripts/setup $*

demo: setup-build stage-release
	@scripts/throwaway-server $(RELEASE_BIN) scripts/demo

console: setup-build stage-release
	$(CARGO) build --locked --release --package chime-console
	@scripts/throwaway-server $(RELEASE_BIN) scripts/demo \
		sh -c 'target/release/chime-console "postgresql:///postgres?host=$$PGHOST"'

test: setup-test test-in-server test-servers
	cd sql && sha256sum --quiet --check frozen.sha256
	cat sql/schema/*.sql | target/pgspot/bin/pgspot
	cat sql/pg_chime--0.1.0.sql sql/pg_chime--*--*.sql | target/pgspot/bin/pgspot

# As root, cargo-pgrx needs another user for its server, and a directory that this user can write.
# It installs a script with the test functions, which the other tests must not get.
test-in-server: copy-for-tests
	rm -rf $(STAGE)/pgrx && mkdir -m 777 $(STAGE)/pgrx
	$(TEST_ENV) PGRX_HOME=$(STAGE)/pgrx $(CARGO) pgrx test pg$(MAJOR) --package pg_chime \
		--no-default-features --pgdata $(STAGE)/pgrx $(if $(filter 0,$(shell id -u)),--runas postgres)
	rm -f $(TEST_ROOT)$(call pg,sharedir)/extension/pg_chime--$(VERSION).sql

# Tests of the move from pg_cron need it, and SCHEDULE_VECTORS is a directory of expected next runs.
test-servers: stage-test
	CHIME_BINDIR=$(TEST_BIN) $(CARGO) test --locked --no-fail-fast $(OTHER_CRATES) -- \
		$(if $(wildcard $(call pg,pkglibdir)/pg_cron.so),,--skip against_pg_cron) \
		$(if $(wildcard $(call pg,pkglibdir)/pg_repack.so),,--skip pg_repack) \
		$(if $(IN_PLACE),--skip own_installation)
	$(if $(SCHEDULE_VECTORS),CHIME_SCHEDULE_VECTORS=$(abspath $(SCHEDULE_VECTORS)) CHIME_BINDIR=$(TEST_BIN) \
		$(CARGO) test --locked $(OTHER_CRATES) --test integration -- --ignored vectors)

lint: copy-for-tests
	$(CARGO) fmt --all --check
	$(CARGO) fmt --check --manifest-path crates/core/fuzz/Cargo.toml
	$(TEST_ENV) $(CARGO) clippy --locked --all-targets $(FOR_SERVER) --features pg_test,test-clock -- -D warnings
	$(CARGO) clippy --locked --all-targets $(OTHER_CRATES) -- -D warnings
	$(CARGO) clippy --target-dir target --manifest-path crates/core/fuzz/Cargo.toml -- -D warnings
	$(CARGO) run --locked --package chime-lint
	shellcheck .ci/run scripts/*
	cd crates/console/assets && deno fmt --check *.js && deno lint *.js && deno check --no-remote *.js

soak: setup-build stage-release
	CHIME_BINDIR=$(RELEASE_BIN) $(CARGO) test --locked --package chime-tests --test integration -- \
		--ignored soak --test-threads 1 --nocapture

# SECTIONS picks some of the server benchmarks; see docs/performance.md.
bench: setup-bench stage-release
	CHIME_BINDIR=$(RELEASE_BIN) $(CARGO) run --locked --release --package chime-bench -- $(SECTIONS)
	$(if $(SECTIONS),,CHIME_BINDIR=$(RELEASE_BIN) $(CARGO) bench --locked --package chime-core \
		--package chime-console --bench '*')

package: setup-build build
	$(CARGO) build --locked --release --package chime-console
	scripts/package $(VERSION) $(MAJOR) $(TARGET)/release/libpg_chime.so target/release/chime-console $(TARGET)/package

test-packages: package
	scripts/test-packages $(PG_CONFIG) $(TARGET)/package/*$(VERSION)*

# Writes the install script of a new version. That of a released version never changes.
freeze:
	@test ! -e sql/pg_chime--$(VERSION).sql || { echo "$(VERSION) is frozen already" >&2; exit 1; }
	cat sql/schema/*.sql >sql/pg_chime--$(VERSION).sql
	cd sql && sha256sum pg_chime--$(VERSION).sql >>frozen.sha256

stage-release:
	@scripts/stage $(PG_CONFIG) $(STAGE)/release
	@$(MAKE) install DESTDIR=$(STAGE)/release

copy-for-tests:
	@$(if $(IN_PLACE),mkdir -p $(STAGE),scripts/stage $(PG_CONFIG) $(TEST_ROOT))

stage-test: copy-for-tests
	$(TEST_ENV) $(CARGO) build --locked $(FOR_SERVER) --features test-clock
	@DESTDIR=$(TEST_ROOT) scripts/install-files $(TARGET)/debug/libpg_chime.so
