# Under a sanitizer, the test gets a copy of the kernels that is compiled with it. Highway's
# forced inlining is defined away there, or a file would take many minutes to compile.
set(kernels reprise_kernels)
if(CMAKE_CXX_FLAGS_RELEASE MATCHES -fsanitize)
  set(kernels sanitized_kernels)
  reprise_kernel_library(${kernels})
  target_compile_options(${kernels} PRIVATE -Dalways_inline= -Dflatten= -fno-inline)
endif()
reprise_test(kernels SUBJECT ${kernels} LIBRARIES reprise_graph)
