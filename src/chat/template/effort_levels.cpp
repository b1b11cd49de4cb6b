#include "chat/template/effort_levels.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <functional>

#include "chat/template/conversation_renderer.h"
#include "chat/text.h"

namespace reprise::chat {
namespace {

constexpr std::array<std::string_view, 6> kLevels{"minimal", "low",   "medium",
                                                  "high",    "xhigh", "max"};
constexpr int kMedium = 2;                         // an index into kLevels
constexpr std::string_view kNoLevel = "zqeffort";  // a word that no template knows

}  // namespace

EffortLevels::EffortLevels(const ChatTemplate& chat_template, std::string_view source) {
  for (const char* name : {"thinking_effort", "reasoning_strength"}) {
    if (!contains(source, variable_) && contains(source, name)) variable_ = name;
  }
  const auto render = [&](std::string_view effort) {
    const Conversation conversation{
        .messages = {{.content = "?"}},
        .template_arguments = {{"enable_thinking", true}, {variable_, effort}}};
    return ConversationRenderer(chat_template, conversation).try_render({});
  };
  const std::string unknown = render(kNoLevel);
  takes_any_ = !unknown.empty();
  // A template that copies any word into the prompt tells nothing by its output. Its model is
  // assumed to know low, medium and high, and the levels that the source names. Any other template
  // knows the levels that render differently from an unknown word.
  const bool prints = contains(unknown, kNoLevel);
  for (int rank = std::ssize(kLevels) - 1; rank >= 0; --rank) {
    const std::string level(kLevels.at(rank));
    const bool is_named =
        contains(source, "'" + level + "'") || contains(source, '"' + level + '"');
    if (prints ? is_named || std::abs(rank - kMedium) <= 1 : render(level) != unknown) {
      levels_.push_back(rank);
    }
  }
  // If all the levels found are on one side of medium, then medium is the template's default, which
  // rendered just as the unknown word did.
  if (takes_any_ && !levels_.empty() && (levels_.back() > kMedium || levels_.front() < kMedium)) {
    levels_.push_back(kMedium);
    std::ranges::sort(levels_, std::greater());
  }
}

void EffortLevels::translate(Json& arguments) const {
  const auto given = arguments.find("reasoning_effort");
  if (given == arguments.end() || !given->is_string()) return;
  std::string effort = given->get<std::string>();
  arguments.erase(given);
  const auto rank = std::ranges::find(kLevels, effort) - kLevels.begin();
  if (rank < std::ssize(kLevels) && !levels_.empty()) {
    effort = kLevels.at(
        std::ranges::min(levels_, {}, [&](int level) { return std::abs(level - rank); }));
  } else if (!takes_any_) {
    return;
  }
  arguments.emplace(variable_, effort);
}

}  // namespace reprise::chat
