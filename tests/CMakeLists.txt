find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
find_package(Python3 REQUIRED COMPONENTS Interpreter)

set(models ${PROJECT_BINARY_DIR}/models)
file(MAKE_DIRECTORY ${models})
foreach(kind hybrid window recurrent attention mtp echo)
  add_custom_command(
    OUTPUT ${models}/${kind}.gguf
    COMMAND Python3::Interpreter ${PROJECT_SOURCE_DIR}/tools/tiny_model.py ${kind} ${models}/${kind}.gguf
    DEPENDS ${PROJECT_SOURCE_DIR}/tools/tiny_model.py)
  list(APPEND model_files ${models}/${kind}.gguf)
endforeach()
foreach(kind qwen gemma)
  add_custom_command(
    OUTPUT ${models}/${kind}.gguf
    COMMAND Python3::Interpreter ${PROJECT_SOURCE_DIR}/tools/tiny_projector.py ${kind} ${models}/${kind}.gguf
    DEPENDS ${PROJECT_SOURCE_DIR}/tools/tiny_projector.py ${PROJECT_SOURCE_DIR}/tools/tiny_model.py)
  list(APPEND model_files ${models}/${kind}.gguf)
endforeach()
add_custom_target(tiny_models DEPENDS ${model_files})

# One test program for a folder of src/. It runs in the build folder and finds models/ there.
function(reprise_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  file(GLOB tests CONFIGURE_DEPENDS *_test.cpp)
  add_executable(${name}_test ${tests} ${arg_SOURCES})
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name}_test PRIVATE reprise_${name} GTest::gtest_main ${arg_LIBRARIES})
  add_dependencies(${name}_test tiny_models)
  add_test(NAME ${name} COMMAND ${name}_test WORKING_DIRECTORY ${PROJECT_BINARY_DIR})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1;MKL_NUM_THREADS=1")
endfunction()

foreach(layer base engine cache store schedule chat api cli e2e)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${layer}/CMakeLists.txt)
    add_subdirectory(${layer})
  endif()
endforeach()
