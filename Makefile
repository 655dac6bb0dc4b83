# `make help` lists the targets. docs/development.md explains them.

PULUMI_VERSION   := $(shell awk '$$1 == "github.com/pulumi/pulumi/pkg/v3" { print $$2 }' tools/go.mod)
YAML_VERSION     := v1.36.0
GOLANGCI_VERSION := v2.15.0
ACTIONLINT_VERSION := v1.7.12

CACHE         ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/pulumi-proxmox-native
DIST          ?= dist
PLATFORMS     ?= linux-amd64 linux-arm64 darwin-amd64 darwin-arm64 windows-amd64 windows-arm64
# REPOSITORY is the owner/name on GitHub from which Pulumi is to download the plugin.
LOCATION       = $(if $(REPOSITORY),-X github.com/proxmox-native/pulumi-proxmox-native/provider.repository=$(REPOSITORY))
RELEASE_BUILD ?= CGO_ENABLED=0 go build -trimpath -ldflags "-s -w $(LOCATION)"

PLUGIN  := pulumi-resource-proxmox
PACKAGE := pulumi-proxmox-native
# Expanded only in recipes that run after the plugin is built.
VERSION  = $(shell bin/$(PLUGIN) --version)

checksum = $(firstword $(shell cksum < $(1)))

PULUMI       := $(CACHE)/pulumi-$(PULUMI_VERSION)/pulumi
PULUMI_YAML  := $(CACHE)/pulumi-language-yaml-$(YAML_VERSION)/pulumi-language-yaml
GOLANGCI     := $(CACHE)/golangci-lint-$(GOLANGCI_VERSION)/golangci-lint
ACTIONLINT   := $(CACHE)/actionlint-$(ACTIONLINT_VERSION)/actionlint
NODE_TOOLS   := $(CACHE)/node-$(call checksum,tools/package-lock.json)
PYTHON_TOOLS := $(CACHE)/python-$(call checksum,tools/requirements.txt)

NODE_SDK   := bin/sdk/$(PACKAGE).tgz
PYTHON_SDK := bin/sdk/wheel/.built

.DELETE_ON_ERROR:
.PHONY: help build plugin tools sdks generate check-generated demo test test-install test-live compat-fixture bench lint install dist clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-16s %s\n", $$1, $$2 }' Makefile

build: plugin ## Build the plugin and the simulator into bin/
	go build -o bin/pvesim ./provider/cmd/pvesim

plugin:
	go build -o bin/$(PLUGIN) ./provider/cmd/$(PLUGIN)

tools: bin/pulumi bin/pulumi-language-yaml ## Put the pinned Pulumi CLI and its YAML host in bin/

sdks: $(NODE_SDK) $(PYTHON_SDK) ## Build the TypeScript and Python SDKs into bin/sdk/

generate: ## Write schema.json, sdk/ and the generated docs from the provider's source
	go run -ldflags "$(LOCATION)" ./provider/cmd/generate

check-generated: ## Fail if the generated files are stale or break a released name
	go run ./provider/cmd/generate --check

# Inline programs need Pulumi 3.181.
usable_pulumi = $(shell PULUMI_SKIP_UPDATE_CHECK=true pulumi version 2>/dev/null | awk -F '[v.]' '$$2 == 3 && $$3 >= 181')

demo: plugin ## Deploy the Go quick start to the simulator, then destroy it
	@$(if $(usable_pulumi),,$(MAKE) -s bin/pulumi)
	@go run ./tests/demo

# The race detector is ten times slower, so it gets the packages that share state between resources, less their sweeps.
RACE  := pve cluster lifecycle guest section nodessh resources/network resources/sdn testing/faultsweep
HEAVY := '^Test(EveryFailedRequest|PanicFailsOnly|FailoverCarries|KilledCreateIsPickedUp|TwoStacksOfClones)'

# These compile the plugin and the SDKs anew, as a user's machine would.
INSTALLS := '^Test(NewProjectsDeploy|DemoUses)'

test: export GOGC = 400
test: build tools sdks ## Run every test but those of test-install
	@test -d "$$PROXMOX_API_DIR" || echo "PROXMOX_API_DIR names no directory: requests are not checked against Proxmox's schemas, and no recording is replayed."
	go test ./provider/...
	go test -race -skip $(HEAVY) $(RACE:%=./provider/internal/%) ./provider/pvesim
	go test -count=1 -timeout 30m -skip $(INSTALLS) ./tests/... ./examples/...

test-install: build tools sdks ## Follow the installation steps from a clone and from the packages
	go test -count=1 -timeout 30m -run $(INSTALLS) ./tests

bench: plugin tools ## Measure speed and memory; BENCH=-help lists the flags
	@go run ./tests/bench $(BENCH)

# The binary runs by itself, because `go test` would kill it on a timeout and not wait for its cleanup after Ctrl-C.
test-live: ## Run the lifecycle tests against a real cluster; see docs/live-tests.md
	go test -c -o bin/livetest ./provider/internal/testing/livetest
	exec bin/livetest -live -test.v -test.run '^TestLive$$/($(SCENARIOS))'

compat-fixture: generate tools ## Record this version's stacks, which every later version must preview clean
	PROXMOX_TEST_REQUIRE_TOOLS=1 go test -count=1 ./tests/compat -run '^TestRecord$$' -record
	PROXMOX_TEST_REQUIRE_TOOLS=1 go test -count=1 ./tests/compat

# The underscore keeps the schema's examples out of ./...
PROGRAMS := bin/_programs

