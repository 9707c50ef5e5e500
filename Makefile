# `--workspace` everywhere, so that all targets share one build of each dependency.
LAB := target/debug/kubefn-lab
LINTERS := target/linters
PACKAGERS := target/packagers
PEERS := target/peers
TEMPLATES := template.yaml $(wildcard infra/stacks/*.yaml)
# x86_64 or aarch64. For another than this machine's, first: rustup target add $(ARCH)-unknown-linux-gnu
ARCH := $(shell uname -m)
CARGO_LAMBDA := PATH="$(CURDIR)/$(PACKAGERS)/bin:$$PATH" cargo lambda build --locked --release --target $(ARCH)-unknown-linux-gnu.2.34
TOOLS_LAYER := target/tools/$(ARCH).zip
CDK := infra/cdk
CDK_PACKAGE := target/cdk/kubefn-cdk.tgz
BOOTSTRAP := target/lambda/kubefn-lambda/bootstrap

.PHONY: demo test lint lab bench build package programs test-package dist test-dist

demo: build ## Start a local control plane, and send it real events
	@$(LAB) demo

test: lint build target/cdk/node_modules ## Everything that CI runs
	$(LAB) run cargo test --locked --workspace

lab: build ## Keep a local control plane up, until Ctrl-C
	@$(LAB) up

bench: package programs build $(PEERS)/installed ## Measures the figures of docs/speed.md, and writes them there. ONLY=peers for one section
	$(LAB) run cargo bench --locked --workspace --profile dev --bench speed -- $(ONLY)

package: $(PACKAGERS)/installed $(TOOLS_LAYER) ## The Lambda zip and the tools layer, which `kubefn deploy` uploads
	$(CARGO_LAMBDA) --package kubefn-lambda
	python3 infra/package.py $(BOOTSTRAP) target/lambda/kubefn-lambda.zip
	cp $(TOOLS_LAYER) target/lambda/kubefn-tools.zip

programs: $(PACKAGERS)/installed
	$(CARGO_LAMBDA) --package kubefn --package kubefn-lab

dist: package programs $(CDK_PACKAGE) ## The download for this machine's processor, in target/dist
	rm -rf target/dist
	python3 infra/dist.py $(ARCH) target/dist

test-dist: dist build ## The tutorial, with nothing but the download
	cd target/dist && sha256sum --check *.sha256 && mkdir unpacked && tar -xzf *.tar.gz --strip-components=1 -C unpacked
	KUBEFN_DOWNLOAD=$(CURDIR)/target/dist/unpacked target/dist/unpacked/kubefn-lab run \
		cargo test --locked --workspace --test integration the_tutorial

$(TOOLS_LAYER): infra/tools_layer.py $(PACKAGERS)/installed
	$(PACKAGERS)/bin/python $< $(ARCH) $@

test-package: package build target/cdk/node_modules ## The end-to-end tests on the packaged binary, and SAM's own check of the templates
	for template in $(TEMPLATES); do SAM_CLI_TELEMETRY=0 $(PACKAGERS)/bin/sam validate --lint --region us-east-1 -t $$template || exit; done
	KUBEFN_LAMBDA=$(CURDIR)/$(BOOTSTRAP) $(LAB) run cargo test --locked --workspace --test integration

build:
	cargo build --locked --workspace

lint: $(LINTERS)/installed $(CDK)/node_modules
	cargo fmt --all --check
	rustfmt --edition 2024 --check fuzz/fuzz_targets/*.rs
	cargo clippy --locked --workspace --all-targets -- --deny warnings
	$(LINTERS)/bin/cfn-lint $(TEMPLATES)
	$(LINTERS)/bin/shellcheck --shell=bash .ci/run examples/*/*.sh tests/benches/peers/install.sh
	$(LINTERS)/bin/shellcheck --shell=bash --severity=error --exclude=SC1087 tests/prelude.sh tests/cases/*.sh
	$(LINTERS)/bin/ruff check --no-cache infra tests
	$(LINTERS)/bin/ruff format --no-cache --check --line-length 120 infra tests
	$(LINTERS)/bin/mypy --cache-dir=$(LINTERS)/cache --strict infra/lab/*.py infra/*.py tests/benches/peers/runtime.py
	npm --prefix $(CDK) run --silent lint
	programs=$$(python3 infra/lab/install_programs.py --terraform) && \
		$$programs/tofu fmt -check -diff -recursive infra/terraform && $$programs/tflint --chdir infra/terraform --recursive

$(CDK)/node_modules: $(CDK)/package-lock.json
	npm --prefix $(CDK) ci --no-audit --no-fund --loglevel error
	touch $@

$(CDK_PACKAGE): $(wildcard $(CDK)/src/*) $(CDK)/node_modules
	mkdir -p $(@D)
	cd $(CDK) && mv $$(npm pack --silent) $(CURDIR)/$@

# A project that has installed the package, as a user's would. It borrows the two peer dependencies.
target/cdk/node_modules: $(CDK_PACKAGE)
	rm -rf $@ $(@D)/package*.json
	npm --prefix $(@D) install --offline --legacy-peer-deps --no-audit --no-fund --loglevel error ./$<
	ln -s $(addprefix $(CURDIR)/$(CDK)/node_modules/,aws-cdk-lib constructs) $@

target/%/installed: infra/%.txt
	python3 -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	touch $@

$(PEERS)/installed: tests/benches/peers/install.sh
	$< $(PEERS)
