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

// Adds rules for the arguments of tool calls to a Lark grammar, so that the model can generate only
// arguments that fit both the ToolFormat and the tool's schema. It is the counterpart of
// ArgumentParser, which must parse all that these rules allow.
//
// It lives while reply_grammar() builds one grammar, on one thread.
class ArgumentsGrammar {
 public:
  // `lark` and `format` must outlive this.
  ArgumentsGrammar(Lark& lark, const ToolFormat& format);

  // Returns a Lark expression for arguments that fit one of `objects`, including the format's
  // `after_arguments`. The schema that owns the forms must outlive this.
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
