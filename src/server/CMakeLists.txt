reprise_layer(server
  LAYERS base chat scheduler storage
  LIBRARIES fmt::fmt httplib::httplib spdlog::spdlog)
target_compile_definitions(reprise_server PRIVATE
  CPPHTTPLIB_LISTEN_BACKLOG=1024 # the default of 5 drops a burst of connections
  REPRISE_VERSION="${PROJECT_VERSION}")

include(${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
include(${PROJECT_SOURCE_DIR}/cmake/marked.cmake)
reprise_fetch_marked(marked)
reprise_embed(${PROJECT_SOURCE_DIR}/web page_files.inc ${marked}/marked.js)
set_source_files_properties(http/page.cpp PROPERTIES
  INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR} COMPILE_OPTIONS -Wno-overlength-strings)
