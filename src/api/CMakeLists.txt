find_package(httplib REQUIRED)

reprise_layer(api
  LAYERS base chat schedule
  LIBRARIES httplib::httplib spdlog::spdlog)
target_compile_definitions(reprise_api PRIVATE
  CPPHTTPLIB_LISTEN_BACKLOG=1024 # the default of 5 drops a burst of connections
  REPRISE_VERSION="${PROJECT_VERSION}")

include(${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
reprise_embed(${PROJECT_SOURCE_DIR}/web page_files.inc)
set_source_files_properties(page.cpp PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
