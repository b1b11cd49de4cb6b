reprise_test(cli LIBRARIES GTest::gmock nlohmann_json::nlohmann_json)
set_source_files_properties(flags_test.cpp PROPERTIES
  COMPILE_DEFINITIONS REPRISE_FLAGS_PAGE="${PROJECT_SOURCE_DIR}/docs/flags.md")