lint: $(GOLANGCI) $(ACTIONLINT) sdks ## Run the linters and type checkers
	$(GOLANGCI) run ./...
	$(ACTIONLINT)
	rm -rf $(PROGRAMS) && go run ./provider/cmd/generate --programs $(PROGRAMS)
	go vet ./$(PROGRAMS)
	PYTHONPATH=bin/sdk/python bin/venv/bin/mypy $(PROGRAMS)/*.py
	bin/venv/bin/ruff check .
	bin/venv/bin/ruff format --check .
	for file in $$(git ls-files --cached --others --exclude-standard '*.py' ':!sdk' ':!*/test_*.py'); do \
		PYTHONPATH=bin/sdk/python bin/venv/bin/mypy $$file || exit; \
	done
	NODE_PATH=bin/node_modules bin/node_modules/.bin/eslint --config tools/eslint.config.cjs .
	bin/node_modules/.bin/tsc --project tools/tsconfig.json

plugin_home = $(or $(PULUMI_HOME),$(HOME)/.pulumi)/plugins/resource-proxmox-v$(VERSION)

install: plugin ## Install the plugin for your Pulumi
	mkdir -p "$(plugin_home)"
	install bin/$(PLUGIN) "$(plugin_home)/"

dist: $(PLATFORMS:%=archive-%) sdks ## Build the plugin archives, the npm tarball and the wheel into dist/
	cp $(NODE_SDK) "$(DIST)/$(PACKAGE)-$(VERSION).tgz"
	cp bin/sdk/wheel/*.whl "$(DIST)/"
	cd "$(DIST)" && shasum -a 256 *.tar.gz *.tgz *.whl > "$(PLUGIN)_$(VERSION)_checksums.txt"

archive-%: plugin
	rm -rf bin/release/$*
	mkdir -p bin/release/$* "$(DIST)"
	GOOS=$(word 1,$(subst -, ,$*)) GOARCH=$(word 2,$(subst -, ,$*)) \
		$(RELEASE_BUILD) -o bin/release/$*/ ./provider/cmd/$(PLUGIN)
	cp LICENSE bin/release/$*/
	(cd bin/release/$* && tar -czf - *) > "$(DIST)/$(PLUGIN)-v$(VERSION)-$*.tar.gz"

clean: ## Remove bin/ and dist/; the tool cache stays
	rm -rf bin dist

# The SDKs are built in a copy, which keeps sdk/ as it was generated.

$(NODE_SDK): $(wildcard sdk/nodejs/*.* sdk/nodejs/*/*.ts) | bin/node_modules
	rm -rf bin/sdk/$(PACKAGE)
	mkdir -p bin/sdk
	cp -R sdk/nodejs bin/sdk/$(PACKAGE)
	cd bin/sdk/$(PACKAGE) && npm run --silent build && npm pack --silent --ignore-scripts
	mv bin/sdk/$(PACKAGE)/*.tgz $@

$(PYTHON_SDK): $(wildcard sdk/python/*.* sdk/python/*/*.py) | bin/venv
	rm -rf bin/sdk/python bin/sdk/python-source $(@D)
	mkdir -p bin/sdk
	cp -R sdk/python bin/sdk/python-source
	bin/venv/bin/pip wheel -q --no-index --no-deps --no-build-isolation -w $(@D) bin/sdk/python-source
	bin/venv/bin/pip install -q --no-index --no-deps --target bin/sdk/python $(@D)/*.whl
	touch $@

# Tools live outside the checkout, each under its version, and bin/ links to them.

.PHONY: bin/pulumi bin/pulumi-language-yaml bin/node_modules bin/venv

bin/pulumi: $(PULUMI)
bin/pulumi-language-yaml: $(PULUMI_YAML)
bin/pulumi bin/pulumi-language-yaml:
	@mkdir -p bin && ln -sfn $< $@

bin/node_modules: $(NODE_TOOLS)/.installed
	@mkdir -p bin && ln -sfn $(NODE_TOOLS)/node_modules $@

bin/venv: $(PYTHON_TOOLS)/.installed
	@mkdir -p bin && ln -sfn $(PYTHON_TOOLS) $@

$(PULUMI):
	@echo "Building the Pulumi CLI $(PULUMI_VERSION), once. It takes 5 to 10 minutes on two cores."
	go -C tools build -o $@ \
		-ldflags "-s -w -X github.com/pulumi/pulumi/sdk/v3/go/common/version.Version=$(PULUMI_VERSION)" \
		github.com/pulumi/pulumi/pkg/v3/cmd/pulumi

$(PULUMI_YAML):
	GOBIN=$(@D) go install -ldflags "-s -w" github.com/pulumi/pulumi-yaml/cmd/pulumi-language-yaml@$(YAML_VERSION)

$(GOLANGCI):
	GOBIN=$(@D) go install -ldflags "-s -w" github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_VERSION)

$(ACTIONLINT):
	GOBIN=$(@D) go install -ldflags "-s -w" github.com/rhysd/actionlint/cmd/actionlint@$(ACTIONLINT_VERSION)

# npm-cache and wheels keep what was downloaded, so that the tests can set up new projects offline.

$(NODE_TOOLS)/.installed:
	mkdir -p $(@D)
	cp tools/package.json tools/package-lock.json $(@D)/
	cd $(@D) && npm ci --ignore-scripts --no-audit --no-fund --loglevel error --cache npm-cache
	touch $@

$(PYTHON_TOOLS)/.installed:
	python3 -m venv --clear $(@D)
	$(@D)/bin/pip wheel -q --disable-pip-version-check -w $(@D)/wheels -r tools/requirements.txt
	$(@D)/bin/pip install -q --no-index --find-links $(@D)/wheels -r tools/requirements.txt
	touch $@
