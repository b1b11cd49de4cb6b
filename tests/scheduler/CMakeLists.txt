reprise_test(scheduler
  SOURCES ../support/file_faults.cpp
  LIBRARIES llama_faults ${CMAKE_DL_LIBS})
set_source_files_properties(../support/file_faults.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_target_properties(scheduler_test PROPERTIES ENABLE_EXPORTS ON)
