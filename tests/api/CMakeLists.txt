reprise_test(api SOURCES relay_test.cpp request_test.cpp)
