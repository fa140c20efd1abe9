# Each target sets up what it needs, inside this folder. Only Python 3.11+ and make are assumed.
PYTHON ?= python3
UV := .tools/bin/uv
SYNC := $(UV) sync --quiet --locked --inexact --no-python-downloads --python .tools/bin/python
export LD_LIBRARY_PATH := $(CURDIR)/.tools/openmp$(if $(LD_LIBRARY_PATH),:$(LD_LIBRARY_PATH))
# Without bytecode, every process that a test starts would compile all its imports again.
unexport PYTHONDONTWRITEBYTECODE

# LightGBM needs the system's OpenMP runtime. Where Linux lacks it, scikit-learn's copy serves.
define OPENMP
@.venv/bin/python -c 'import ctypes, sys; sys.platform == "linux" and ctypes.CDLL("libgomp.so.1")' \
	2>/dev/null || { mkdir -p .tools/openmp && ln -sf \
	"$(CURDIR)"/.venv/lib/*/site-packages/scikit_learn.libs/libgomp* .tools/openmp/libgomp.so.1; }
endef

.PHONY: demo test lint env lock

demo: $(UV)
	$(SYNC) --no-dev
	$(OPENMP)
	.venv/bin/leanset demo --folder leanset-demo

test: env java
	$(WITH_JAVA) .venv/bin/pytest $(PYTEST_ARGS)

lint: env
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	$(EXPORT) | diff -u requirements.txt -

env: $(UV)
	$(SYNC) --all-extras
	$(OPENMP)

EXPORT = $(UV) export --quiet --locked --all-extras --no-dev --no-hashes --no-annotate \
	--no-emit-project --no-header

# Run after changing the dependencies in pyproject.toml.
lock: $(UV)
	$(UV) lock
	$(EXPORT) > requirements.txt
	$(MAKE) lock-oldest

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet uv==0.14.0

include make/nightly.mk make/oldest.mk
