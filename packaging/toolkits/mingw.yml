# What builds for Windows on Linux. The version of rust-src is that of rust in environment.yml.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx_win-64=14
  - rust=1.95
  - rust-src=1.95
