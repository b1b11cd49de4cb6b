// The routes that count a chat's prompt tokens without running it, in all three chat protocols.
#include <nlohmann/json.hpp>

#include <utility>

#include "chat/prompt/prompt_builder.h"
#include "server/fields/conversations.h"
#include "server/openai/stored_responses.h"
#include "server/routes.h"

namespace reprise::server {

Json count_tokens(const RequestContext& call) {
  const bool is_anthropic = call.path.starts_with("/v1/messages");
  const bool is_chat = call.path.ends_with("/completions/input_tokens");
  const RequestContext whole = is_anthropic || is_chat ? call : with_stored_items(call);
  const Field body = whole.body();
  ParsedChat chat = is_anthropic ? parse_anthropic(body)
                    : is_chat    ? parse_openai_chat(body)
                                 : parse_responses(body);
  chat.conversation.scope = call.scope;
  const chat::Prompt prompt = call.service.prompt_builder().prompt(std::move(chat.conversation));
  Json out{{"input_tokens", prompt.tokens.size()}};
  if (!is_anthropic) out["object"] = "response.input_tokens";
  return out;
}

}  // namespace reprise::server
