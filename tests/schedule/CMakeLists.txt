reprise_test(schedule
  SOURCES batching_test.cpp exactness_test.cpp reply_text_test.cpp scheduler_test.cpp
  LIBRARIES llama_faults)
