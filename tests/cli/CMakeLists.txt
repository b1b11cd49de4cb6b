reprise_test(cli SOURCES command_line_test.cpp hub_catalog_test.cpp LIBRARIES GTest::gmock)
