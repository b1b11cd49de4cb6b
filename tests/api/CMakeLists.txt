reprise_test(api SOURCES conversations_test.cpp relay_test.cpp request_test.cpp)
