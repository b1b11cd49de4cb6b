#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "base/sampling.h"
#include "engine/model/vocabulary.h"

namespace reprise::server {

// Finds which of a reply's tokens spell each part that the parser has taken from it, so that a
// message's logprobs leave out reasoning and markup. For one thread.
class ReplyTokens {
 public:
  // `vocabulary` must outlive it.
  explicit ReplyTokens(const engine::Vocabulary& vocabulary) : vocabulary_(vocabulary) {}

  void add(const std::vector<Choice>& choices);
  // The tokens of `part`, which follows the part that was taken last. A token that two parts share
  // goes to the first.
  std::vector<Choice> take(std::string_view part);

 private:
  std::size_t find(std::string_view part) const;

  const engine::Vocabulary& vocabulary_;
  std::vector<Choice> choices_;
  std::vector<std::size_t> starts_;  // of each, in `text_`
  std::string text_;
  std::size_t taken_bytes_ = 0;
  std::size_t taken_tokens_ = 0;
};

}  // namespace reprise::server
