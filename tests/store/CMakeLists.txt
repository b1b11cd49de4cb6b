reprise_test(store
  SOURCES buffer_pool_test.cpp entry_test.cpp folder_test.cpp identity_test.cpp notebook_test.cpp
  LIBRARIES reprise_cache)
