find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
find_package(Python3 REQUIRED COMPONENTS Interpreter)

set(models ${PROJECT_BINARY_DIR}/models)
file(MAKE_DIRECTORY ${models})
set(tools ${PROJECT_SOURCE_DIR}/tools)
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
  add_test(NAME ${name} COMMAND ${name}_test WORKING_DIRECTORY ${PROJECT_BINARY_DIR})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1")
endfunction()

foreach(layer base kernels engine cache storage scheduler device chat server cli e2e)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${layer}/CMakeLists.txt)
    add_subdirectory(${layer})
  endif()
endforeach()
