#include "server/explain/miss_reason.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <iterator>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "chat/prompt/prompt_builder.h"
#include "chat/text.h"

namespace reprise::server {
namespace {

using chat::Difference;
using chat::Role;
using Part = Difference::Part;

// Unrelated prompts share a template's opening and a few stock words, and no more than this.
constexpr std::size_t kChanceBytes = 64;
constexpr Position kChanceTokens = 16;
constexpr Position kNearbyTokens = 1024;  // of the other path, from the fork on

// Without the bytes that are not UTF-8, and the U+FFFD that a client is sent in their place.
std::string valid_characters(const std::string& text) {
  constexpr std::string_view kReplacement = "\xEF\xBF\xBD";
  auto valid = Json::parse(to_text(text)).get<std::string>();
  for (std::size_t at = 0; (at = valid.find(kReplacement, at)) != std::string::npos;) {
    valid.erase(at, kReplacement.size());
  }
  return valid;
}

class Comparison {
 public:
  Comparison(const Asked& asked, const scheduler::Source& source,
             const chat::PromptBuilder& prompt_builder)
      : asked_(asked),
        precedent_(*source.precedent),
        prompt_builder_(prompt_builder),
        at_(source.known),
        other_way_(source.other_way) {
    // The cache knows more than the precedent after a restart, and of requests that are still
    // running. What it has read ahead must not hide that the template rewrote a conversation.
    const Precedent& precedent = precedent_;
    const Served* served = precedent.served.get();
    if (served == nullptr) return;
    const bool is_next_turn = asked.chat && served->grew_into(asked.chat->messages);
    if (precedent.shared < at_ && !(is_next_turn && other_way_.empty())) return;
    earlier_ = served;
    at_ = precedent.shared;
    const bool forks = at_ < std::min(served->end(), length(asked.prompt));
    other_way_ = forks ? TokenView(precedent.other_way) : TokenView();
  }

  MissReason diagnosis() const {
    if (at_ == 0) return {.cause = unrelated()};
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
      if (!found.place) found.place = place_of(excerpt);
    }
    found.cause = found.place ? of_chat(*found.place) : of_completion();
    if (found.cause == Cause::kNew || found.cause == Cause::kUnknown) return {.cause = found.cause};
    found.had = had_before(found);
    return found;
  }

 private:
  Difference place_of(TokenView excerpt) const {
    return chat::find_difference(prompt_builder_, asked_.chat->conversation(), asked_.prompt, at_,
                                 excerpt);
  }

  // A chat that has replies began earlier, whether here or elsewhere.
  Cause unrelated() const { return asked_.chat && has_reply() ? Cause::kUnknown : Cause::kNew; }

  Cause without_fork() const {
    const Position size = length(asked_.prompt);
    if (at_ < size) {
      return earlier_ != nullptr || !asked_.chat || knows_last_request() ? Cause::kAppended
                                                                         : unrelated();
    }
    if (earlier_ != nullptr && earlier_->prompt_size < size) return Cause::kAppended;
    const bool was_longer =
        asked_.chat ? went_back(kin().get()) : earlier_ != nullptr && earlier_->prompt_size > size;
    return was_longer ? Cause::kHistoryShortened : Cause::kRepeated;
  }

  // Whether the cache's path goes as far as the latest reply. All that is left of a chat may be its
  // first turns, or the system prompt.
  bool knows_last_request() const {
    if (!has_reply()) return false;
    const Difference place = place_of({});
    if (!place.is_in_message()) return place.part == Part::kClosing;
    const auto later = std::span(asked_.chat->roles).subspan(place.message + 1);
    return std::ranges::count(later, Role::kAssistant) == 0;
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
    if (place.part == Part::kTools || is_in_system(place)) return of_opening(place, relative.get());
    if (went_back(relative.get())) return Cause::kHistoryShortened;
    if (place.part == Part::kClosing) return Cause::kRepeated;
    if (left_the_reply(place)) return Cause::kAppended;
    if (is_respelled(place)) return forks_in_reply() ? Cause::kAppended : Cause::kDiverged;
    if (lost_messages(place, relative.get())) return Cause::kHistoryShortened;
    if (is_unchanged(place)) return Cause::kDiverged;
    if (place.message < first_reply()) return of_first_turn(place, relative.get());
    // A summary in place of later turns looks like an edit that drops them, unless the text is
    // alike.
    const bool is_as_long =
        earlier_ != nullptr && earlier_->messages.size() <= asked_.chat->messages.size();
    return is_as_long || is_alike(place) || shares_from(place.message, relative.get())
               ? Cause::kMessageChanged
               : Cause::kDiverged;
  }

  // Tells a change to the system prompt or the tools from the opening of another conversation.
  Cause of_opening(const Difference& place, const Served* relative) const {
    const bool is_same_chat = shares_from(place.message, relative);
    if (place.part == Part::kTools) {  // all lists have the template's words about them in common
      if (is_same_chat) return Cause::kToolsChanged;
    } else if (is_same_chat || place.before > place.after ||
               rejoins(asked_.boundaries.system_end)) {
      return Cause::kSystemChanged;
    } else if (place.before > kChanceBytes) {
      return Cause::kDiverged;
    }
    return earlier_ == nullptr && has_reply() ? Cause::kDiverged : unrelated();
  }

  // Only the later turns tell an edit from another session with the same preamble, or a summary.
  Cause of_first_turn(const Difference& place, const Served* relative) const {
    if (has_reply() && shares_from(first_reply(), relative)) return Cause::kMessageChanged;
    const bool was_longer =
        earlier_ != nullptr && earlier_->messages.size() > asked_.chat->messages.size();
    const bool shares_some = is_alike(place) || (was_longer && place.message > first_turn());
    return shares_some || (has_reply() && first_turn() > 0) ? Cause::kDiverged : unrelated();
  }

