find_package(CURL 7.85 REQUIRED)
find_package(OpenSSL 3 REQUIRED)

reprise_layer(cli
  LAYERS base engine cache storage scheduler chat server
  LIBRARIES CURL::libcurl fmt::fmt nlohmann_json::nlohmann_json OpenSSL::Crypto spdlog::spdlog)
target_compile_definitions(reprise_cli PUBLIC REPRISE_VERSION="${PROJECT_VERSION}")

add_executable(reprise main.cpp)
target_link_libraries(reprise PRIVATE reprise_cli)
set_target_properties(reprise PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
include(${PROJECT_SOURCE_DIR}/cmake/install.cmake)
