GOLANGCI_LINT_VERSION := 2.12.2
RUFF_VERSION := 0.14.0
MYPY_VERSION := 1.18.2

CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/memvigil
LINT_ENV := $(CACHE)/golangci-lint-$(GOLANGCI_LINT_VERSION)
PYTHON_ENV := $(CACHE)/ruff-$(RUFF_VERSION)-mypy-$(MYPY_VERSION)

PYTHON_FILES = $(shell find . -name '.?*' -prune -o -name '*.py' -print)
PYTHON_SOURCE = $(shell find . \( -name '.?*' -o -name tests -o -name testdata \) -prune \
	-o -name '*.py' ! -name 'test_*' ! -name '*_test.py' ! -name conftest.py -print)

.PHONY: build test lint lint-go lint-python bench

build:
	go build -o bin/ ./cmd/...

# The tests install and start Kafka and Postgres themselves. Each package runs
# its own, so two packages at a time is enough. Tests mostly wait, hence -parallel.
test:
	go test -p 2 -parallel 4 -timeout 15m ./...

lint: lint-go lint-python

lint-go:
	@if command -v golangci-lint >/dev/null; then \
		golangci-lint run; \
	elif [ -x "$(LINT_ENV)/bin/golangci-lint" ] || { command -v micromamba >/dev/null && \
		micromamba create --quiet --yes --prefix "$(LINT_ENV)" --channel conda-forge golangci-lint=$(GOLANGCI_LINT_VERSION); }; then \
		"$(LINT_ENV)/bin/golangci-lint" run; \
	else \
		go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(GOLANGCI_LINT_VERSION) run; \
	fi

lint-python: $(if $(PYTHON_FILES),$(PYTHON_ENV)/installed)
	$(if $(PYTHON_FILES),"$(PYTHON_ENV)/bin/ruff" check $(PYTHON_FILES))
	$(if $(PYTHON_SOURCE),"$(PYTHON_ENV)/bin/mypy" $(PYTHON_SOURCE))

$(PYTHON_ENV)/installed:
	python3 -m venv "$(PYTHON_ENV)"
	"$(PYTHON_ENV)/bin/pip" install --quiet ruff==$(RUFF_VERSION) mypy==$(MYPY_VERSION)
	touch "$@"

bench:
	go run ./bench
