// A chat request, from its text to a conversation. The first line is its route.
#include <nlohmann/json.hpp>

#include <memory>
#include <string>
#include <string_view>

#include "base/error.h"
#include "fuzz/target.h"
#include "server/explain/outline.h"
#include "server/fields/conversations.h"
#include "server/http/json_text.h"

namespace reprise::fuzz {
namespace {

using server::Json;

server::ParsedChat translate(std::string_view route, const server::Field& body) {
  if (route.ends_with("messages")) return server::parse_anthropic(body);
  if (route.ends_with("responses")) return server::parse_responses(body);
  return server::parse_openai_chat(body);
}

// What the layers below take for granted.
void check(const server::ParsedChat& chat) {
  const chat::Conversation& conversation = chat.conversation;
  require(chat.origins.size() == conversation.messages.size(), "each message has an origin");
  for (const chat::Message& message : conversation.messages) {
    for (const chat::ToolCall& call : message.calls) {
      require(call.arguments.is_object(), "arguments are an object");
    }
  }
  for (const Json& tool : conversation.tools) {
    require(tool.at("name").is_string() && tool.at("description").is_string() &&
                tool.at("parameters").is_object(),
            "a tool has a name, a description and parameters");
  }
  require(conversation.template_arguments.is_object(), "template arguments are an object");
  require(!conversation.response_schema || conversation.response_schema->is_object(),
          "a schema is an object");
}

}  // namespace

bool run(std::string_view input) {
  const auto [route, text] = split_line(input);
  try {
    const auto body = std::make_shared<const Json>(server::parse_json(text, "body"));
    require(*body == Json::parse(text), "the builder gives what the library's own gives");
    const server::ParsedChat chat = translate(route, server::Field(*body));
    check(chat);
    require(server::outline_of(chat, body).conversation().messages.size() == chat.origins.size(),
            "a second reading gives the same messages");
    return true;
  } catch (const Error& error) {
    require(error.kind() == Error::Kind::kInvalid && !error.field().empty(),
            "a refusal is a 400 that names its field");
    return false;
  }
}

}  // namespace reprise::fuzz
