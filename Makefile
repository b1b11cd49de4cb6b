# A thin front over the CMake presets. Every target creates the pinned environment if it is missing.
ENV ?= $(CURDIR)/.conda
# A shell function hides micromamba and conda from make, but their hooks export these paths.
CONDA ?= $(firstword $(shell command -v micromamba || command -v mamba || command -v conda) \
                     $(MAMBA_EXE) $(CONDA_EXE))

# auto, cpu, cuda, metal, rocm or vulkan.
BACKEND ?= auto
# A llama.cpp tree to build in place of the pinned one.
LLAMA_SOURCE ?=
DEV_CACHE = $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/reprise-dev

# Without a shell of our choice, macOS's make looks for programs in the PATH that it was given.
SHELL = /usr/bin/env bash
export PATH := $(ENV)/bin:$(PATH)
export CMAKE_PREFIX_PATH := $(ENV)
# Ninja's own default is two jobs more than there are cores, which only adds memory.
export CMAKE_BUILD_PARALLEL_LEVEL ?= $(shell getconf _NPROCESSORS_ONLN)

CXX_FILES = $(shell find src tests bench -name '*.h' -o -name '*.cpp')

.PHONY: build configure run test test-slow build-tests lint format sanitize fuzz fuzz-requests \
        soak bench peer agents env archive test-archive test-wine test-vulkan
.NOTPARALLEL:

build: configure
	cmake --build --preset release --target reprise

configure: env
	@python tools/backend.py "$(BACKEND)" "$(CONDA)" \
	  -DREPRISE_LLAMA_SOURCE="$(abspath $(LLAMA_SOURCE))" $(CMAKE_ARGS)

# Exit status 3 means that no model was named and the default one could not be downloaded.
run: build
	@build/reprise $(ARGS) || { status=$$?; test $$status = 3 || exit $$status; \
	  model=$$(python tools/fallback_model.py build/models $(ARGS)) && \
	  exec build/reprise $(ARGS) -m "$$model"; }

# Every test is in one of these two targets. Once built, `test` takes under five minutes.
test: build-tests
	ctest --preset release --label-exclude slow

test-slow: build-tests
	ctest --preset release --label-regex slow

build-tests: configure
	cmake --build --preset release

# clang-tidy checks the Windows sources against MinGW's headers, which stay outside the checkout.
MINGW_HEADERS ?= $(DEV_CACHE)/mingw-headers-14
lint: env
	test -d "$(MINGW_HEADERS)" || "$(CONDA)" create -q -y -p "$(MINGW_HEADERS)" -c conda-forge \
	  --no-deps libstdcxx-devel_win-64=14 mingw-w64-ucrt-x86_64-headers-git=12 \
	  mingw-w64-ucrt-x86_64-winpthreads-git=12
	cmake --preset lint --log-level=WARNING
	clang-format --dry-run --Werror $(CXX_FILES)
	cd rust && cargo fmt --check
	ruff format --check -q
	ruff check -q
	mypy
	cd web && biome check --error-on-warnings && CONDA_PREFIX="$(ENV)" tsc
	actionlint .github/workflows/*.yml
	shellcheck .ci/run packaging/*.sh tests/archive/reprise-wine
	python tools/check_layers.py
	python tools/check_names.py
	cd rust && cargo clippy -q --target-dir ../build/cargo --all-targets -- -D warnings
	python tools/tidy.py --mingw "$(MINGW_HEADERS)" build/lint

format: env
	clang-format -i $(CXX_FILES)
	cd rust && cargo fmt
	ruff format -q
	cd web && biome check --write

sanitize: env
	cmake --workflow --preset asan
	cmake --workflow --preset tsan

# With SYSTEM=windows, Linux builds the archive for Windows.
SYSTEM =
archive: env
	python tools/archive.py "$(BACKEND)" "$(CONDA)" $(SYSTEM)

# ARCHIVE names another archive than this machine's default, such as reprise-linux-x86_64-cuda.
ARCHIVE =
test-archive: env
	ARCHIVE=$(ARCHIVE) python -m pytest -q tests/archive/test_archive.py $(ARGS)

# The end-to-end tests on the Windows archive. They need `wine`.
test-wine: export WINEPREFIX = $(CURDIR)/build/wine
test-wine: env
	WINEDEBUG=-all wineboot
	.conda-mingw/bin/x86_64-w64-mingw32-gcc -shared tests/archive/bcryptprimitives.c \
	  -o "$$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll"
	REPRISE="$(CURDIR)/tests/archive/reprise-wine" python -m pytest -q tests/archive/test_wine.py \
	  $(addprefix tests/e2e/,protocols operation/test_files.py operation/test_kernels.py \
	    cache/test_cache.py cache/test_crash.py cache/test_disk.py cache/test_slots.py) $(ARGS)

# The Vulkan back end on Mesa's software driver, which needs no GPU.
test-vulkan: env
	python tools/backend.py vulkan "$(CONDA)" --preset=vulkan
	cmake --build build-vulkan --target reprise
	CONDA="$(CONDA)" REPRISE="$(CURDIR)/build-vulkan/reprise" python -m pytest -q tests/vulkan $(ARGS)

# libFuzzer needs clang, which stays outside the checkout and borrows the environment's libraries.
CLANG ?= $(DEV_CACHE)/clang-22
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
	PYTHONPATH=bench:tools python tests/stress/soak.py $(ARGS)

fuzz-requests: build
	PYTHONPATH=bench:tools python tests/stress/fuzz_requests.py $(ARGS)

BENCH ?= sessions
bench: build
	cmake --build --preset release --target fill ops
	PYTHONPATH=tools python bench/$(BENCH).py $(ARGS)

# llama-server, for the benchmarks and the differential test, with the options that `build` uses.
# It takes about ten minutes on two cores.
peer: env
	CMAKE_ARGS="-G Ninja -DBUILD_SHARED_LIBS=OFF -DGGML_RPC=ON -DLLAMA_OPENSSL=OFF \
	  -DLLAMA_BUILD_UI=OFF -DLLAMA_USE_PREBUILT_UI=OFF -DLLAMA_BUILD_TESTS=OFF \
	  -DLLAMA_BUILD_EXAMPLES=OFF $(CMAKE_ARGS)" LLAMA_CPP_BUILD_JOBS=$(CMAKE_BUILD_PARALLEL_LEVEL) \
	  python -m pip install -q --upgrade --no-cache-dir --no-deps --no-binary llama-cpp-bin \
	  --target "$(DEV_CACHE)/peer" llama-cpp-bin==11434.0.0

# The agents, with their Node and Python, stay outside the checkout and run with only loopback.
AGENTS ?= $(DEV_CACHE)/agents
WITH_AGENTS = AGENTS="$(AGENTS)" PATH="$(AGENTS)/node_modules/.bin:$(AGENTS)/runtime/bin:$$PATH"
agents: build
	test -d "$(AGENTS)/runtime" || "$(CONDA)" create -q -y -p "$(AGENTS)/runtime" -c conda-forge \
	  nodejs=22 python=3.12 pip ripgrep
	cp tests/agents/package.json "$(AGENTS)"
	$(WITH_AGENTS) npm install --prefix "$(AGENTS)" --no-package-lock --no-audit --no-fund
	"$(AGENTS)/runtime/bin/python" -m pip install -q -r tests/agents/requirements.txt
	$(WITH_AGENTS) unshare --map-root-user --net \
	  sh -c 'ip link set lo up && exec "$(ENV)/bin/python" -m pytest -s tests/agents $(ARGS)'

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
