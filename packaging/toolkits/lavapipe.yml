# Mesa's software driver for Vulkan, for `make test-vulkan`. This version's cooperative matrices
# compute wrong results, which the tests need too.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - mesa-lavapipe=26.2.3
