# Each target sets up what it needs, in .venv.
PYTHON ?= python3
TORCH := torch==2.13.0
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --no-compile $(TORCH) --editable
# Quicker than pip's: on every core, and without what is never imported. A library may hold files that do not compile.
COMPILE := $(BIN)/python -W ignore -m compileall -qq -j 0 -x '/(tests|altair|debugpy|django|mypyc|pydeck)/' .venv || true

.PHONY: run test exhaustive lint browsers

run: .venv/.run
	$(BIN)/gradclinic $(ARGS)

# Each test is in one of the two. The slow browser tests start first, and a third worker uses the time that two leave idle.
test: TIER := not exhaustive
exhaustive: TIER := exhaustive
test exhaustive: .venv/.dev
	$(BIN)/python -m compileall -q engine pages
	$(BIN)/pytest -n 3 --dist loadfile --no-loadscope-reorder -m "$(TIER)" $(ARGS)

# Firefox and WebKitGTK, outside CI. docs/proof.md lists what this needs.
browsers: .venv/.browsers
	SE_OFFLINE=true SE_AVOID_STATS=true GDK_BACKEND=x11 no_proxy=localhost,127.0.0.1 \
		xvfb-run --auto-servernum --server-args="-screen 0 1600x1100x24" $(BIN)/pytest -s tests/other_browsers/walk.py $(ARGS)

lint: .venv/.dev node_modules/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	node_modules/.bin/biome check --error-on-warnings
	node_modules/.bin/tsc

# package.json pins both tools, and they pin what they need, so there is no lock file.
node_modules/.installed: package.json
	npm install --no-package-lock --no-audit --no-fund
	@touch $@

.venv/.dev: EXTRAS := [dev,cluster]
.venv/.browsers: EXTRAS := [dev,browsers]
.venv/.run .venv/.dev .venv/.browsers: requirements.txt pyproject.toml
	@$(PYTHON) -c "import sys; sys.exit(sys.version_info < (3, 11) and 'gradclinic needs Python 3.11 or newer: make PYTHON=python3.11')"
	$(PYTHON) -m venv .venv
	$(INSTALL) ".$(EXTRAS)"
	@$(COMPILE)
	@touch .venv/.run $@
