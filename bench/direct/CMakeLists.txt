add_executable(fill fill.cpp)
target_link_libraries(fill PRIVATE reprise_cli)
set_target_properties(fill PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