  // Whether `relative` had any of the messages from `first` on.
  bool shares_from(std::size_t first, const Served* relative) const {
    if (relative == nullptr) return false;
    // A request for a chat's title quotes its first message among others of its own.
    if (!has_reply() && relative->messages.size() != asked_.chat->messages.size()) return false;
    const auto later = std::span(asked_.chat->messages).subspan(first);
    return std::ranges::find_first_of(later, relative->messages) != later.end();
  }

  // The two texts have more in common than chance gives, at the start, further on or at the end.
  bool is_alike(const Difference& place) const {
    return place.before > std::min(kChanceBytes, place.after) ||
           rejoins(asked_.boundaries.prompt_end) ||
           (!place.ending.empty() && chat::contains(spell(other_way_), place.ending));
  }

  // The client sent this text before, so the template has rendered it in another way.
  bool is_unchanged(const Difference& place) const {
    if (earlier_ == nullptr || place.message >= earlier_->messages.size()) return false;
    return (place.part == Part::kContent || place.part == Part::kRole) &&
           std::ranges::equal(std::span(earlier_->messages).first(place.message + 1),
                              std::span(asked_.chat->messages).first(place.message + 1));
  }

  // A reply comes back as the client got it, which is not as it was written: it was cut inside a
  // character or after white space, and so its text has been split into tokens anew.
  bool is_respelled(const Difference& place) const {
    const bool is_reply = asked_.chat->roles[place.message] == Role::kAssistant;
    if (!is_reply && (place.part != Part::kRole || !forks_in_reply())) return false;
    const Position size = earlier_ != nullptr ? earlier_->end() - at_ : kExcerptTokens;
    const Position from = std::max(at_ - 3, 0);  // a character has at most four tokens
    const Position to = std::min(length(asked_.prompt), at_ + (8 * kNearbyTokens));
    const std::string was = spell(slice(asked_.prompt, from, at_)) +
                            spell(other_way_.first(std::min(length(other_way_), size)));
    return valid_characters(spell(slice(asked_.prompt, from, to)))
        .starts_with(chat::trim_end(valid_characters(was)));
  }

  // What the earlier request had is bounded by its own length, and by the messages that are new.
  std::optional<Position> had_before(const MissReason& found) const {
    if (found.cause == Cause::kDiverged) return std::nullopt;
    if (found.cause == Cause::kAppended || found.cause == Cause::kRepeated) return at_;
    // The path that shares the most tokens may be another conversation's.
    const Served* before = earlier_;
    const auto relative = found.place && found.cause != Cause::kReasoningDropped ? kin() : nullptr;
    if (relative && shares_from(found.place->message, relative.get())) before = relative.get();
    if (before == nullptr) return std::nullopt;
    const Position end = std::min(before->end(), before->held);
    return std::max(at_, found.place ? std::min(end, start_of_new(*found.place, *before)) : end);
  }

  // Where the messages begin that follow the fork, all that `before` had, and its reply.
  Position start_of_new(const Difference& place, const Served& before) const {
    const auto& [messages, roles, origins, conversation] = *asked_.chat;
    std::size_t next = before.messages.size();
    if (!before.grew_into(messages)) {
      const std::unordered_set<Fingerprint> had(before.messages.begin(), before.messages.end());
      for (next = messages.size(); next > 0 && !had.contains(messages[next - 1]);) --next;
    }
    if (next < roles.size() && roles[next] == Role::kAssistant) ++next;
    next = std::max(next, place.is_in_message() ? place.message + 1 : first_turn());
    if (next == roles.size()) return length(asked_.prompt);
    const Position turn_start = asked_.boundaries.turn_start;
    if (next + 1 == roles.size() && roles[next] == Role::kUser && turn_start > 0) return turn_start;
    return chat::start_of_message(prompt_builder_, conversation(), asked_.prompt, next);
  }

  // Whether tokens between the fork and `end` come up on the other path too, as after a time stamp.
  bool rejoins(Position end) const {
    return std::ranges::any_of(std::array{12, 64, 256}, [&](Position distance) {
      const Position from = at_ + distance;
      return from + (2 * kChanceTokens) <= end &&
             !std::ranges::search(other_way_, slice(asked_.prompt, from, from + kChanceTokens))
                  .empty();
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

  std::string spell(TokenView tokens) const { return prompt_builder_.vocabulary().spell(tokens); }

  // The request that had the most of its messages, wherever they stood; the latest of equals.
  std::shared_ptr<const Served> kin() const {
    const std::unordered_set<Fingerprint> own(asked_.chat->messages.begin(),
                                              asked_.chat->messages.end());
    std::shared_ptr<const Served> kin;
    for (std::ptrdiff_t most = 0; const auto& one : precedent_.recent) {
      const auto count =
          std::ranges::count_if(one->messages, [&](auto had) { return own.contains(had); });
      if (count > std::exchange(most, std::max(most, count))) kin = one;
    }
    return kin;
  }

  const Asked& asked_;
  const Precedent& precedent_;
  const chat::PromptBuilder& prompt_builder_;
  const Served* earlier_ =
      nullptr;   // the path that it is compared with, if that was a recent request
  Position at_;  // how far it follows that path
  TokenView other_way_;
};

}  // namespace

MissReason find_miss_reason(const Asked& asked, const scheduler::Source& source,
                            const chat::PromptBuilder& prompt_builder) {
  // The disk's index has no checksums, so the other path may have tokens that do not exist.
  scheduler::Source checked = source;
  const int size = prompt_builder.vocabulary().size();
  std::erase_if(checked.other_way, [&](Token token) { return token >= size; });
  return Comparison(asked, checked, prompt_builder).diagnosis();
}

}  // namespace reprise::server
