find_package(nlohmann_json REQUIRED)

reprise_layer(chat
  SOURCES
    adapt.cpp chat_template.cpp forks.cpp jinja.cpp markers.cpp prompter.cpp reasoning.cpp
    reply_parser.cpp
  LAYERS base engine
  LIBRARIES reprise_rust)
target_link_libraries(reprise_chat PUBLIC nlohmann_json::nlohmann_json)
