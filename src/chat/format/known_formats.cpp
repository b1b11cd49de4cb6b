#include "chat/format/known_formats.h"

#include <algorithm>
#include <array>
#include <initializer_list>
#include <string>

#include "chat/text.h"

namespace reprise::chat {
namespace {

// * is any text in a header, and ? any word.
Patterns wild(std::initializer_list<const char*> texts) {
  Patterns patterns(texts.begin(), texts.end());
  for (std::string& pattern : patterns) {
    std::ranges::replace(pattern, '*', kAnyText);
    std::ranges::replace(pattern, '?', kAnyWord);
  }
  return patterns;
}

// A header has a channel, a recipient and a content type, in more orders than the template uses.
// A message to anything but a function or the user is for a built-in tool, and counts as reasoning.
void add_harmony(ReplyFormat& format) {
  format.opens = wild({"<|channel|>analysis<|message|>", "<|channel|>analysis*<|message|>",
                       "<|channel|>? to=*<|message|>", "<|channel|>? to=*<|constrain|>*<|message|>",
                       "to=*<|channel|>*<|message|>", "to=*<|channel|>*<|constrain|>*<|message|>"});
  format.close = "<|end|><|start|>assistant";
  format.close_divides = true;
  format.answers = {"<|channel|>final<|message|>", "<|message|>"};
  format.strays = wild({"<|channel|>*", "<|constrain|>*", "<|start|>assistant"});
  format.closers = {"<|end|>"};
  const bool parallel = format.tools && !format.tools->next.empty();
  format.tools = {
      .openers = wild({" to=functions.", "<|channel|>? to=functions."}),
      .bare_leads = wild({" to=", "<|channel|>? to="}),
      .anchored = true,
      .after_name = wild({"<|channel|>? <|constrain|> ?<|message|>", "<|channel|>? ?<|message|>",
                          "<|channel|>?<|message|>", " <|constrain|> ?<|message|>", " ?<|message|>",
                          "<|message|>"}),
      .after_arguments = {""},
      .next = parallel ? format.close + " to=functions." : "",
      .turn_end = "<|call|>"};
}

// It opens and closes empty thoughts in the middle of an answer.
void add_gemma(ReplyFormat& format) {
  format.opens = {"<|channel>thought"};
  format.close = "<channel|>";
  format.opens_anywhere = true;
  format.strays = {"<|channel>"};
}

void add_llama(ReplyFormat& format) {
  if (!format.tools || !format.tools->lead().starts_with('{')) return;
  for (const char* tag : {"", "<|python_tag|>"}) {
    for (const char* type : {"", R"("type": "function", )"}) {
      format.tools->bare_leads.push_back(std::string(tag) + '{' + type + R"("name": ")");
    }
  }
}

void add_granite(ReplyFormat& format) {
  format.answers = {"<response>"};
  format.closers = {"</response>"};
}

void add_apriel(ReplyFormat& format) {
  format.opens = {"Here are my reasoning steps:"};
  format.close = "[BEGIN FINAL RESPONSE]";
  format.closers = {"[END FINAL RESPONSE]"};
}

void add_apertus(ReplyFormat& format) {
  format.opens = {"<|inner_prefix|>"};
  format.close = "<|inner_suffix|>";
}

void add_mistral(ReplyFormat& format) {
  format.opens = {"[THINK]"};
  format.close = "[/THINK]";
}

// The templates of these three offer tools, and leave a call to the message's content.
void add_lfm_calls(ReplyFormat& format) {
  if (format.tools) return;
  format.tools = {.openers = {"<|tool_call_start|>"},
                  .before_name = "[",
                  .after_name = {"("},
                  .after_arguments = {")"},
                  .next = ", ",
                  .after_calls = "]<|tool_call_end|>",
                  .values = Values::kLiteral,
                  .between_arguments = ", ",
                  .after_key = "="};
}

void add_granite_calls(ReplyFormat& format) {
  if (format.tools) return;
  format.tools = {.openers = {"<|tool_call|>"},
                  .before_name = R"([{"name": ")",
                  .after_name = {R"(", "arguments": )"},
                  .after_arguments = {"}"},
                  .next = R"(, {"name": ")",
                  .after_calls = "]"};
}

void add_hermes_calls(ReplyFormat& format) {
  if (format.tools) return;
  format.tools = {.openers = {"<tool_call>"},
                  .before_name = "\n{\"name\": \"",
                  .after_name = {R"(", "arguments": )"},
                  .after_arguments = {"}"},
                  .next = "\n</tool_call>\n<tool_call>\n{\"name\": \"",
                  .after_calls = "\n</tool_call>"};
}

struct Habit {
  std::string_view sign;  // in the template's source
  void (*add)(ReplyFormat&);
};

constexpr std::array kHabits{Habit{"<|channel|>commentary", add_harmony},
                             Habit{"<|channel>thought", add_gemma},
                             Habit{"<|turn>", add_gemma},  // edited templates may print no thought
                             Habit{"<|tool_call>", add_gemma},
                             Habit{"ipython", add_llama},
                             Habit{"<response></response>", add_granite},
                             Habit{"[BEGIN FINAL RESPONSE]", add_apriel},
                             Habit{"<|inner_prefix|>", add_apertus},
                             Habit{"[THINK]", add_mistral},
                             Habit{"List of tools: ", add_lfm_calls},
                             Habit{"<|tool_call|>", add_granite_calls},
                             Habit{"<tool_call>", add_hermes_calls}};

}  // namespace

void add_known_habits(std::string_view source, ReplyFormat& format) {
  for (const Habit& habit : kHabits) {
    if (contains(source, habit.sign)) habit.add(format);
  }
}

}  // namespace reprise::chat
