# A project of its own, for clang: `make fuzz` builds it and runs its tests. Only the parsers are
# instrumented, so that only their coverage guides the fuzzer. Everything else that they call is
# linked from the ordinary build.
cmake_minimum_required(VERSION 3.25)
project(reprise_fuzz LANGUAGES CXX)
enable_testing()

cmake_path(SET root NORMALIZE ${PROJECT_SOURCE_DIR}/../../..)
set(FUZZ_SECONDS 60 CACHE STRING "How long each target runs")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
add_compile_options(-O1 -gline-tables-only -D_GLIBCXX_ASSERTIONS ${sanitizers})
add_link_options(${sanitizers})

find_package(nlohmann_json REQUIRED)
find_package(spdlog REQUIRED)

# A layer's objects each hold many files, so calling one function links most of the program. The
# instrumented copy of a function comes first, and wins. GCC and clang lay out a JSON object
# differently, so a target must list every file whose handling of JSON it runs.
set(build ${root}/build)
file(GLOB_RECURSE archives ${build}/src/*.a ${build}/llama.cpp/*.a)
list(APPEND archives ${build}/libllama_fit.a ${build}/cargo/release/libreprise_rust.a)
set(program -Wl,--allow-multiple-definition -Wl,--start-group ${archives} -Wl,--end-group dl)
foreach(name crypto curl gomp sqlite3 ssl webp webpdemux xxhash zstd)
  find_library(${name}_library ${name} REQUIRED)
  list(APPEND program ${${name}_library})
endforeach()

# Adds a fuzzer. The arguments after its name are patterns of the files in src/ to instrument. The
# fuzzer keeps new inputs in corpus/NAME, and writes a failing one to the build folder as NAME-*.
function(reprise_fuzzer name)
  list(TRANSFORM ARGN PREPEND ${root}/src/ OUTPUT_VARIABLE patterns)
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  add_executable(${name} entry_point.cpp ../${name}_fuzz.cpp ${sources})
  target_include_directories(${name} PRIVATE ${root}/src ${root}/tests)
  target_link_libraries(${name} PRIVATE ${program} nlohmann_json::nlohmann_json spdlog::spdlog)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/corpus/${name})
  add_test(NAME ${name} COMMAND ${name} corpus/${name} ${root}/tests/fuzz/seeds/${name}
    -max_total_time=${FUZZ_SECONDS} -max_len=2048 -timeout=10 -artifact_prefix=${name}-
    -close_fd_mask=1 -print_funcs=0)
endfunction()

reprise_fuzzer(reply chat/parse/*.cpp chat/format/*.cpp chat/schema/*.cpp
  chat/template/chat_template.cpp chat/template/conversation_renderer.cpp chat/template/jinja.cpp
  chat/template/probes.cpp)
target_compile_definitions(reply PRIVATE TEMPLATES="${root}/tests/chat/templates")
target_include_directories(reply PRIVATE ${root}/rust)
reprise_fuzzer(request
  server/*/*_request.cpp server/http/field.cpp server/http/json_*.cpp
  server/fields/content_parts.cpp server/fields/message_fields.cpp server/fields/tool_fields.cpp
  server/anthropic/client_tools.cpp server/openai/response_item.cpp
  server/openai/responses_tools.cpp server/explain/outline.cpp)
target_sources(request PRIVATE json_mutator.cpp)
set_source_files_properties(${root}src/server/openai/response_item.cpp
  PROPERTIES COMPILE_DEFINITIONS REPRISE_VERSION="0")
set_source_files_properties(json_mutator.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)
reprise_fuzzer(entry storage/entry.cpp)
reprise_fuzzer(slot storage/entry.cpp storage/prefetch.cpp storage/slot_file.cpp)
