add_executable(limit main.cpp)
target_link_libraries(limit PRIVATE reprise_cli)
set_target_properties(limit PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
