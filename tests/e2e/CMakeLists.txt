add_test(NAME e2e COMMAND Python3::Interpreter -m pytest -q WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(e2e PROPERTIES ENVIRONMENT "REPRISE=${PROJECT_BINARY_DIR}/reprise")
