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

# faulty_disk.py loads this with LD_PRELOAD. It then comes before any sanitizer's runtime, so it
# must not be instrumented.
add_library(file_faults MODULE ../support/file_faults.cpp ../support/file_space.cpp)
target_include_directories(file_faults PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_compile_options(file_faults PRIVATE -fno-sanitize=all)
target_link_options(file_faults PRIVATE -fno-sanitize=all)
target_link_libraries(file_faults PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(file_faults PROPERTIES
  UNITY_BUILD OFF LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# Every test file runs in exactly one ctest test. A file that no list here names runs in its
# folder's slow test. `make test` runs only the quick lists, and must stay under five minutes on two
# slow cores.
set(quick_cache answers cache disk hang_up slots)
set(quick_operation draft files flags router startup)
set(quick_protocols anthropic api choices openai reasoning responses structured)

set(trained ${CMAKE_CURRENT_SOURCE_DIR}/operation/test_trained_model.py)
set(page ${CMAKE_CURRENT_SOURCE_DIR}/cache/test_page.py)
# The files that need SeaweedFS share one process, because that store takes 15 s to start. Like the
# soak, they mostly wait for other servers.
set(fleet bucket erase fleet s3 soak)
list(TRANSFORM fleet REPLACE ".+" "${CMAKE_CURRENT_SOURCE_DIR}/cache/test_\\0.py")

foreach(folder cache operation protocols)
  set(path ${CMAKE_CURRENT_SOURCE_DIR}/${folder})
  list(TRANSFORM quick_${folder} REPLACE ".+" "${path}/test_\\0.py" OUTPUT_VARIABLE quick)
  set(elsewhere ${quick} ${trained} ${page} ${fleet})
  list(TRANSFORM elsewhere PREPEND --ignore=)
  reprise_pytest(e2e_${folder} ${quick})
  reprise_pytest(e2e_${folder}_slow ${path} ${elsewhere})
  set_tests_properties(e2e_${folder}_slow PROPERTIES LABELS slow)
endforeach()
reprise_pytest(fleet ${fleet})
reprise_pytest(trained_model ${trained})
reprise_pytest(page ${page})
set_tests_properties(fleet trained_model page PROPERTIES LABELS slow)
# ctest starts the costliest test first. This one takes longest, and must not be left running alone.
set_tests_properties(e2e_operation_slow PROPERTIES COST 1000)
set_tests_properties(trained_model PROPERTIES SKIP_REGULAR_EXPRESSION "3 skipped")
set_tests_properties(page PROPERTIES SKIP_REGULAR_EXPRESSION "needs chromium on PATH.* skipped")
