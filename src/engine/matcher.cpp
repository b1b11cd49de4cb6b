#include "engine/matcher.h"

#include <reprise_rust.h>

#include <algorithm>
#include <string>
#include <vector>

#include "base/error.h"
#include "engine/vocabulary.h"

namespace reprise::engine {
namespace {

Error unenforceable(const std::string& reason) {
  return {Error::Kind::kInvalid, "the reply cannot be held to its tools or schema: " + reason};
}

}  // namespace

Matcher::Matcher(const Vocabulary& vocabulary, const Constraint& constraint)
    : vocabulary_(vocabulary),
      spelled_(constraint.spelled),
      matcher_(nullptr, reprise_matcher_free) {
  std::string reason;
  matcher_.reset(reprise_matcher_new(vocabulary.grammar_compiler(), rust::borrow(constraint.lark),
                                     rust::sink_to(reason)));
  if (!matcher_) throw unenforceable(reason);
  for (const Token token : constraint.begun) {
    if (!allows(token)) throw Error::invalid("messages", "the prefill does not fit the schema");
    accept(token);
  }
}

bool Matcher::allows(Token token) {
  std::string reason;  // a failure lasts, so refused() reports it
  return !is_silent(token) && reprise_matcher_allows(matcher_.get(), token, rust::sink_to(reason));
}

Tokens Matcher::refused() {
  constexpr int kBits = 32;
  std::vector<std::uint32_t> mask((vocabulary_.size() + kBits - 1) / kBits);
  std::string reason;
  if (!reprise_matcher_mask(matcher_.get(), mask.data(), mask.size(), rust::sink_to(reason))) {
    throw unenforceable(reason);
  }
  Tokens tokens;
  for (Token token = 0; token < vocabulary_.size(); ++token) {
    const bool fits = ((mask[token / kBits] >> (token % kBits)) & 1U) != 0;
    if (!fits || is_silent(token)) tokens.push_back(token);
  }
  return tokens;
}

void Matcher::accept(Token token) {
  if (vocabulary_.ends_reply(token)) return;
  std::string reason;
  if (!reprise_matcher_accept(matcher_.get(), token, rust::sink_to(reason))) {
    throw unenforceable(reason);
  }
}

bool Matcher::is_silent(Token token) const {
  return vocabulary_.is_control(token) && !vocabulary_.ends_reply(token) &&
         std::ranges::find(spelled_, token) == spelled_.end();
}

}  // namespace reprise::engine
