#include "engine/sampling/thinking_budget.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "engine/model/vocabulary.h"

namespace reprise::engine {
namespace {

constexpr std::size_t kLongestTag = 64;
constexpr int kMostOverrun = 3;  // tokens past the limit, to finish a UTF-8 character

std::string without_space(std::string text) {
  std::erase_if(text, [](char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; });
  return text;
}

bool ends_inside_character(const std::string& text) {
  for (int back = 1; back <= std::min<std::ptrdiff_t>(3, std::ssize(text)); ++back) {
    const int size = std::countl_one(static_cast<unsigned char>(text[text.size() - back]));
    if (size != 1) return size > back;
  }
  return false;
}

}  // namespace

ThinkingBudget::ThinkingBudget(const Vocabulary& vocabulary, ThinkingLimit limit)
    : vocabulary_(vocabulary),
      limit_(std::move(limit)),
      state_(limit_.open.empty() ? ReasoningState::kThinking : ReasoningState::kBefore) {
  limit_.open = without_space(limit_.open);
  limit_.close = without_space(limit_.close);
}

std::optional<Token> ThinkingBudget::forced_token() const {
  if (state_ != ReasoningState::kThinking || limit_.tokens > 0 || limit_.closing.empty()) return {};
  if (limit_.tokens > -kMostOverrun && ends_inside_character(recent_)) return {};
  return limit_.closing.front();
}

void ThinkingBudget::accept(Token token) {
  if (state_ == ReasoningState::kAfter) return;
  if (const std::optional<Token> wanted = forced_token()) {
    limit_.closing.erase(limit_.closing.begin());
    if (token != wanted) state_ = ReasoningState::kAfter;
    return;
  }
  recent_ += without_space(vocabulary_.piece(token));
  if (state_ == ReasoningState::kBefore) {
    if (recent_.starts_with(limit_.open)) {
      state_ = ReasoningState::kThinking;
    } else if (!limit_.open.starts_with(recent_)) {
      state_ = ReasoningState::kAfter;
    }
    return;
  }
  --limit_.tokens;
  if (recent_.find(limit_.close) != std::string::npos) state_ = ReasoningState::kAfter;
  recent_.erase(0, recent_.size() - std::min(recent_.size(), kLongestTag));
}

}  // namespace reprise::engine
