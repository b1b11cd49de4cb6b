reprise_test(cli LIBRARIES GTest::gmock)
