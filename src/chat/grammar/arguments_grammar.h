#pragma once

#include <map>
#include <string>
#include <utility>

#include "chat/format/reply_format.h"
#include "chat/grammar/lark.h"
#include "chat/grammar/literal_grammar.h"
#include "chat/grammar/members_grammar.h"
#include "chat/schema/form.h"

namespace reprise::chat {

// Adds rules for the arguments of tool calls in one format to a grammar.
class ArgumentsGrammar {
 public:
  // Both must outlive it.
  ArgumentsGrammar(Lark& lark, const ToolFormat& format);

  // An expression for arguments that are one of `objects`, through the format's after_arguments.
  // The forms must outlive this object.
  std::string arguments(const ValueShape& objects);

 private:
  MemberSyntax argument_syntax();
  std::string loose_terminal(Patterns patterns);
  MemberValue argument_value(const std::string* name, const ValueShape& shape);
  std::string raw(const ValueShape& shape, const std::string& end);
  std::string nested(const ValueShape& shape, const std::string& end);
  std::string nested_forms(const ValueShape& shape, const std::string& end);

  Lark& lark_;
  const ToolFormat& format_;
  LiteralGrammar literals_;
  std::map<std::pair<ValueShape, std::string>, std::string> nested_rules_;  // by shape and end
};

}  // namespace reprise::chat
