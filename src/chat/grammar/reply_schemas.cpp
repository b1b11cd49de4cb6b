#include "chat/grammar/reply_schemas.h"

#include "base/error.h"
#include "chat/keyword.h"

namespace reprise::chat {

ReplySchemas reply_schemas(const Conversation& conversation, SchemaCache& cache) {
  ReplySchemas schemas;
  if (may_call(conversation)) {
    for (const Json& tool : callable_tools(conversation)) {
      schemas.tools.emplace(tool.at("name").get<std::string>(),
                            cache.get(conversation.scope, keyword(tool, "parameters"), "tools"));
    }
    // The other tools get a null schema, so that the parser recognises their calls and drops them.
    for (const std::vector<Json>* tools : {&conversation.tools, &conversation.deferred_tools}) {
      for (const Json& tool : *tools) schemas.tools.try_emplace(tool.at("name").get<std::string>());
    }
  }
  if (!conversation.response_schema || conversation.own_grammar) return schemas;
  constexpr const char* kField = "response_format";
  schemas.response = cache.get(conversation.scope, *conversation.response_schema, kField);
  const Schema& response = *schemas.response;
  if (!response.fault().empty()) throw Error::invalid(kField, "bad schema: " + response.fault());
  if ((types_of(response.shape()) & ~kObject) == 0 && !response.allows_object())
    throw Error::invalid(kField, "bad schema: no value satisfies it");
  return schemas;
}

}  // namespace reprise::chat
