add_library(reprise_simulation STATIC
  agents.cpp baselines.cpp chat.cpp simulated_server.cpp trace.cpp workloads.cpp)
target_include_directories(reprise_simulation PUBLIC ${PROJECT_SOURCE_DIR}/bench)
target_link_libraries(reprise_simulation PUBLIC reprise_cache)

add_executable(simulate main.cpp scaling.cpp)
target_link_libraries(simulate PRIVATE reprise_simulation)
