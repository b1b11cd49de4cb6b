# What `make BACKEND=cuda` adds where no nvcc is installed. CUDA 12.9 builds for every GPU from
# Maxwell to Blackwell, and runs on driver 525 or later.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cuda-version=12.9
  - cuda-cudart-dev
  - cuda-driver-dev
  - cuda-nvcc-impl
  - libcublas-dev
