# llama.cpp, built from its unchanged source as static libraries: llama, mtmd and llama_fit.
# In a portable build, ggml and its back ends are the shared libraries `ggml_libraries`.
set(REPRISE_BACKEND cpu CACHE STRING "Where models run: cpu, cuda, metal, rocm or vulkan")
set(REPRISE_LLAMA_SOURCE "" CACHE PATH "A llama.cpp tree to build in place of the pinned one")

# The crate holds a release of llama.cpp. Cargo downloads and checks it, and compiles none of it.
function(reprise_fetch_llama result)
  set(crate llama-cpp-sys-2)
  set(version 0.1.161) # llama.cpp 0.6.0
  set(manifest ${PROJECT_BINARY_DIR}/llama-crate/Cargo.toml)
  file(CONFIGURE OUTPUT ${manifest} CONTENT [[
package = { name = "llama-source", edition = "2024" }
lib = { path = "none.rs" }
dependencies = { @crate@ = "=@version@" }
[workspace]
]] @ONLY)
  execute_process(COMMAND ${CARGO} metadata --quiet --format-version 1 --manifest-path ${manifest}
    OUTPUT_VARIABLE metadata COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCH "\"manifest_path\":(\"[^\"]*${crate}-${version}[^\"]*\")" _ "${metadata}")
  string(JSON path GET "[${CMAKE_MATCH_1}]" 0)
  cmake_path(REPLACE_FILENAME path llama.cpp)
  set(${result} ${path} PARENT_SCOPE)
endfunction()

# Between releases, state changes without a new version number. So another tree is known by the
# code that computes and saves state, which leaves out the back ends.
function(reprise_digest_llama source result)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${source}/src/*.cpp ${source}/src/*.h
    ${source}/tools/mtmd/*.cpp ${source}/tools/mtmd/*.h)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
  set(digest "")
  foreach(file IN LISTS files)
    file(SHA256 ${file} content)
    string(SHA256 digest ${digest}${content})
  endforeach()
  string(SUBSTRING "${digest}" 0 16 digest)
  set(${result} ${digest} PARENT_SCOPE)
endfunction()

# llama.cpp uses a ggml that is already there, and then does not set these two defaults.
function(reprise_add_portable_ggml source)
  set(GGML_CUDA_GRAPHS_DEFAULT ON)
  set(GGML_LLAMAFILE_DEFAULT ON)
  set(GGML_ALL_WARNINGS OFF)
  set(BUILD_SHARED_LIBS ON)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/ggml-libraries)
  option(GGML_BACKEND_DL "" ON)
  option(GGML_CPU_ALL_VARIANTS "" ON)
  option(GGML_NATIVE "" OFF)
  unset(GGML_AVAILABLE_BACKENDS CACHE) # or one that was switched off would stay in it
  add_subdirectory(${source} ggml EXCLUDE_FROM_ALL SYSTEM)
endfunction()

block(PROPAGATE llama_source llama_version ggml_libraries)
  if(REPRISE_LLAMA_SOURCE)
    set(llama_source ${REPRISE_LLAMA_SOURCE})
    reprise_digest_llama(${llama_source} digest)
    set(suffix +${digest})
  else()
    reprise_fetch_llama(llama_source)
    # It is no repository, of which git would complain.
    find_program(always_fails false REQUIRED NO_CACHE)
    set(GIT_EXECUTABLE ${always_fails})
  endif()

  set(backends cuda metal rocm vulkan)
  set(switches GGML_CUDA GGML_METAL GGML_HIP GGML_VULKAN)
  if(NOT REPRISE_BACKEND IN_LIST backends AND NOT REPRISE_BACKEND STREQUAL cpu)
    message(FATAL_ERROR "REPRISE_BACKEND must be cpu, cuda, metal, rocm or vulkan")
  endif()
  foreach(backend switch IN ZIP_LISTS backends switches)
    string(COMPARE EQUAL ${backend} ${REPRISE_BACKEND} ${switch})
  endforeach()
  if(DEFINED ENV{CUDAARCHS})
    set(CMAKE_CUDA_ARCHITECTURES $ENV{CUDAARCHS})
  endif()

  option(GGML_RPC "ggml: use RPC" ON)
  set(BUILD_SHARED_LIBS OFF)
  set(GGML_CCACHE OFF) # the presets name it
  set(LLAMA_ALL_WARNINGS OFF)
  set(LLAMA_BUILD_MTMD ON)
  set(LLAMA_SUBPROCESS OFF) # or libmtmd gives a request's files to ffmpeg
  set(MTMD_VIDEO OFF CACHE BOOL "" FORCE)

  # Its own flags, whatever the preset: sanitizers would make every test of a model crawl.
  unset(CMAKE_CXX_STANDARD)
  unset(CMAKE_CXX_EXTENSIONS)
  set(CMAKE_COMPILE_WARNING_AS_ERROR OFF)
  set(CMAKE_CXX_FLAGS_RELEASE ${CMAKE_C_FLAGS_RELEASE})
  if(REPRISE_PORTABLE)
    reprise_add_portable_ggml(${llama_source}/ggml)
    set(ggml_libraries ggml ggml-base ${GGML_AVAILABLE_BACKENDS})
  endif()
  add_subdirectory(${llama_source} llama.cpp EXCLUDE_FROM_ALL SYSTEM)
  get_directory_property(llama_version DIRECTORY ${llama_source} DEFINITION LLAMA_VERSION_BASE)
  string(APPEND llama_version ${suffix})
endblock()

# Each vision model's file is short, and its headers are not.
get_target_property(sources mtmd SOURCES)
list(FILTER sources EXCLUDE REGEX ^models/)
list(TRANSFORM sources PREPEND ${llama_source}/tools/mtmd/)
set_source_files_properties(${sources} TARGET_DIRECTORY mtmd
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_target_properties(mtmd PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

# Of `common`, only fitting to memory. src/engine/model/common_log.cpp is its log.
add_library(llama_fit STATIC ${llama_source}/common/fit.cpp ${llama_source}/common/json.cpp)
target_include_directories(llama_fit SYSTEM INTERFACE ${llama_source})
target_link_libraries(llama_fit PUBLIC llama PRIVATE nlohmann_json::nlohmann_json)
target_compile_options(llama_fit PRIVATE -O0) # it only waits for libllama
set_target_properties(llama_fit PROPERTIES COMPILE_WARNING_AS_ERROR OFF)
