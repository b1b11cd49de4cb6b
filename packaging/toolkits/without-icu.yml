# What an archive for Linux or macOS takes in place of environment.yml's. Later builds of these two
# need ICU, which would add 40 MB.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - libcurl=8.20
  - libsqlite=3.50
