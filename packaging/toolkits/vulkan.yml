# What `make BACKEND=vulkan` adds. The driver is the system's.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - libvulkan-headers=1.4
  - libvulkan-loader=1.4
  - shaderc
  - spirv-headers=1.4
