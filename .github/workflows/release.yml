# A tag builds and checks every archive, and leaves a draft of the release. Each step is a command
# that also runs on a developer's machine.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash -el {0}

jobs:
  archive:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: linux-x86_64, runner: ubuntu-24.04, backend: auto, system: "" }
          - { name: linux-x86_64-cuda, runner: ubuntu-24.04, backend: cuda, system: "" }
          - { name: linux-aarch64, runner: ubuntu-24.04-arm, backend: auto, system: "" }
          - { name: macos-arm64, runner: macos-15, backend: auto, system: "" }
          - { name: windows-x86_64, runner: ubuntu-24.04, backend: auto, system: windows }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 360
    # The draft goes without one of the others if that fails.
    continue-on-error: ${{ matrix.name != 'linux-x86_64' && matrix.name != 'windows-x86_64' }}
    steps:
      - uses: actions/checkout@v5
      - uses: mamba-org/setup-micromamba@v2
      - run: make archive BACKEND=${{ matrix.backend }} SYSTEM=${{ matrix.system }}
      - if: matrix.system != 'windows'
        run: make test-archive ARCHIVE=reprise-${{ matrix.name }}
      - if: matrix.name == 'linux-x86_64'
        run: |
          docker build -t reprise -f packaging/Containerfile build/archives
          docker run --rm reprise --version
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.name }}
          path: |
            build/archives/*.sha256
            build/archives/*.tar.gz
            build/archives/*.zip

  windows:
    needs: archive
    runs-on: windows-2025
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with: { python-version: "3.11" }
      - uses: actions/download-artifact@v5
        with: { name: windows-x86_64 }
      - run: |
          python -m zipfile -e reprise-windows-x86_64.zip .
          python -m pip install gguf==0.17.1
          python tools/tiny_model.py hybrid hybrid.gguf
          reprise-windows-x86_64/bin/reprise.exe check -m hybrid.gguf
          # Wine cannot run the router, which sleeping uses.
          reprise-windows-x86_64/bin/reprise.exe -m hybrid.gguf --sleep-idle-seconds 60 &
          curl --fail --retry 30 --retry-delay 1 --retry-all-errors 127.0.0.1:8080/completion \
            -d '{"prompt": "Hello", "n_predict": 4}'

  draft:
    if: github.ref_type == 'tag'
    needs: [archive, windows]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with: { path: release, merge-multiple: true }
      - env:
          GH_TOKEN: ${{ github.token }}
        run: |
          packaging/release.sh release \
            "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME"
          gh release create "$GITHUB_REF_NAME" --draft --notes-file CHANGELOG.md release/*
