set(faults ../support/file_faults.cpp ../support/file_space.cpp)
reprise_test(scheduler
  SOURCES ${faults}
  LIBRARIES llama_faults ${CMAKE_DL_LIBS})
set_source_files_properties(${faults} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_target_properties(scheduler_test PROPERTIES ENABLE_EXPORTS ON)
