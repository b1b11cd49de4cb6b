find_package(httplib REQUIRED)

reprise_layer(api
  SOURCES
    errors.cpp exchange.cpp field.cpp json_text.cpp llama_completion.cpp llama_routes.cpp
    openai_chat.cpp openai_completion.cpp openai_envelope.cpp openai_messages.cpp relay.cpp
    reply_json.cpp request_fields.cpp sampling_fields.cpp server.cpp token_fields.cpp
    slots.cpp
  LAYERS base chat schedule
  LIBRARIES httplib::httplib spdlog::spdlog)
target_compile_definitions(reprise_api PRIVATE
  CPPHTTPLIB_LISTEN_BACKLOG=1024 # the default of 5 drops a burst of connections
  REPRISE_VERSION="${PROJECT_VERSION}")
