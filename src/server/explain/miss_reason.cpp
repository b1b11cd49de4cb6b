#include "server/explain/miss_reason.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "chat/prompt/prompt_builder.h"

namespace reprise::server {
namespace {

using chat::Difference;
using chat::Role;
using Part = Difference::Part;

// Unrelated prompts share a template's opening and a few stock words, and no more than this.
constexpr std::size_t kChanceBytes = 64;
constexpr Position kChanceTokens = 16;

class Comparison {
 public:
  Comparison(const Asked& asked, const scheduler::Source& source, const Ledger& ledger)
      : asked_(asked), ledger_(ledger), at_(source.known), other_way_(source.other_way) {
    // The cache knows more than the ledger after a restart, and of requests that are still running.
    // What it has read ahead must not hide that the template rewrote a conversation.
    const Precedent& precedent = asked.precedent;
    const Served* served = precedent.served.get();
    if (served == nullptr) return;
    const bool is_next_turn = asked.chat && served->grew_into(asked.chat->messages);
    if (precedent.shared < at_ && !(is_next_turn && other_way_.empty())) return;
    earlier_ = served;
    at_ = precedent.shared;
    const bool forks = at_ < std::min(served->end(), length(asked.prompt));
    other_way_ = forks ? TokenView(served->tokens).subspan(at_) : TokenView();
  }

  MissReason diagnosis(const chat::PromptBuilder& prompt_builder) const {
    if (at_ == 0) return {};
    if (other_way_.empty()) {
      const Cause cause = without_fork();
      return {.cause = cause,
              .had_checkpoint =
                  earlier_ != nullptr &&
                  (cause == Cause::kRepeated || (earlier_->is_whole && at_ >= earlier_->end()))};
    }
    const TokenView excerpt = other_way_.first(std::min(length(other_way_), kExcerptTokens));
    MissReason found{.fork = at_, .other_way = {excerpt.begin(), excerpt.end()}};
    if (asked_.chat) {
      found.place = foretold_rewrite();
      if (!found.place) {
        found.place = chat::find_difference(prompt_builder, asked_.chat->conversation(),
                                            asked_.prompt, at_, excerpt);
      }
    }
    found.cause = found.place ? of_chat(*found.place) : of_completion();
    return found.cause == Cause::kNew ? MissReason() : found;
  }

 private:
  Cause without_fork() const {
    const Position size = length(asked_.prompt);
    if (at_ < size) {
      // All that is left of another chat may be the system prompt.
      return earlier_ == nullptr && asked_.chat && !has_reply() ? Cause::kNew : Cause::kAppended;
    }
    if (earlier_ != nullptr && earlier_->prompt_size < size) return Cause::kAppended;
    const bool was_longer =
        asked_.chat ? went_back(kin().get()) : earlier_ != nullptr && earlier_->prompt_size > size;
    return was_longer ? Cause::kHistoryShortened : Cause::kRepeated;
  }

  Cause of_completion() const {
    if (forks_in_reply()) return Cause::kAppended;
    const Position size = length(asked_.prompt);
    const bool is_related = at_ > std::min(kChanceTokens, size / 2) || rejoins(size);
    return is_related ? Cause::kMessageChanged : Cause::kNew;
  }

  // The usual fork of a reasoning model, which the earlier prompt's boundaries foretold.
  std::optional<Difference> foretold_rewrite() const {
    if (earlier_ == nullptr || !earlier_->grew_into(asked_.chat->messages)) return std::nullopt;
    const Position past = at_ - earlier_->rewritten;
    if (earlier_->rewritten == 0 || past < 0 || past > 1) return std::nullopt;
    const std::vector<Role>& roles = asked_.chat->roles;
    const auto added = roles.begin() + std::ssize(earlier_->messages);
    const auto turn =
        std::find(std::make_reverse_iterator(added), roles.rend(), Role::kUser).base();
    const auto next_turn = std::find(added, roles.end(), Role::kUser);
    const auto reply = std::find(turn, next_turn, Role::kAssistant);
    if (next_turn == roles.end() || reply == next_turn) return std::nullopt;
    return Difference{.part = Part::kDroppedReasoning,
                      .message = static_cast<std::size_t>(reply - roles.begin())};
  }

  Cause of_chat(const Difference& place) const {
    if (place.part == Part::kDroppedReasoning) return Cause::kReasoningDropped;
    const std::shared_ptr<const Served> relative = kin();
    if (place.part == Part::kTools || is_in_system(place)) {
      if (!is_related(place, relative.get())) return Cause::kNew;
      return place.part == Part::kTools ? Cause::kToolsChanged : Cause::kSystemChanged;
    }
    if (went_back(relative.get())) return Cause::kHistoryShortened;
    if (place.part == Part::kClosing) return Cause::kRepeated;
    if (left_the_reply(place)) return Cause::kAppended;
    if (lost_messages(place, relative.get())) return Cause::kHistoryShortened;
    if (place.message >= first_reply() || is_related(place, relative.get())) {
      return Cause::kMessageChanged;
    }
    return is_summary() ? Cause::kHistoryShortened : Cause::kNew;
  }

