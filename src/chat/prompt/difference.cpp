#include "chat/prompt/difference.h"

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"
#include "chat/conversation.h"
#include "chat/format/reply_format.h"
#include "chat/prompt/prompt_builder.h"
#include "chat/text.h"

namespace reprise::chat {
namespace {

using Part = Difference::Part;

// No real text has DEL, and no template trims it.
constexpr const char* kMark = "\x7F";
// Bytes in which two texts do not agree by chance.
constexpr std::size_t kTelling = 6;

std::size_t shared_bytes(std::string_view a, std::string_view b) {
  return std::ranges::mismatch(a, b).in1 - a.begin();
}

// Tokens do not spell their text exactly: a tokenizer adds a BOS and spaces, and a reply keeps the
// model's own spelling. So this looks for what follows `position` near where it should be.
std::size_t offset_of(const engine::Vocabulary& vocabulary, std::string_view text, TokenView prompt,
                      Position position) {
  const std::string rest = vocabulary.spell(prompt.subspan(position));
  const std::size_t before = vocabulary.spell(prompt.first(position)).size();
  const std::size_t guess = before * text.size() / std::max<std::size_t>(before + rest.size(), 1);
  for (std::size_t size = 64; size >= kTelling; size /= 2) {
    const std::string_view start = std::string_view(rest).substr(0, size);
    const std::size_t below = text.rfind(start, guess);
    const std::size_t above = text.find(start, guess);
    if (below != text.npos && guess - below <= above - guess) return below;
    if (above != text.npos) return above;
  }
  return guess;
}

// In the order in which templates render them.
std::vector<Difference> fields_of(const Conversation& conversation) {
  std::vector<Difference> fields;
  for (std::size_t i = 0; i < conversation.messages.size(); ++i) {
    const Message& message = conversation.messages[i];
    if (!message.reasoning.empty()) fields.push_back({.part = Part::kReasoning, .message = i});
    fields.push_back({.part = Part::kContent, .message = i});
    for (std::size_t call = 0; call < message.calls.size(); ++call) {
      fields.push_back({.part = Part::kCall, .message = i, .call = call});
    }
  }
  return fields;
}

std::string& text_of(Conversation& conversation, const Difference& field) {
  Message& message = conversation.messages[field.message];
  if (field.part == Part::kCall) return message.calls[field.call].name;
  return field.part == Part::kReasoning ? message.reasoning : message.content;
}

Json marked_tool() {
  return {{"name", kMark}, {"description", kMark}, {"parameters", Json::object()}};
}

// Empty if the template refuses it.
std::string text_or_none(const PromptBuilder& prompt_builder, Conversation conversation) {
  try {
    return prompt_builder.text(std::move(conversation));
  } catch (const Error&) {
    return "";
  }
}

class Finder {
 public:
  Finder(const PromptBuilder& prompt_builder, const Conversation& conversation, TokenView prompt,
         Position fork, TokenView other_way)
      : prompt_builder_(prompt_builder), conversation_(conversation), text_(render(conversation)) {
    const std::size_t offset = offset_of(prompt_builder.vocabulary(), text_, prompt, fork);
    earlier_ = text_.substr(0, offset) + prompt_builder.vocabulary().spell(other_way);
    const std::size_t shared = shared_bytes(text_, earlier_);
    at_ = shared < earlier_.size() ? shared : offset;  // or it is one text, cut in two ways
  }

  Difference find() const {
    const std::string toggled = with_tools_toggled();
    if (shared_bytes(toggled, earlier_) >= at_ + kTelling && !text_.starts_with(earlier_)) {
      return {.part = Part::kTools};
    }
    const auto [begun, start] = fields_begun();
    std::optional<Difference> found = begun > 0 ? in_field(begun - 1, start) : std::nullopt;
    if (!found) found = in_tools(shared_bytes(toggled, text_));
    if (!found) found = between_fields(begun);
    if (lacks_reasoning(*found)) {
      return {.part = Part::kDroppedReasoning, .message = found->message, .can_keep = true};
    }
    if (!found->is_in_message() || !earlier_had_more_reasoning()) return *found;
    // A reply that has nothing left is followed at once by the next message's header.
    const bool is_past =
        found->part == Part::kRole && found->message > 0 && !is_reply(found->message);
    const std::size_t message = found->message - (is_past ? 1 : 0);
    if (!is_reply(message)) return *found;
    return {.part = Part::kDroppedReasoning,
            .message = message,
            .can_keep = lacks_reasoning({.part = Part::kContent, .message = message})};
  }

 private:
  enum class Block : std::uint8_t { kNone, kEmpty, kFilled };

  std::string render(Conversation conversation) const {
    return text_or_none(prompt_builder_, std::move(conversation));
  }

  std::string with_tools_toggled() const {
    Conversation other = conversation_;
    other.tools.clear();
    if (conversation_.tools.empty()) other.tools.push_back(marked_tool());
    return render(std::move(other));
  }

