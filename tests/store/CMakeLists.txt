reprise_test(store SOURCES buffer_pool_test.cpp)
