# A thin front over the CMake presets. Every target creates the pinned environment if it is missing.
ENV ?= $(CURDIR)/.conda
# A shell function hides micromamba and conda from make, but their hooks export these paths.
CONDA ?= $(firstword $(shell command -v micromamba || command -v mamba || command -v conda) \
                     $(MAMBA_EXE) $(CONDA_EXE))

export PATH := $(ENV)/bin:$(PATH)
export CMAKE_PREFIX_PATH := $(ENV)
# Ninja's own default is two jobs more than there are cores, which only adds memory.
export CMAKE_BUILD_PARALLEL_LEVEL ?= $(shell getconf _NPROCESSORS_ONLN)

CXX_FILES = $(shell find src tests bench -name '*.h' -o -name '*.cpp')

.PHONY: build configure run test lint format sanitize fuzz soak bench agents env
.NOTPARALLEL:

build: configure
	cmake --build --preset release --target reprise

configure: env
	cmake --preset release --log-level=WARNING

run: build
	build/reprise $(ARGS)

test: env
	cmake --workflow --preset release

lint: configure
	clang-format --dry-run --Werror $(CXX_FILES)
	cd rust && cargo fmt --check
	ruff format --check -q
	ruff check -q
	mypy
	cd web && biome check --error-on-warnings && CONDA_PREFIX="$(ENV)" tsc
	python tools/check_layers.py
	cd rust && cargo clippy -q --target-dir ../build/cargo --all-targets -- -D warnings
	python tools/tidy.py build

format: env
	clang-format -i $(CXX_FILES)
	cd rust && cargo fmt
	ruff format -q
	cd web && biome check --write

sanitize: env
	cmake --workflow --preset asan
	cmake --workflow --preset tsan

# libFuzzer needs clang, which stays outside the checkout and borrows the environment's libraries.
CLANG ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/reprise-dev/clang-22
FUZZ_SECONDS ?= 60
fuzz: build
	test -d "$(CLANG)" || "$(CONDA)" create -q -y -p "$(CLANG)" -c conda-forge \
	  clangxx=22.1.0 compiler-rt=22.1.0 llvm-tools=22.1
	cmake -S tests/fuzz/libfuzzer -B build/fuzz -G Ninja --log-level=WARNING \
	  -DFUZZ_SECONDS=$(FUZZ_SECONDS) -DCMAKE_CXX_COMPILER="$(CLANG)/bin/clang++" \
	  -DCMAKE_CXX_FLAGS="--no-default-config --gcc-toolchain=$(ENV) \
	    --target=$$(g++ -dumpmachine) --sysroot=$$(g++ -print-sysroot)"
	cmake --build build/fuzz
	ctest --test-dir build/fuzz --output-on-failure --timeout 0 -j $(CMAKE_BUILD_PARALLEL_LEVEL) $(ARGS)

soak: build
	PYTHONPATH=tools python bench/soak.py $(ARGS)

BENCH ?= compare
bench: build
	cmake --build --preset release --target limit
	PYTHONPATH=tools python bench/$(BENCH).py $(ARGS)

# The agents and their Node stay outside the checkout, and run where there is only loopback.
AGENTS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/reprise-dev/agents
agents: export PATH := $(AGENTS)/node_modules/.bin:$(AGENTS)/node/bin:$(PATH)
agents: build
	test -d "$(AGENTS)/node" || "$(CONDA)" create -q -y -p "$(AGENTS)/node" -c conda-forge nodejs=22
	cp tests/agents/package.json "$(AGENTS)"
	npm install --prefix "$(AGENTS)" --no-package-lock --no-audit --no-fund
	PYTHONPATH=tests/e2e unshare --map-root-user --net \
	  sh -c 'ip link set lo up && exec python -m pytest -s tests/agents $(ARGS)'

env: $(ENV)/.created

# The stamp is a copy of the file that was solved, so only a change of content makes a new one.
$(ENV)/.created: environment.yml
	@cmp -s "$<" "$@" || $(MAKE) --no-print-directory create-env
	@cp "$<" "$@"

.PHONY: create-env
create-env:
	@test -n "$(CONDA)" || { echo "Install micromamba, mamba or conda first." >&2; exit 1; }
	rm -rf "$(ENV)"
	CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true "$(CONDA)" env create -q -p "$(ENV)" -f environment.yml
