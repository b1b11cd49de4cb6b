reprise_layer(chat
  LAYERS base engine storage
  LIBRARIES reprise_rust spdlog::spdlog)
target_link_libraries(reprise_chat PUBLIC nlohmann_json::nlohmann_json)
