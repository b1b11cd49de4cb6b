# For rattler-build. It builds this checkout, or the repository at $REPRISE_GIT.
context:
  repository: ${{ env.get("REPRISE_GIT", default="") }}

package:
  name: reprise
  version: 0.1.0

source:
  - if: repository
    then:
      git: ${{ repository }}
    else:
      path: ../..

build:
  number: 0
  skip: win
  script:
    # cpp-httplib calls getaddrinfo_a, which glibc before 2.34 has in libanl.
    - >-
      cmake -B build-conda -G Ninja $CMAKE_ARGS -DCMAKE_INSTALL_PREFIX="$PREFIX"
      -DREPRISE_BUNDLE=OFF -DGGML_NATIVE=OFF
      ${{ "-DCMAKE_CXX_STANDARD_LIBRARIES=-lanl" if linux else "" }}
    - cmake --build build-conda
    - cmake --install build-conda
    - cp build-conda/marked-*/LICENSE LICENSE.marked

requirements:
  build:
    - ${{ compiler("c") }}
    - ${{ compiler("cxx") }}
    - ${{ stdlib("c") }}
    - cmake >=3.25
    - ninja
    - nodejs
    - rust 1.95.*
  host:
    - cpp-httplib ==0.43.2
    - fmt 12.*
    - libcurl 8.*
    - libhwy 1.4.*
    - libsqlite 3.*
    - libwebp-base 1.*
    - if: linux
      then: libgomp
    - nlohmann_json ==3.12.0
    - openssl
    - spdlog ==1.17.0
    - xxhash ==0.8.3
    - zstd 1.5.*

tests:
  - script:
      - reprise --version

about:
  summary: An LLM server that does not prefill the same prompt twice
  license: MIT
  license_file:
    - LICENSE
    - LICENSE.marked
