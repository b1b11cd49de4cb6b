#include "engine/sampling/matcher.h"

#include <reprise_rust.h>

#include <algorithm>
#include <bit>
#include <bitset>
#include <format>
#include <string>
#include <vector>

#include "base/os/memory_claim.h"
#include "base/os/system.h"
#include "engine/model/vocabulary.h"
#include "engine/sampling/gbnf.h"

namespace reprise::engine {
namespace {

constexpr int kMaskBits = 32;

}  // namespace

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
  std::bitset<256> seen;
  for (Token token = 0; token < vocabulary_.size() && !seen.all(); ++token) {
    const std::string& piece = vocabulary_.piece(token);
    if (piece.size() != 1 || seen[static_cast<unsigned char>(piece[0])]) continue;
    seen.set(static_cast<unsigned char>(piece[0]));
    single_byte_tokens_.push_back(token);
  }
}

Error Matcher::failure(const std::string& reason) const {
  if (!spelled_) return Error::invalid("grammar", reason);
  return {Error::Kind::kInvalid, "the reply cannot be held to its tools or schema: " + reason};
}

// llguidance keeps every possible parse of the text so far, so an ambiguous grammar grows without
// bound.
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
    MemoryClaim().grow(2 * grown_bytes_);  // llguidance's tables grow by doubling
  }
}

bool Matcher::allows(Token token) {
  std::string reason;  // a failed matcher stays failed, so refused() will report it
  if (vocabulary_.ends_reply(token))
    return reprise_matcher_may_end(matcher_.get(), rust::sink_to(reason));
  return !is_silent(token) && reprise_matcher_allows(matcher_.get(), token, rust::sink_to(reason));
}

Tokens Matcher::refused() {
  std::vector<std::uint32_t> mask((vocabulary_.size() + kMaskBits - 1) / kMaskBits);
  std::string reason;
  const bool may_end = reprise_matcher_may_end(matcher_.get(), rust::sink_to(reason));
  if (!reprise_matcher_mask(matcher_.get(), mask.data(), mask.size(), rust::sink_to(reason))) {
    throw failure(reason);
  }
  Tokens tokens;
  for (Token token = 0; token < vocabulary_.size(); ++token) {
    const bool is_set = ((mask[token / kMaskBits] >> (token % kMaskBits)) & 1U) != 0;
    // The mask cannot be trusted for end tokens: it also allows them at a dead end, and for
    // `!<token>`.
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

// Whether the reply may end, or may go on with more than one byte. Computing a mask is slow in just
// those cases, and trying single bytes finds most of them in two tries.
bool Matcher::leaves_a_choice(RepriseMatcher* matcher) const {
  std::string reason;
  int ways = reprise_matcher_may_end(matcher, rust::sink_to(reason)) ? 2 : 0;
  for (auto token = single_byte_tokens_.begin(); ways < 2 && token != single_byte_tokens_.end();
       ++token) {
    ways += reprise_matcher_allows(matcher, *token, rust::sink_to(reason)) ? 1 : 0;
  }
  return ways >= 2;
}

// Returns the longest allowed token such that every other allowed token is either its prefix or its
// extension. That token's text must come next.
std::optional<Token> Matcher::longest_forced(RepriseMatcher* matcher) const {
  std::vector<std::uint32_t> mask((vocabulary_.size() + kMaskBits - 1) / kMaskBits);
  std::string reason;
  if (!reprise_matcher_mask(matcher, mask.data(), mask.size(), rust::sink_to(reason))) return {};
  Tokens allowed;
  for (Token first = 0; std::uint32_t word : mask) {
    for (; word != 0; word &= word - 1) {
      const Token token = first + std::countr_zero(word);
      if (vocabulary_.contains(token) && !is_silent(token)) allowed.push_back(token);
    }
    first += kMaskBits;
  }
  const auto text = [this](Token token) -> const std::string& { return vocabulary_.piece(token); };
  std::ranges::sort(allowed, {}, text);
  // In sorted order, a token that is a prefix of the last one is a prefix of all between them.
  std::optional<Token> longest;
  for (const Token token : allowed) {
    if (!text(allowed.back()).starts_with(text(token))) break;
    longest = token;
  }
  return longest;
}

// This advances a copy of the matcher. Each call earns a little CPU time, and once the calls have
// used more than they earned, they return nothing until the credit is back.
Tokens Matcher::forced(Position most) {
  constexpr double kSecondsEachCall = 0.0002;
  forcing_credit_ = std::min(forcing_credit_ + kSecondsEachCall, kMostForcingSeconds);
  if (forcing_credit_ <= 0) return {};
  const double before = thread_seconds();
  Tokens tokens;
  if (!leaves_a_choice(matcher_.get())) {
    const MatcherHandle copy(reprise_matcher_clone(matcher_.get()), reprise_matcher_free);
    const std::unique_ptr<RepriseWatch, void (*)(RepriseWatch*)> watch(
        reprise_watch_new(copy.get()), reprise_watch_free);
    std::string reason;
    while (const std::optional<Token> token = longest_forced(copy.get())) {
      if (vocabulary_.ends_reply(*token)) break;
      tokens.push_back(*token);
      if (length(tokens) >= most || thread_seconds() - before > forcing_credit_ ||
          !reprise_matcher_accept(copy.get(), *token, rust::sink_to(reason)) ||
          leaves_a_choice(copy.get())) {
        break;
      }
    }
  }
  // Each token that was found earns time too, because it may save a decode step.
  forcing_credit_ += (kSecondsEachCall * length(tokens)) - (thread_seconds() - before);
  return tokens;
}

bool Matcher::is_silent(Token token) const {
  if (!spelled_) return vocabulary_.piece(token).empty();
  return vocabulary_.is_control(token) && std::ranges::find(*spelled_, token) == spelled_->end();
}

}  // namespace reprise::engine
