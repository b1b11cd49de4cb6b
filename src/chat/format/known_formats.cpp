#include "chat/format/known_formats.h"

#include <algorithm>
#include <array>
#include <initializer_list>
#include <string>

#include "chat/text.h"

namespace reprise::chat {
namespace {

// Makes patterns from texts in which `*` stands for kAnyText and `?` for kAnyWord.
Patterns with_wildcards(std::initializer_list<const char*> texts) {
  Patterns patterns(texts.begin(), texts.end());
  for (std::string& pattern : patterns) {
    std::ranges::replace(pattern, '*', kAnyText);
    std::ranges::replace(pattern, '?', kAnyWord);
  }
  return patterns;
}

// OpenAI's gpt-oss. A reply is several messages, each with a header that has a channel, a recipient
// and a content type. The model puts those in more orders than the template does. A message to any
// recipient but a function or the user is for a built-in tool, and counts as reasoning.
void add_harmony(ReplyFormat& format) {
  format.opens =
      with_wildcards({"<|channel|>analysis<|message|>", "<|channel|>analysis*<|message|>",
                      "<|channel|>? to=*<|message|>", "<|channel|>? to=*<|constrain|>*<|message|>",
                      "to=*<|channel|>*<|message|>", "to=*<|channel|>*<|constrain|>*<|message|>"});
  format.close = "<|end|><|start|>assistant";
  format.close_divides = true;
  format.answers = {"<|channel|>final<|message|>", "<|message|>"};
  format.strays = with_wildcards({"<|channel|>*", "<|constrain|>*", "<|start|>assistant"});
  format.closers = {"<|end|>"};
  const bool parallel = format.tools && !format.tools->next.empty();
  format.tools = {
      .openers = with_wildcards({" to=functions.", "<|channel|>? to=functions."}),
      .bare_leads = with_wildcards({" to=", "<|channel|>? to="}),
      .anchored = true,
      .after_name = with_wildcards({"<|channel|>? <|constrain|> ?<|message|>",
                                    "<|channel|>? ?<|message|>", "<|channel|>?<|message|>",
                                    " <|constrain|> ?<|message|>", " ?<|message|>", "<|message|>"}),
      .after_arguments = {""},
      .next = parallel ? format.close + " to=functions." : "",
      .turn_end = "<|call|>"};
}

// Gemma also opens and closes empty blocks of reasoning in the middle of an answer.
void add_gemma(ReplyFormat& format) {
  format.opens = {"<|channel>thought"};
  format.close = "<channel|>";
  format.opens_anywhere = true;
  format.strays = {"<|channel>"};
}

// Llama's calls are plain JSON. The model may put `<|python_tag|>` before a call, and may add a
// "type" member.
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

// This function and the next two are for templates that list tools but do not render calls, which
// they expect to find in the message's content. A format that was derived is left as it is.
void add_lfm_calls(ReplyFormat& format) {
  if (format.tools) return;
  format.tools = {.openers = {"<|tool_call_start|>"},
                  .before_name = "[",
                  .after_name = {"("},
                  .after_arguments = {")"},
                  .next = ", ",
                  .after_calls = "]<|tool_call_end|>",
                  .values = ValueSyntax::kLiteral,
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

struct KnownFormat {
  std::string_view source_text;  // the entry applies if the template's source contains this
  void (*add)(ReplyFormat&);
};

// All entries that match are applied, in this order. Gemma has three because an edited template may
// never render reasoning.
constexpr std::array kKnownFormats{KnownFormat{"<|channel|>commentary", add_harmony},
                                   KnownFormat{"<|channel>thought", add_gemma},
                                   KnownFormat{"<|turn>", add_gemma},
                                   KnownFormat{"<|tool_call>", add_gemma},
                                   KnownFormat{"ipython", add_llama},
                                   KnownFormat{"<response></response>", add_granite},
                                   KnownFormat{"[BEGIN FINAL RESPONSE]", add_apriel},
                                   KnownFormat{"<|inner_prefix|>", add_apertus},
                                   KnownFormat{"[THINK]", add_mistral},
                                   KnownFormat{"List of tools: ", add_lfm_calls},
                                   KnownFormat{"<|tool_call|>", add_granite_calls},
                                   KnownFormat{"<tool_call>", add_hermes_calls}};

}  // namespace

void add_known_formats(std::string_view source, ReplyFormat& format) {
  for (const KnownFormat& known : kKnownFormats) {
    if (contains(source, known.source_text)) known.add(format);
  }
}

}  // namespace reprise::chat
