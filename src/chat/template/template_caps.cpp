#include "chat/template/template_caps.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "chat/format/derive_format.h"
#include "chat/parse/reply_parser.h"
#include "chat/template/tool_text.h"
#include "chat/text.h"

namespace reprise::chat {
namespace {

ChatTemplate styled_template(const engine::Vocabulary& vocabulary, const std::string& source) {
  ChatTemplate chat_template(source, vocabulary.spelling(vocabulary.bos()),
                             vocabulary.spelling(vocabulary.eos()));
  choose_style(chat_template);
  return chat_template;
}

// Whether parsing the sample call by `calls` gives back the arguments that were rendered.
bool parses_sample(const ReplyFormat& format, const ToolFormat& calls, std::string_view sample) {
  const ToolSchemas tools{{sample::kName, std::make_shared<const Schema>()}};
  const std::string text = fill_wildcards(calls.lead(), "0", "") + sample::kName +
                           std::string(after(sample, sample::kName));
  const Delta reply = ReplyParser(format, Opening::kFresh, CallParser(calls, tools)).finish(text);
  const Json wanted{{sample::kKey, sample::kValue}, {sample::kOtherKey, sample::kOtherValue}};
  return reply.calls.size() == 1 &&
         Json::parse(reply.calls[0].arguments, nullptr, /*allow_exceptions=*/false) == wanted;
}

// Derives the reply format, but drops a format of calls that cannot parse its own sample. The
// server then refuses tools, which is better than garbling their calls.
ReplyFormat find_format(const ChatTemplate& chat_template, const std::string& source) {
  const Samples samples = render_samples(chat_template);
  ReplyFormat format = derive_format(samples, source);
  if (format.tools && contains(samples.call, sample::kName) &&
      !parses_sample(format, *format.tools, samples.call)) {
    format.tools.reset();
  }
  return format;
}

std::string find_turn_end(const ChatTemplate& chat_template) {
  return std::string(after(render_samples(chat_template).answer, sample::kContent));
}

}  // namespace

TemplateCaps::TemplateCaps(const engine::Vocabulary& model_vocabulary, std::string template_source,
                           std::size_t memo_bytes)
    : vocabulary(model_vocabulary),
      source(std::move(template_source)),
      chat_template(styled_template(vocabulary, source)),
      abilities(find_abilities(chat_template)),
      effort_levels(chat_template, source),
      format(find_format(chat_template, source)),
      shows_reasoning(abilities.reasoning || contains(source, format.open()) ||
                      contains(source, format.close)),
      turn_end(find_turn_end(chat_template)),
      markers(vocabulary, source + format.all_markers(/*with_calls=*/true),
              format.tools && format.tools->values == ValueSyntax::kNested),
      memo(vocabulary, memo_bytes) {
  format.is_only_assumed = !shows_reasoning && format.open() == ReplyFormat().open();
}

void TemplateCaps::escape(Conversation& conversation) const {
  markers.escape(conversation);
  if (abilities.ids != CallIds::kUnused) rewrite_ids(conversation.messages, abilities.ids);
  if (!abilities.bare_schemas && !takes_tools(chat_template, conversation.tools)) {
    std::ranges::for_each(conversation.tools, complete_tool);
  }
  if (!format.tools) return;
  if (!abilities.tools) describe_tools(conversation, *format.tools);
  if (abilities.calls) return;
  for (Message& message : conversation.messages) {
    message.content += format_calls(std::exchange(message.calls, {}), *format.tools);
  }
}

Tokens control_tokens(const engine::Vocabulary& vocabulary, const std::string& text) {
  Tokens tokens = vocabulary.tokenize(text, {.parse_special = true});
  std::erase_if(tokens, [&](Token token) { return !vocabulary.is_control(token); });
  return tokens;
}

TokenView without_end(const engine::Vocabulary& vocabulary, TokenView reply) {
  const bool ended = !reply.empty() && vocabulary.ends_reply(reply.back());
  return reply.first(reply.size() - (ended ? 1 : 0));
}

}  // namespace reprise::chat
