find_package(nlohmann_json REQUIRED)

reprise_layer(chat
  SOURCES
    adapt.cpp arguments_grammar.cpp call_reader.cpp chat_template.cpp dialect.cpp forks.cpp
    jinja.cpp lark.cpp literal.cpp markers.cpp meaning.cpp prefill.cpp prompt_tokens.cpp
    prompter.cpp raw_value.cpp reasoning.cpp replay.cpp reply_grammar.cpp reply_note.cpp
    reply_parser.cpp reply_rules.cpp schema.cpp tool_format.cpp
    formats/gemma.cpp formats/glm.cpp formats/harmony.cpp formats/hermes.cpp formats/lfm.cpp
    formats/llama.cpp formats/nemotron.cpp formats/qwen.cpp
  LAYERS base engine store
  LIBRARIES reprise_rust)
target_link_libraries(reprise_chat PUBLIC nlohmann_json::nlohmann_json)