  // Tells a change to a conversation's opening from the opening of another conversation.
  bool is_related(const Difference& place, const Served* relative) const {
    // All lists of tools have the template's words about them in common.
    if (place.part != Part::kTools) {
      if (place.before > std::min(kChanceBytes, place.after)) return true;
      const Boundaries& ends = asked_.boundaries;
      if (rejoins(is_in_system(place) ? ends.system_end : ends.prompt_end)) return true;
    }
    if (earlier_ == nullptr) return has_reply();
    const auto later = std::span(asked_.chat->messages).subspan(place.message);
    if (relative == nullptr) return false;
    // A request for a chat's title quotes its first message among others of its own.
    if (!has_reply() && relative->messages.size() != asked_.chat->messages.size()) return false;
    return std::ranges::find_first_of(later, relative->messages) != later.end();
  }

  // Whether tokens between the fork and `end` come up on the other path too, as after a time stamp.
  bool rejoins(Position end) const {
    const TokenView nearby = other_way_.first(std::min(length(other_way_), 1024));
    return std::ranges::any_of(std::array{12, 64, 256}, [&](Position distance) {
      const Position from = at_ + distance;
      return from + (2 * kChanceTokens) <= end &&
             !std::ranges::search(nearby, slice(asked_.prompt, from, from + kChanceTokens)).empty();
    });
  }

  // Its messages are the start of a longer request's.
  bool went_back(const Served* relative) const {
    const std::vector<Fingerprint>& messages = asked_.chat->messages;
    return relative != nullptr && relative->messages.size() > messages.size() &&
           std::equal(messages.begin(), messages.end(), relative->messages.begin());
  }

  // A message at or after the fork used to stand further down.
  bool lost_messages(const Difference& place, const Served* relative) const {
    if (relative == nullptr) return false;
    const std::vector<Fingerprint>& now = asked_.chat->messages;
    const std::vector<Fingerprint>& was = relative->messages;
    if (!has_reply() && now.front() != was.front()) return false;  // its title's request
    std::unordered_map<Fingerprint, std::size_t> last;
    for (std::size_t i = 0; i < was.size(); ++i) last[was[i]] = i;
    for (std::size_t i = place.message; i < std::min(now.size(), was.size()); ++i) {
      if (now[i] != was[i] && last[now[i]] > i) return true;
    }
    return false;
  }

  // Under a known system prompt, a short history that this server never wrote.
  bool is_summary() const {
    return earlier_ != nullptr && first_turn() > 0 && has_reply() &&
           asked_.chat->messages.size() < earlier_->messages.size();
  }

  // It adds to the earlier request, without the reply or with as much of it as the client got.
  bool left_the_reply(const Difference& place) const {
    if (earlier_ == nullptr || !earlier_->grew_into(asked_.chat->messages)) return false;
    return place.message == earlier_->messages.size() &&
           (asked_.chat->roles[place.message] != Role::kAssistant || !earlier_->is_whole);
  }

  bool forks_in_reply() const { return earlier_ != nullptr && at_ >= earlier_->prompt_size; }

  bool is_in_system(const Difference& place) const {
    return place.part == Part::kOpening || (place.is_in_message() && place.message < first_turn());
  }

  std::size_t first_turn() const {
    const std::vector<Role>& roles = asked_.chat->roles;
    return std::ranges::find_if(roles, [](Role role) { return role != Role::kSystem; }) -
           roles.begin();
  }

  std::size_t first_reply() const {
    return std::ranges::find(asked_.chat->roles, Role::kAssistant) - asked_.chat->roles.begin();
  }

  bool has_reply() const { return first_reply() < asked_.chat->roles.size(); }

  std::shared_ptr<const Served> kin() const {
    return ledger_.find_kin(asked_.scope, asked_.chat->messages);
  }

  const Asked& asked_;
  const Ledger& ledger_;
  const Served* earlier_ = nullptr;  // the path that it is compared with, if the ledger has it
  Position at_;                      // how far it follows that path
  TokenView other_way_;
};

}  // namespace

MissReason find_miss_reason(const Asked& asked, const scheduler::Source& source,
                            const Ledger& ledger, const chat::PromptBuilder& prompt_builder) {
  // The disk's index has no checksums, so the other path may have tokens that do not exist.
  scheduler::Source checked = source;
  const int size = prompt_builder.vocabulary().size();
  std::erase_if(checked.other_way, [&](Token token) { return token >= size; });
  return Comparison(asked, checked, ledger).diagnosis(prompt_builder);
}

}  // namespace reprise::server
