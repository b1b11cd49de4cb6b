#include "chat/grammar/reply_grammar.h"

#include <format>
#include <vector>

#include "chat/grammar/arguments_grammar.h"
#include "chat/grammar/lark.h"
#include "chat/grammar/literal_grammar.h"
#include "chat/text.h"

namespace reprise::chat {
namespace {

// Builds one grammar. Its private functions return Lark expressions, in which `A & ~B` matches the
// texts that match A but not B.
class ReplyGrammarBuilder {
 public:
  ReplyGrammarBuilder(const Conversation& conversation, const ReplySchemas& schemas,
                      const ReplyFormat& format, const ReplyStart& start)
      : conversation_(conversation),
        schemas_(schemas),
        format_(format),
        start_(start),
        calls_(format.tools && !callable_tools(conversation).empty() ? &*format.tools : nullptr),
        may_call_(calls_ != nullptr && conversation.tool_choice != ToolChoice::kNone),
        may_answer_(conversation.tool_choice != ToolChoice::kRequired),
        is_free_(may_answer_ && !conversation.response_schema) {}

  std::string build() {
    if (is_free_ && calls_ == nullptr) return "";
    if (calls_ != nullptr) list_tools();
    if (is_free_ && !may_call_) return lark_.finish(without_calls());

    // Reasoning is not constrained, since a call there may be one that the model is only trying
    // out.
    const bool opened = start_.opening == Opening::kOpened || start_.opening == Opening::kReasoning;
    const bool may_open = start_.opening == Opening::kFresh && start_.may_think;
    const std::string open = "WS? " + loosely(format_.open());
    const std::string unless_open = " & ~(" + open + " ANY)";
    // If the answer is free text, the model may open further blocks of reasoning until the answer
    // begins. `rest` is those blocks and the answer, and is empty in all other cases.
    const std::string rest =
        is_free_ && start_.opening != Opening::kContent
            ? lark_.shortest(open + " ANY " + loosely(format_.close)) + "* " + answer(unless_open)
            : "";
    std::vector<std::string> replies;
    if (opened || may_open) {
      const std::string thought = opened ? "ANY " : "(" + open + " ANY | WS)? ";
      replies.push_back(lark_.shortest(thought + loosely(format_.close)) + " " +
                        (rest.empty() ? answer("") : rest));
    }
    if (!opened) replies.push_back(rest.empty() ? answer(may_open ? unless_open : "") : rest);
    // An unconstrained reply may also end without closing its reasoning.
    if (opened && is_free_) replies.emplace_back("ANY");
    return lark_.finish(one_of(replies));
  }

 private:
  // The expressions for the three parts of one tool's call.
  struct ToolRules {
    std::string name;
    std::string after_name;  // empty if the arguments' first tag ends the name
    std::string arguments;
  };

  // Fills `tools_`. If calls are forbidden only the names are needed, for without_calls().
  void list_tools() {
    const std::string& only = conversation_.required_tool;
    const std::string separator = calls_->values == ValueSyntax::kJson ? exactly("\n") : "";
    ArgumentsGrammar grammar(lark_, *calls_);
    for (const Json& tool : callable_tools(conversation_)) {
      const auto name = tool.at("name").get<std::string>();
      if (!only.empty() && name != only) continue;
      Patterns after_name = calls_->after_name;
      for (std::string& pattern : after_name) pattern = with_name(trim_end(pattern), name);
      tools_.push_back(
          {exactly(name), after_name.front().empty() ? separator : any_of(after_name)});
      if (!may_call_) continue;
      tools_.back().arguments = lark_.rule(grammar.arguments(schemas_.tools.at(name)->arguments()));
    }
  }

  // For `tool_choice: none`: any text in which no call starts.
  std::string without_calls() {
    std::vector<std::string> heads;
    if (!calls_->openers.empty()) heads.push_back(text_through(calls_->openers));
    std::vector<std::string> names;
    names.reserve(tools_.size());
    for (const ToolRules& tool : tools_) names.push_back(whole_name(tool));
    if (!calls_->bare_leads.empty() && !names.empty()) {
      heads.push_back(text_through(calls_->bare_leads) + " " + one_of(names));
    }
    return lark_.terminal("ANY & ~(" + one_of(heads) + " ANY)");
  }

