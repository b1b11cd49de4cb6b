#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "base/sampling.h"
#include "engine/model/vocabulary.h"

namespace reprise::server {

// Maps the parts that the reply parser returns back to the tokens that spelled them. The Responses
// API needs this to give a message logprobs that leave out reasoning and markup. The reply's writer
// owns it, and uses it on one thread.
class ReplyTokens {
 public:
  // `vocabulary` must outlive it.
  explicit ReplyTokens(const engine::Vocabulary& vocabulary) : vocabulary_(vocabulary) {}

  // Appends newly generated tokens.
  void add(const std::vector<Choice>& choices);
  // Returns the tokens that spell `part`, which must come after the part that was taken last. A
  // token that spans two parts goes to the first.
  std::vector<Choice> take(std::string_view part);

 private:
  std::size_t find(std::string_view part) const;

  const engine::Vocabulary& vocabulary_;
  std::vector<Choice> choices_;
  std::vector<std::size_t> starts_;  // the offset of each choice in `text_`
  std::string text_;
  std::size_t taken_bytes_ = 0;
  std::size_t taken_tokens_ = 0;
};

}  // namespace reprise::server
