function(reprise_pytest name)
  add_test(NAME ${name} COMMAND Python3::Interpreter -m pytest -q ${ARGN}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "REPRISE=${PROJECT_BINARY_DIR}/reprise")
endfunction()

add_executable(rpc_device ../support/rpc_device.cpp)
target_include_directories(rpc_device PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(rpc_device PRIVATE ggml)
set_target_properties(rpc_device PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_executable(s3_put ../support/s3_put.cpp)
target_link_libraries(s3_put PRIVATE reprise_storage)
set_target_properties(s3_put PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# For LD_PRELOAD, where it comes before any sanitizer's runtime.
add_library(file_faults MODULE ../support/file_faults.cpp ../support/file_space.cpp)
target_include_directories(file_faults PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_compile_options(file_faults PRIVATE -fno-sanitize=all)
target_link_options(file_faults PRIVATE -fno-sanitize=all)
target_link_libraries(file_faults PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(file_faults PROPERTIES
  UNITY_BUILD OFF LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

set(trained ${CMAKE_CURRENT_SOURCE_DIR}/operation/test_trained_model.py)
set(page ${CMAKE_CURRENT_SOURCE_DIR}/cache/test_page.py)
# These mostly wait for other servers, so they run beside the rest.
file(GLOB fleet cache/test_bucket.py cache/test_fleet.py cache/test_s3.py cache/test_soak.py)
set(others ${trained} ${page} ${fleet})
list(TRANSFORM others PREPEND --ignore=)
foreach(folder cache operation protocols)
  reprise_pytest(e2e_${folder} ${CMAKE_CURRENT_SOURCE_DIR}/${folder} ${others})
endforeach()
reprise_pytest(fleet ${fleet})
reprise_pytest(trained_model ${trained})
reprise_pytest(page ${page})
set_tests_properties(trained_model PROPERTIES SKIP_REGULAR_EXPRESSION "3 skipped")
set_tests_properties(page PROPERTIES SKIP_REGULAR_EXPRESSION "needs chromium on PATH.* skipped")
