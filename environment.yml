# Everything that `make` needs. The Makefile creates it in .conda/.
name: reprise
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Libraries
  - cpp-httplib=0.43.2
  - fmt=12
  - libcurl=8
  - libhwy=1.4
  - libsqlite=3
  - libwebp-base=1.6
  - nlohmann_json=3.12.0
  - openssl=3
  - spdlog=1.17.0
  - xxhash=0.8.3
  - zstd=1.5
  # Toolchain
  - ccache=4.14
  - cmake=4.4
  - gxx=14
  - ninja=1.13
  - nodejs
  - rust=1.95
  # Tests and benchmarks
  - curl=8
  - gguf=0.17.1
  - gtest=1.17.0
  - huggingface_hub=1.32.0
  - jinja2=3.1
  - nginx=1.31
  - pip
  - playwright=1.58
  - playwright-python=1.58.0
  - pytest=9.0.3
  - python=3.11
  - rapidcheck=2023.4.13
  - seaweedfs=4.18
  # Linters
  - actionlint=1.7.12
  - biome=2.4.10
  - clang-22=22.1.0  # its headers, without which clang-tidy cannot read vector code
  - clang-format=22.1.0
  - clang-tools=22.1.0
  - mypy=2.3.0
  - ruff=0.16.9
  - shellcheck=0.11.0
  - typescript=5.9.3
  # The official clients, of which conda-forge has only older versions
  - pip:
      - anthropic==2.25.0
      - openai==3.77.0