  // How many fields start at or before the fork, and where the last of them does. Marking all
  // later fields too keeps the starts in order where a template leaves a field out.
  std::pair<std::size_t, std::size_t> fields_begun() const {
    std::size_t low = 0;
    std::size_t start = 0;
    for (std::size_t high = fields_.size(); low < high;) {
      const std::size_t middle = (low + high) / 2;
      Conversation other = conversation_;
      for (std::size_t i = middle; i < fields_.size(); ++i) text_of(other, fields_[i]) = kMark;
      if (const std::size_t shared = shared_bytes(render(std::move(other)), text_); shared <= at_) {
        low = middle + 1;
        start = shared;
      } else {
        high = middle;
      }
    }
    return {low, start};
  }

  std::optional<Difference> in_field(std::size_t index, std::size_t start) const {
    Difference field = fields_[index];
    Conversation other = conversation_;
    if (field.part == Part::kCall) {
      std::vector<ToolCall>& calls = other.messages[field.message].calls;
      calls.insert(calls.begin() + static_cast<std::ptrdiff_t>(field.call) + 1, {.name = kMark});
    } else {
      std::string& text = text_of(other, field);
      text = std::string(trim_end(text)) + kMark;
    }
    // A text that was longer, or ended in other white space, also differs in this field.
    const std::size_t end = shared_bytes(render(std::move(other)), text_);
    if (end < at_ && !trim(std::string_view(text_).substr(end, at_ - end)).empty()) return {};
    field.before = at_ - start;
    field.after = std::max(end, at_) - at_;
    const std::size_t last = std::min(field.after / 2, 4 * kTelling);
    if (last >= kTelling) field.ending = text_.substr(end - last, last);
    return field;
  }

  std::optional<Difference> in_tools(std::size_t start) const {
    if (conversation_.tools.empty() || at_ < start) return std::nullopt;
    Conversation other = conversation_;
    other.tools.push_back(marked_tool());
    const std::size_t end = shared_bytes(render(std::move(other)), text_);
    if (at_ > end) return std::nullopt;
    return Difference{.part = Part::kTools, .before = at_ - start, .after = end - at_};
  }

  Difference between_fields(std::size_t begun) const {
    if (begun == 0) return {.part = Part::kOpening};
    if (begun == fields_.size()) return {.part = Part::kClosing};
    Difference next = fields_[begun];
    if (next.message != fields_[begun - 1].message) next.part = Part::kRole;
    return next;
  }

  // Whether the earlier prompt goes on from the fork to where this message's reasoning would be,
  // were it the last one.
  bool lacks_reasoning(const Difference& found) const {
    if (!found.is_in_message() || found.part == Part::kReasoning) return false;
    if (!is_reply(found.message)) return false;
    Conversation other = conversation_;
    other.messages.resize(found.message + 1);
    other.messages.back().reasoning = kMark;
    other.generation_header = false;
    const std::string text = render(std::move(other));
    const std::size_t shared = shared_bytes(text, earlier_);
    return shared >= at_ && std::string_view(text).substr(shared).starts_with(kMark);
  }

  // For templates that render no reasoning even then, or an empty block. The fork may lie just
  // before the opening tag, just after it, or inside it.
  bool earlier_had_more_reasoning() const {
    const std::string& open = prompt_builder_.format().open();
    const std::string& close = prompt_builder_.format().close;
    const std::size_t end = trim_end(std::string_view(text_).substr(0, at_)).size();
    const std::size_t from =
        std::min(at_, earlier_.find(open, end - std::min(end, open.size())));
    const auto block_in = [&](std::string_view text) {
      text = trim_start(text.substr(from));
      if (!text.starts_with(open)) return Block::kNone;
      return trim_start(text.substr(open.size())).starts_with(close) ? Block::kEmpty
                                                                               : Block::kFilled;
    };
    return block_in(earlier_) > block_in(text_);
  }

  bool is_reply(std::size_t message) const {
    return conversation_.messages[message].role == Role::kAssistant;
  }

  const PromptBuilder& prompt_builder_;
  const Conversation& conversation_;
  std::vector<Difference> fields_ = fields_of(conversation_);
  std::string text_;
  std::string earlier_;  // the earlier prompt's text, to a little past the fork
  std::size_t at_ = 0;   // the first byte in which they differ
};

}  // namespace

Difference find_difference(const PromptBuilder& prompt_builder, const Conversation& conversation,
                           TokenView prompt, Position fork, TokenView other_way) {
  return Finder(prompt_builder, conversation, prompt, fork, other_way).find();
}

Position start_of_message(const PromptBuilder& prompt_builder, Conversation conversation,
                          TokenView prompt, std::size_t message) {
  const std::string text = text_or_none(prompt_builder, conversation);
  conversation.messages[message].content = kMark;
  std::size_t rest =
      text.size() - shared_bytes(text, text_or_none(prompt_builder, std::move(conversation)));
  Position start = length(prompt);
  while (start > 0 && rest > 0) {
    rest -= std::min(rest, prompt_builder.vocabulary().piece(prompt[--start]).size());
  }
  return start;
}

}  // namespace reprise::chat
