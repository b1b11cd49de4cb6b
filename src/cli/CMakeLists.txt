find_package(CURL 7.85 REQUIRED)
find_package(fmt 10 REQUIRED)
find_package(nlohmann_json REQUIRED)

reprise_layer(cli
  LAYERS base engine cache store schedule chat api
  LIBRARIES CURL::libcurl fmt::fmt nlohmann_json::nlohmann_json spdlog::spdlog)
target_compile_definitions(reprise_cli PUBLIC REPRISE_VERSION="${PROJECT_VERSION}")

add_executable(reprise main.cpp)
target_link_libraries(reprise PRIVATE reprise_cli)
set_target_properties(reprise PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
include(${PROJECT_SOURCE_DIR}/cmake/install.cmake)

# What the program serves when no model is named and the hub does not answer.
find_package(Python3 COMPONENTS Interpreter)
if(Python3_FOUND)
  set(generator ${PROJECT_SOURCE_DIR}/tools/tiny_model.py)
  set(tiny ${PROJECT_BINARY_DIR}/tiny-hybrid.gguf)
  add_custom_command(OUTPUT ${tiny} COMMAND Python3::Interpreter ${generator} hybrid ${tiny}
    DEPENDS ${generator})
  add_custom_target(tiny_hybrid DEPENDS ${tiny})
  add_dependencies(reprise tiny_hybrid)
endif()
