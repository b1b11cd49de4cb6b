reprise_test(schedule
  SOURCES batching_test.cpp disk_test.cpp exactness_test.cpp reply_text_test.cpp scheduler_test.cpp
          ../support/file_faults.cpp
  LIBRARIES llama_faults ${CMAKE_DL_LIBS})
set_target_properties(schedule_test PROPERTIES ENABLE_EXPORTS ON)
