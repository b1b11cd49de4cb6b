# A thin front over the CMake presets. Every target creates the pinned environment if it is missing.
ENV ?= $(CURDIR)/.conda
CONDA ?= $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))))

export PATH := $(ENV)/bin:$(PATH)
export CMAKE_PREFIX_PATH := $(ENV)

.PHONY: build run test env

build: env
	cmake --preset release
	cmake --build --preset release --target reprise

run: build
	build/reprise $(ARGS)

test: env
	cmake --workflow --preset release

env: $(ENV)/.created

$(ENV)/.created: environment.yml
	@test -n "$(CONDA)" || { echo "Install micromamba, mamba or conda first." >&2; exit 1; }
	rm -rf "$(ENV)"
	CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true "$(CONDA)" env create -q -p "$(ENV)" -f environment.yml
	touch "$@"
