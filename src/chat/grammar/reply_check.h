#pragma once

#include <map>
#include <string>
#include <string_view>

#include "chat/conversation.h"
#include "chat/grammar/reply_schemas.h"
#include "chat/parse/reply_parser.h"

namespace reprise::chat {

// Checks a finished reply against the request's schemas and the grammars of its custom tools. The
// sampler's grammar is not enough: it enforces only a part of a schema, and does not constrain a
// call that lacks its opener or is inside reasoning.
//
// It is stored as Constraint::check. It is immutable, so any thread may call it.
class ReplyCheck {
 public:
  // `parser` must have parsed nothing yet, and keep reasoning apart. `begun` is the start of the
  // content, if the prompt ends with that.
  ReplyCheck(ReplyParser parser, ReplySchemas schemas,
             std::map<std::string, InputGrammar> input_grammars, std::string begun);

  // Throws a kFailed Error, which clients retry, if a call or the content is invalid. `is_whole`
  // says that the model ended the reply itself. Otherwise only complete calls are checked, since
  // the client is told that the reply was cut off.
  void operator()(std::string_view reply, bool is_whole) const;

 private:
  std::string call_violation(const CallDelta& call) const;

  ReplyParser parser_;
  ReplySchemas schemas_;
  std::map<std::string, InputGrammar> input_grammars_;
  std::string begun_;
};

}  // namespace reprise::chat
