# `--workspace` everywhere, so that all targets share one build of each dependency.
LAB := target/debug/kubefn-lab
LINTERS := target/linters

.PHONY: demo test lint lab bench build

demo: build ## Start a local control plane, and send it real events
	@$(LAB) demo

test: lint build ## Everything that CI runs
	$(LAB) run cargo test --locked --workspace

lab: build ## Keep a local control plane up, until Ctrl-C
	@$(LAB) up

bench: build ## The figures of docs/speed.md, on the build with LTO
	cargo build --locked --workspace --release --bin kubefn-lambda
	$(LAB) run cargo bench --locked --workspace --bench speed

build:
	cargo build --locked --workspace

lint: $(LINTERS)/installed
	cargo fmt --all --check
	rustfmt --edition 2024 --check fuzz/fuzz_targets/*.rs
	cargo clippy --locked --workspace --all-targets -- --deny warnings
	$(LINTERS)/bin/cfn-lint template.yaml
	$(LINTERS)/bin/shellcheck .ci/run
	$(LINTERS)/bin/shellcheck --shell=bash --severity=error --exclude=SC1087 tests/prelude.sh tests/cases/*.sh
	$(LINTERS)/bin/ruff check --no-cache infra
	$(LINTERS)/bin/ruff format --no-cache --check --line-length 120 infra
	$(LINTERS)/bin/mypy --cache-dir=$(LINTERS)/cache --strict infra/lab/install_programs.py

$(LINTERS)/installed: infra/linters.txt
	python3 -m venv $(LINTERS)
	$(LINTERS)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	touch $@
