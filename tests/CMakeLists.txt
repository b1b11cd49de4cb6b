find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
find_package(Python3 REQUIRED COMPONENTS Interpreter)

set(models ${PROJECT_BINARY_DIR}/models)
file(MAKE_DIRECTORY ${models})
set(tools ${PROJECT_SOURCE_DIR}/tools)
# Has a script in tools/ write models/KIND.gguf for each kind that follows.
function(reprise_generate script)
  foreach(kind IN LISTS ARGN)
    add_custom_command(
      OUTPUT ${models}/${kind}.gguf
      COMMAND Python3::Interpreter ${tools}/${script} ${kind} ${models}/${kind}.gguf
      DEPENDS ${tools}/${script} ${tools}/gguf_writer.py ${tools}/tiny_model.py
        ${tools}/tiny_layouts.py)
    list(APPEND model_files ${models}/${kind}.gguf)
  endforeach()
  return(PROPAGATE model_files)
endfunction()
reprise_generate(tiny_model.py hybrid window recurrent attention mtp echo)
reprise_generate(tiny_layouts.py qwen4exp glm5-next deepseek32 dots3note deepseek4 minimax-m3 lfm2
  gemma4 cogvlm)
reprise_generate(tiny_drafts.py dflash dflash2 assistant step35 qwen4exp-mtp deepseek32-mtp
  deepseek4-mtp)
reprise_generate(tiny_projector.py qwen gemma)
add_custom_target(tiny_models DEPENDS ${model_files})

# `make test` runs every ctest test that lacks the label "slow", and `make test-slow` runs the rest.
# These GoogleTest filters pick each program's cases, or groups of cases, that take longest.
set(slow_chat Grammar.TakesAnAgentsTools*:Schemas.HoldEveryFamilys*:Schemas.OfTheMostTools*)
set(slow_device Device.DraftsCostProseNothing*)
set(slow_engine Gbnf.AnAmbiguousOne*:Sampler.HasTimeForALargeVocabulary*)
set(slow_scheduler OnDisk.EveryFailed*:Layouts/Exactness.*)
# The sanitizers' presets turn this off. They choose cases with $GTEST_FILTER, which a filter on the
# command line would override.
option(REPRISE_SPLIT_SLOW_CASES "Run a test program's slow cases as a ctest test of their own" ON)

function(reprise_run_cases name program)
  add_test(NAME ${name} COMMAND ${program} ${ARGN} WORKING_DIRECTORY ${PROJECT_BINARY_DIR})
  # The expression catches a filter that matches nothing because its cases were renamed.
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "RC_PARAMS=seed=1" FAIL_REGULAR_EXPRESSION "Running 0 tests")
endfunction()

# One test program for a folder of src/. It runs in the build folder and finds models/ there.
function(reprise_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "SUBJECT" "SOURCES;LIBRARIES")
  if(NOT arg_SUBJECT)
    set(arg_SUBJECT reprise_${name})
  endif()
  file(GLOB tests CONFIGURE_DEPENDS *_test.cpp)
  add_executable(${name}_test ${tests} ${arg_SOURCES})
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name}_test PRIVATE ${arg_SUBJECT} GTest::gtest_main ${arg_LIBRARIES})
  add_dependencies(${name}_test tiny_models)
  if(REPRISE_SPLIT_SLOW_CASES AND DEFINED slow_${name})
    reprise_run_cases(${name} ${name}_test --gtest_filter=-${slow_${name}})
    reprise_run_cases(${name}_slow ${name}_test --gtest_filter=${slow_${name}})
    set_tests_properties(${name}_slow PROPERTIES LABELS slow)
  else()
    reprise_run_cases(${name} ${name}_test)
  endif()
endfunction()

foreach(layer base kernels engine cache storage scheduler device chat server cli e2e)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${layer}/CMakeLists.txt)
    add_subdirectory(${layer})
  endif()
endforeach()
