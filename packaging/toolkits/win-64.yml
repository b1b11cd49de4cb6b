# The C libraries of environment.yml, for Windows. cmake/libraries.cmake takes the others as headers.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - libcurl=8.18 # later builds need ICU, which would add 40 MB
  - libsqlite=3
  - libwebp-base=1.6
  - libwinpthread
  - openssl=3
  - zstd=1.5
