find_package(httplib REQUIRED)

reprise_layer(api
  SOURCES
    anthropic.cpp anthropic_request.cpp block_writer.cpp chat_relay.cpp errors.cpp exchange.cpp
    field.cpp json_text.cpp llama_completion.cpp llama_routes.cpp message_fields.cpp openai_chat.cpp
    openai_chat_request.cpp openai_completion.cpp openai_envelope.cpp relay.cpp reply_json.cpp
    request_fields.cpp responses.cpp responses_item.cpp responses_request.cpp sampling_fields.cpp
    server.cpp slots.cpp token_fields.cpp
  LAYERS base chat schedule
  LIBRARIES httplib::httplib spdlog::spdlog)
target_compile_definitions(reprise_api PRIVATE
  CPPHTTPLIB_LISTEN_BACKLOG=1024 # the default of 5 drops a burst of connections
  REPRISE_VERSION="${PROJECT_VERSION}")
