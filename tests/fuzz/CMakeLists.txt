# `make test` runs each fuzz target once on its seed inputs, so that the targets keep compiling and
# passing as the code changes. The project in libfuzzer/ does the actual fuzzing.
add_library(fuzz_replay OBJECT replay.cpp)
target_include_directories(fuzz_replay PUBLIC ${PROJECT_SOURCE_DIR}/tests)

function(reprise_replay name layer)
  add_executable(${name}_fuzz ${name}_fuzz.cpp)
  target_link_libraries(${name}_fuzz PRIVATE fuzz_replay reprise_${layer})
  add_test(NAME ${name}_seeds COMMAND ${name}_fuzz ${CMAKE_CURRENT_SOURCE_DIR}/seeds/${name})
endfunction()

reprise_replay(reply chat)
target_compile_definitions(reply_fuzz PRIVATE TEMPLATES="${PROJECT_SOURCE_DIR}/tests/chat/templates")
reprise_replay(request server)
reprise_replay(entry storage)
reprise_replay(slot storage)

# Compiled here only for the warnings and the linter.
add_library(fuzz_hooks OBJECT libfuzzer/entry_point.cpp libfuzzer/json_mutator.cpp)
target_link_libraries(fuzz_hooks PRIVATE fuzz_replay reprise_chat)
