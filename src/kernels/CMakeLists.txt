function(reprise_kernel_library name)
  set(folder ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  set(scalar instruction_sets.cpp ggml/nodes.cpp ggml/readers.cpp ggml/shortcuts.cpp)
  list(TRANSFORM scalar PREPEND ${folder}/)
  add_library(${name} STATIC ${scalar})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${name} PRIVATE ggml)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/kernels/(ggml/|instruction_sets)")
  reprise_add_vector_sources(${name} ${sources})
endfunction()

# As with llama.cpp, sanitizers would make every test of a model crawl. tests/kernels has a copy
# that keeps them.
reprise_kernel_library(reprise_kernels)
target_compile_options(reprise_kernels PRIVATE -O2 -fno-sanitize=all)

foreach(backend IN LISTS GGML_AVAILABLE_BACKENDS)
  if(backend MATCHES "^ggml-cpu")
    target_sources(${backend} PRIVATE ggml/hook.cpp)
    set_property(SOURCE ggml/hook.cpp TARGET_DIRECTORY ${backend}
      PROPERTY INCLUDE_DIRECTORIES ${PROJECT_SOURCE_DIR}/src)
  endif()
endforeach()
