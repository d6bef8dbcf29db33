# Every target sets up what it needs. For example: make chat ARGS="--persona me.txt"

VERSION := $(shell cat .python-version)
CHECK_VERSION := -c 'import sys; sys.exit("%d.%d" % sys.version_info[:2] != "$(VERSION)")'
# pyenv and uv may have the interpreter without putting it on the PATH.
PYTHON ?= python$(VERSION) python3 python \
	"$$(PYENV_VERSION=$(VERSION) pyenv which python 2>/dev/null)" \
	"$$(uv python find --system $(VERSION) 2>/dev/null)"
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --no-input --disable-pip-version-check \
	--no-warn-conflicts --only-binary :all: --constraint constraints.txt
READY := .venv/.ready
UNFINISHED := .venv/.unfinished
HAS_VERSION := $(shell $(BIN)/python $(CHECK_VERSION) 2>/dev/null && echo yes)

.PHONY: chat test setup wrong-version

chat: $(READY)
	@$(BIN)/python -m incharacter chat $(ARGS)

test: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder $(ARGS)

setup: $(READY)

# An interrupted first install may leave a partial package, so .venv is then created again.
# ParlAI's own pins conflict with current libraries; the parlai extra lists what it needs.
$(READY): pyproject.toml constraints.txt $(if $(HAS_VERSION),,wrong-version)
	@if [ -e $(UNFINISHED) ] || [ -z "$(HAS_VERSION)" ]; then \
		for python in $(PYTHON) ""; do "$$python" $(CHECK_VERSION) 2>/dev/null && break; done; \
		if [ -z "$$python" ]; then \
			echo "Python $(VERSION) was not found. Get it with 'uv python install $(VERSION)' or from python.org, or run: make PYTHON=/path/to/python$(VERSION)" >&2; \
			exit 1; \
		fi; \
		rm -rf .venv && mkdir .venv && touch $(UNFINISHED) && "$$python" -m venv .venv >&2; \
	fi
	@echo "Installing dependencies in .venv. The first time takes a few minutes." >&2
	@$(INSTALL) --editable '.[parlai,ray,dev]' >&2 </dev/null
	@$(INSTALL) --no-deps parlai==1.7.2 >&2 </dev/null
	@rm -f $(UNFINISHED) && touch $@
