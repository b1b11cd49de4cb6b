#include "engine/sampling/matcher.h"

#include <reprise_rust.h>

#include <algorithm>
#include <format>
#include <string>
#include <vector>

#include "base/system.h"
#include "engine/model/vocabulary.h"
#include "engine/sampling/gbnf.h"

namespace reprise::engine {

Matcher::Matcher(const Vocabulary& vocabulary, const std::string& gbnf)
    : vocabulary_(vocabulary), matcher_(nullptr, reprise_matcher_free) {
  compile(gbnf_to_lark(gbnf, vocabulary));
}

Matcher::Matcher(const Vocabulary& vocabulary, const Constraint& constraint)
    : vocabulary_(vocabulary),
      spelled_(constraint.spelled),
      matcher_(nullptr, reprise_matcher_free) {
  compile(constraint.lark);
  for (const Token token : constraint.begun) {
    if (!allows(token)) throw Error::invalid("messages", "the prefill does not fit the schema");
    accept(token);
  }
}

void Matcher::compile(const std::string& lark) {
  std::string reason;
  matcher_.reset(reprise_matcher_new(vocabulary_.grammar_compiler(), rust::borrow(lark),
                                     /*by_character=*/!spelled_, rust::sink_to(reason)));
  rust::throw_if_out_of_memory(reason);
  if (!matcher_) throw failure(reason);
}

Error Matcher::failure(const std::string& reason) const {
  if (!spelled_) return Error::invalid("grammar", reason);
  return {Error::Kind::kInvalid, "the reply cannot be held to its tools or schema: " + reason};
}

// The parser keeps every reading of every byte so far.
void Matcher::supervise(const std::function<void()>& choose) {
  constexpr std::ptrdiff_t kMostMib = 512;
  const std::unique_ptr<RepriseWatch, void (*)(RepriseWatch*)> watch(
      reprise_watch_new(matcher_.get()), reprise_watch_free);
  const std::ptrdiff_t before = reprise_allocated_bytes();
  choose();
  grown_bytes_ += reprise_allocated_bytes() - before;
  if (grown_bytes_ > kMostMib << 20U) {
    throw failure(std::format("takes over {} MiB to follow; make it less ambiguous", kMostMib));
  }
  if (grown_bytes_ > 2 * checked_bytes_) {
    checked_bytes_ = grown_bytes_;
    MemoryClaim().grow(2 * grown_bytes_);  // its tables double
  }
}

bool Matcher::allows(Token token) {
  std::string reason;  // a failure lasts, so refused() reports it
  if (vocabulary_.ends_reply(token))
    return reprise_matcher_may_end(matcher_.get(), rust::sink_to(reason));
  return !is_silent(token) && reprise_matcher_allows(matcher_.get(), token, rust::sink_to(reason));
}

Tokens Matcher::refused() {
  constexpr int kBits = 32;
  std::vector<std::uint32_t> mask((vocabulary_.size() + kBits - 1) / kBits);
  std::string reason;
  const bool may_end = reprise_matcher_may_end(matcher_.get(), rust::sink_to(reason));
  if (!reprise_matcher_mask(matcher_.get(), mask.data(), mask.size(), rust::sink_to(reason))) {
    throw failure(reason);
  }
  Tokens tokens;
  for (Token token = 0; token < vocabulary_.size(); ++token) {
    const bool is_set = ((mask[token / kBits] >> (token % kBits)) & 1U) != 0;
    // The mask has the end tokens at a dead end too, and for `!<token>`.
    const bool fits = vocabulary_.ends_reply(token) ? may_end : is_set && !is_silent(token);
    if (!fits) tokens.push_back(token);
  }
  return tokens;
}

void Matcher::accept(Token token) {
  if (vocabulary_.ends_reply(token)) return;
  std::string reason;
  if (!reprise_matcher_accept(matcher_.get(), token, rust::sink_to(reason))) {
    throw failure(reason);
  }
}

bool Matcher::is_silent(Token token) const {
  if (!spelled_) return vocabulary_.piece(token).empty();
  return vocabulary_.is_control(token) && std::ranges::find(*spelled_, token) == spelled_->end();
}

}  // namespace reprise::engine
