# What `make BACKEND=vulkan` adds. The driver is the system's.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - libvulkan-headers=1.4
  - libvulkan-loader=1.4
  # Pinned together: an older spirv-tools cannot optimise what a newer glslang writes.
  - glslang=16.3
  - shaderc=2026.2
  - spirv-tools=2026.2
  - spirv-headers=1.4
