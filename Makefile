PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
MINISTACK := .venv/ministack/installed
SCHEMAS := .venv/schemas/installed
BROWSER := .venv/playwright-installed
PEERS := .venv/bench
export PIP_DISABLE_PIP_VERSION_CHECK := 1

.PHONY: setup demo test test-unit test-ui screenshots lint generate bench fuzz chaos conformance terraform
.NOTPARALLEL:

# A failed fetch is not fatal: only the local control plane needs the binaries.
setup: $(INSTALLED) $(MINISTACK) $(SCHEMAS)
	-$(BIN)/python -m trueup.binaries

demo: $(INSTALLED) $(SCHEMAS)
	$(BIN)/trueup demo

# Without bytecode, each worker and each start of the command would compile the same source again.
test test-unit: export PYTHONDONTWRITEBYTECODE :=

# kubectl and helm would spend a third of a short run collecting garbage.
# Setup has fetched everything, so no process needs to parse the system's certificate authorities.
FRUGAL := GOGC=400 SSL_CERT_FILE=/dev/null

# Files go to the workers in order, so the long e2e tests start first and the unit tests fill the end.
test: setup
	$(BIN)/python -m compileall -q src
	$(FRUGAL) $(BIN)/pytest -n 4 --dist loadfile --no-loadscope-reorder $(ARGS)

test-unit: $(INSTALLED)
	$(BIN)/pytest tests/unit $(ARGS)

# These two need Chromium, which only root can install.
test-ui: setup $(BROWSER)
	$(BIN)/pytest -n 2 --dist loadfile tests/browser $(ARGS)

screenshots: setup $(BROWSER)
	PYTHONPATH=tests $(BIN)/python scripts/screenshots.py $(ARGS)

fuzz: $(INSTALLED)
	PYTHONPATH=tests $(BIN)/python -m fuzz.campaign $(ARGS)
	FUZZ_EXAMPLES=2000 $(BIN)/pytest -q tests/unit/fuzz/test_crashes.py

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(INSTALLED) $(SCHEMAS) $(PEERS)/go-widget $(PEERS)/kopf/installed
	$(BIN)/python -m compileall -q src
	$(BIN)/python -m bench $(ARGS)

chaos: setup
	$(BIN)/python -m compileall -q src
	PYTHONPATH=tests $(BIN)/python -m chaos $(ARGS)

conformance: setup
	PYTHONPATH=tests $(BIN)/python -m conformance $(ARGS)

terraform: $(INSTALLED)
	sh scripts/validate-terraform.sh

$(PEERS)/go-widget: $(wildcard bench/peers/go/*)
	@command -v go >/dev/null || { echo "make bench needs Go, for the controller-runtime peer" >&2; exit 3; }
	go build -C bench/peers/go -o $(abspath $@) .

$(PEERS)/kopf/installed: bench/peers/requirements-kopf.txt | $(INSTALLED)
	@sh scripts/create-venv.sh "$(PYTHON)" $(@D)
	$(@D)/bin/python -m pip install --quiet --requirement $<
	@touch $@

generate: $(INSTALLED) $(SCHEMAS)
	$(BIN)/python scripts/generate_chart.py
	$(BIN)/python scripts/generate_reference.py

$(INSTALLED): requirements.txt pyproject.toml
	@sh scripts/create-venv.sh "$(PYTHON)" .venv
	$(BIN)/python -m pip install --quiet --requirement requirements.txt --editable .
	@touch $@

# Its botocore pin conflicts with aiobotocore's, so it has an environment of its own.
$(MINISTACK): requirements-ministack.txt | $(INSTALLED)
	@sh scripts/create-venv.sh "$(PYTHON)" $(@D)
	$(@D)/bin/python -m pip install --quiet --requirement $<
	@touch $@

$(SCHEMAS): requirements-schemas.txt | $(INSTALLED)
	$(BIN)/python -m pip install --quiet --no-deps --no-compile --upgrade --target $(@D) --requirement $<
	@touch $@

$(BROWSER): requirements-browser.txt | $(INSTALLED)
	$(BIN)/python -m pip install --quiet --requirement $<
	@touch $@
