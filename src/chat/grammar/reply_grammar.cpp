#include "chat/grammar/reply_grammar.h"

#include <format>
#include <vector>

#include "base/error.h"
#include "chat/grammar/arguments_grammar.h"
#include "chat/grammar/lark.h"
#include "chat/grammar/schema.h"

namespace reprise::chat {
namespace {

class Builder {
 public:
  Builder(const Conversation& conversation, const ReplyForm& form)
      : conversation_(conversation),
        form_(form),
        format_(form.format),
        may_call_(format_ != nullptr && conversation.tool_choice != ToolChoice::kNone),
        may_answer_(conversation.tool_choice != ToolChoice::kRequired),
        is_free_(may_answer_ && !conversation.response_schema) {}

  std::string build() {
    if (is_free_ && !may_call_) return lark_.finish(lark_.terminal("ANY & ~(" + head() + " ANY)"));
    if (may_call_) calls_ = calls();

    const bool opened = form_.opening == Opening::kOpened || form_.opening == Opening::kReasoning;
    const bool may_open = form_.opening == Opening::kFresh && form_.may_think;
    const std::string open = opened ? "" : "WS? " + exactly(form_.tags.open);
    std::vector<std::string> replies;
    if (opened || may_open) {
      const std::string thought = open + " ANY ";
      replies.push_back(lark_.shortest(thought + exactly(form_.tags.close)) + " " + answer(""));
      // Reasoning may mention an opener, so there it takes more to begin a call.
      if (may_call_ && !format_->anchored) {
        replies.push_back(lark_.shortest(thought + opener() + loosely(lead())) + " " + calls_);
      }
    }
    if (!opened) replies.push_back(answer(may_open ? " & ~(" + open + " ANY)" : ""));
    if (opened && is_free_) replies.emplace_back("ANY");
    return lark_.finish(one_of(replies));
  }

 private:
  // What follows the reasoning. `unless` narrows the text that may come before a call.
  std::string answer(const std::string& unless) {
    if (is_free_) {
      const std::string text = lark_.shortest("(" + head() + ")" + unless);
      return std::format("(ANY | {} {} {})", text, lark_.glue(lead()), calls_);
    }
    std::vector<std::string> answers;
    ToolFormat::Texts openers = may_call_ ? format_->openers : ToolFormat::Texts();
    if (may_answer_) {
      answers.push_back(document());
      // The lexer would take the start of the document for one of these.
      std::erase_if(openers, [](std::string_view text) { return text.starts_with('{'); });
    }
    if (!openers.empty()) {
      answers.push_back(lark_.terminal("WS? " + one_of(openers, exactly) + loosely(lead())) + " " +
                        calls_);
    }
    return one_of(answers);
  }

  std::string document() {
    const Json& schema = *conversation_.response_schema;
    const bool tagged = !form_.tags.answer.empty() && form_.opening != Opening::kContent;
    std::string reason;
    const std::string name = lark_.json(schema, schema, reason);
    if (name.empty()) throw Error::invalid("response_format", "bad schema: " + reason);
    return (tagged ? exactly(form_.tags.answer) : "") + " WS? " + name;
  }

  // From the first call's name to the end of the reply.
  std::string calls() {
    const ToolFormat& format = *format_;
    const std::string after_name =
        format.after_name.front().empty() ? "" : lark_.terminal(one_of(format.after_name, loosely));
    const std::string& only = conversation_.required_tool;
    std::vector<std::string> tools;
    for (const Json& tool : conversation_.tools) {
      const auto name = tool.at("name").get<std::string>();
      if (!only.empty() && name != only) continue;
      tools.push_back(lark_.rule(exactly(name) + " " + after_name + " " +
                                 arguments_grammar(lark_, format, keyword(tool, "parameters"))));
    }
    const std::string call = lark_.rule(one_of(tools) + " " + lark_.glue(format.after_arguments));
    const std::string close = lark_.glue(format.after_calls);
    if (!format.parallel || !conversation_.parallel_calls || !only.empty()) {
      return lark_.rule(call + " " + close + " WS?");
    }
    if (format.between_calls.empty()) {
      const std::string reopen = lark_.terminal("WS? " + opener() + loosely(lead()));
      return lark_.rule(std::format("{0} {1} ({2} {0} {1})* WS?", call, close, reopen));
    }
    const std::string next =
        lark_.glue(std::string(format.between_calls).append(format.before_name));
    return lark_.rule(std::format("{0} ({1} {0})* {2} WS?", call, next, close));
  }

  std::string opener() const { return one_of(format_->openers, exactly); }
  std::string lead() const {
    return std::string(format_->before_calls).append(format_->before_name);
  }

  // Text up to the end of an opener that counts.
  std::string head() const {
    if (!format_->anchored) return "ANY " + opener();
    return std::format("(ANY {})? WS? {}", exactly(form_.tags.close), opener());
  }

  const Conversation& conversation_;
  const ReplyForm& form_;
  const ToolFormat* format_;
  bool may_call_;
  bool may_answer_;
  bool is_free_;  // the answer may be any text
  Lark lark_{conversation_.scope};
  std::string calls_;
};

}  // namespace

std::string reply_grammar(const Conversation& conversation, const ReplyForm& form) {
  if (conversation.own_grammar || (form.format == nullptr && !conversation.response_schema))
    return "";
  return Builder(conversation, form).build();
}

}  // namespace reprise::chat