  // All that follows the reasoning. `unless` is "" or an `& ~(...)` clause, which excludes some of
  // the texts that may come before a call.
  std::string answer(const std::string& unless) {
    if (is_free_) return "(ANY | " + text_and_call(unless) + " " + later_calls() + ")";
    std::vector<std::string> answers;
    if (may_answer_) answers.push_back(document());
    if (!may_call_) return one_of(answers);

    Patterns leads = calls_->openers.empty() ? calls_->bare_leads : calls_->openers;
    for (std::string& lead : leads) lead += calls_->before_name;
    // The lexer would take the start of a JSON document for a lead that starts with a brace.
    if (may_answer_) std::erase_if(leads, [](const auto& lead) { return lead.starts_with('{'); });
    if (leads.empty()) return one_of(answers);
    const std::string no_content =
        calls_->follows_answer
            ? "(" + loosely(format_.answers.front() + format_.closers.front()) + " WS?)? "
            : "";
    answers.push_back(lark_.terminal("WS? " + no_content + any_of(leads)) + " " + call() + " " +
                      later_calls());
    return one_of(answers);
  }

  // Content that fits the response schema, with the format's optional tags around it.
  std::string document() {
    const std::string name =
        LiteralGrammar(lark_, Notation::kJson).value(schemas_.response->shape());
    const bool tagged = !format_.answers.empty() && start_.opening != Opening::kContent;
    const std::string tag =
        tagged ? lark_.pattern_terminal(" " + format_.answers.front() + " ") + "? " : "";
    return tag + "WS? " + name + (format_.closers.empty() ? "" : " " + lark_.terminal(closers()));
  }

  // Free text followed by a first call. An opener commits the model to a call. A bare lead may be
  // prose, so it commits the model only once a tool's name has followed it.
  std::string text_and_call(const std::string& unless) {
    if (!calls_->openers.empty()) {
      return lark_.shortest("(" + text_through(calls_->openers) + ")" + unless) + " " +
             lark_.pattern_terminal(calls_->before_name) + " " + call();
    }
    std::vector<std::string> calls;
    for (const ToolRules& tool : tools_) {
      const std::string text = text_through(calls_->bare_leads) + " " + whole_name(tool);
      calls.push_back(lark_.shortest("(" + text + ")" + unless) + " " + tool.arguments);
    }
    return one_of(calls);
  }

  // One call of any of the tools, from its name to the end of its arguments.
  std::string call() {
    std::vector<std::string> calls;
    for (const ToolRules& tool : tools_) {
      const std::string after_name = tool.after_name.empty() ? "" : lark_.terminal(tool.after_name);
      calls.push_back(tool.name + " " + after_name + " " + tool.arguments);
    }
    return lark_.rule(one_of(calls));
  }

  // All that follows the first call: further calls if they are allowed, and the closing markup.
  std::string later_calls() {
    std::string end = lark_.terminal(loosely(" " + calls_->after_calls) + closers() + " WS?");
    if (calls_->next.empty() || !conversation_.parallel_calls ||
        !conversation_.required_tool.empty()) {
      return end;
    }
    return "(" + lark_.pattern_terminal(" " + calls_->next) + " " + call() + ")* " + end;
  }

  // Each of the format's closing tags in turn, all optional.
  std::string closers() const {
    std::string all;
    for (const std::string& closer : format_.closers) all += " (" + loosely(" " + closer) + ")?";
    return all;
  }

  static std::string whole_name(const ToolRules& tool) { return tool.name + " " + tool.after_name; }

  // Any text up to the end of one of `leads`. If such a lead counts only at the start of a message,
  // only reasoning and white space may come before it.
  std::string text_through(const Patterns& leads) const {
    const bool anchored = calls_->anchored || leads.front().starts_with('{');
    return (anchored ? "(ANY " + loosely(format_.close) + ")? WS? " : "ANY ") + any_of(leads);
  }

  const Conversation& conversation_;
  const ReplySchemas& schemas_;
  const ReplyFormat& format_;
  const ReplyStart& start_;
  const ToolFormat* calls_;  // null if there is no callable tool, or no format for calls
  bool may_call_;
  bool may_answer_;  // the reply need not be a call
  bool is_free_;     // the answer may be any text
  Lark lark_{conversation_.scope};
  std::vector<ToolRules> tools_;
};

}  // namespace

std::string reply_grammar(const Conversation& conversation, const ReplySchemas& schemas,
                          const ReplyFormat& format, const ReplyStart& start) {
  return ReplyGrammarBuilder(conversation, schemas, format, start).build();
}

}  // namespace reprise::chat
