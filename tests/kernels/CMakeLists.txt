# Under a sanitizer, the test gets a copy of the kernels that is compiled with it.
set(kernels reprise_kernels)
if(CMAKE_CXX_FLAGS_RELEASE MATCHES -fsanitize)
  set(kernels sanitized_kernels)
  reprise_kernel_library(${kernels})
endif()
reprise_test(kernels SUBJECT ${kernels} LIBRARIES reprise_graph)
