#pragma once

#include <map>
#include <string>
#include <string_view>

#include "chat/conversation.h"
#include "chat/grammar/reply_schemas.h"
#include "chat/parse/reply_parser.h"

namespace reprise::chat {

// Checks a finished reply against all that its request asked, since a grammar enforces only a part
// of a schema, and does not hold a call that lacks its opener or stands in reasoning. Any thread
// may call it.
class ReplyCheck {
 public:
  // `parser` must keep reasoning apart. `begun` is the content that the prompt already has.
  ReplyCheck(ReplyParser parser, ReplySchemas schemas,
             std::map<std::string, InputGrammar> input_grammars, std::string begun);

  // Throws kFailed, which clients retry, if a call or the content is invalid. Of a reply that the
  // model did not end itself, only whole calls are checked: the client is told that it was cut.
  void operator()(std::string_view reply, bool is_whole) const;

 private:
  std::string call_violation(const CallDelta& call) const;

  ReplyParser parser_;
  ReplySchemas schemas_;
  std::map<std::string, InputGrammar> input_grammars_;
  std::string begun_;
};

}  // namespace reprise::chat
