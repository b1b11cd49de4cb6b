#include "server/explain/miss_reason.h"

#include <algorithm>
#include <array>
#include <vector>

#include "chat/prompt/prompt_builder.h"
#include "server/explain/chat_prints.h"
#include "server/explain/fork_text.h"

namespace reprise::server {
namespace {

using chat::Role;
using Part = PromptLocation::Part;

// Unrelated prompts share a template's opening and a few stock words. A match of up to this length
// is put down to chance.
constexpr std::size_t kChanceBytes = 64;
constexpr Position kChanceTokens = 16;

// Returns the earlier path that shares the most tokens with the prompt. The cache's own path is
// used if it is longer than any recent request's. That happens after a restart, and while the
// earlier request is still running.
EarlierPath nearest_path(const scheduler::Source& source, const engine::Vocabulary& vocabulary) {
  const EarlierPath& nearest = source.precedent->nearest;
  if (nearest.past_request && nearest.shared >= source.known) return nearest;
  EarlierPath path{.shared = source.known, .other_branch = source.other_branch};
  // The disk's index has no checksums, so the path may have tokens that do not exist.
  std::erase_if(path.other_branch, [&](Token token) { return token >= vocabulary.size(); });
  return path;
}

// The result for a prompt of `size` tokens that continues or repeats `path`, with no fork to show.
MissReason without_fork(Cause cause, const EarlierPath& path, Position size) {
  const PastRequest* past_request = path.past_request.get();
  const bool had_checkpoint = past_request != nullptr &&
                              (past_request->prompt_size == size && path.shared == size
                                   ? past_request->held >= size
                                   : past_request->is_whole && path.shared >= past_request->end());
  return {.cause = cause, .continues = true, .had_checkpoint = had_checkpoint};
}

// A plain completion has no messages, so only its tokens can be compared.
MissReason classify_completion(const Tokens& prompt, const EarlierPath& path) {
  const Position size = length(prompt);
  const Position earlier_size = path.past_request ? path.past_request->prompt_size : size;
  if (path.shared == 0) return {};
  if (path.shared == size && earlier_size >= size)
    return without_fork(earlier_size > size ? Cause::kHistoryShortened : Cause::kRepeated, path,
                        size);
  if (path.other_branch.empty() || path.shared >= earlier_size)
    return without_fork(Cause::kAppended, path, size);

  // Check whether tokens from a little after the fork also occur on the other path, as they do
  // after a changed time stamp. If so, even an early fork is an edit of the same prompt.
  const bool rejoins = std::ranges::any_of(std::array{12, 64}, [&](Position distance) {
    const Position from = path.shared + distance;
    return from + (2 * kChanceTokens) <= size &&
           !std::ranges::search(path.other_branch, slice(prompt, from, from + kChanceTokens))
                .empty();
  });
  if (!rejoins && path.shared <= std::min(kChanceTokens, size / 2)) return {};
  MissReason found{.cause = Cause::kMessageChanged, .continues = true, .fork = path};
  if (path.past_request) found.append_position = std::max(path.shared, path.past_request->held);
  return found;
}

// A chat that already has replies is not new. It began earlier, on this server or elsewhere.
MissReason classify_unrelated_chat(const ChatPrint& chat) {
  return {.cause = after_last_reply(chat) > 0 ? Cause::kUnknown : Cause::kNew};
}

// For a chat that only adds or removes whole messages at the end of `own`, its earlier request.
MissReason classify_unchanged_chat(const ExplainedRequest& request, const ChatPrint& now,
                                   const EarlierPath& own) {
  const ChatPrint& was = own.past_request->chat;
  Cause cause = Cause::kAppended;
  if (was.common_messages(now) == now.messages.size()) {
    const bool went_back = was.messages.size() > now.messages.size() && after_last_reply(now) > 0;
    cause = went_back ? Cause::kHistoryShortened : Cause::kRepeated;
  }
  return without_fork(cause, own, length(request.prompt));
}

// Classifies the fork between a chat and one earlier path. The arguments must outlive it.
class ChatComparison {
 public:
  ChatComparison(const ExplainedRequest& request, const Outline& outline, const EarlierPath& path,
                 const chat::PromptBuilder& builder)
      : request_(request),
        now_(outline.prints),
        path_(path),
        format_(builder.format()),
        layout_(outline.conversation(), request.prompt, builder.vocabulary(), format_),
        text_(layout_, path, builder.vocabulary()),
        location_(layout_.location_of(text_.byte())) {}

  // Use this if the path is an earlier request of the same conversation. The first fingerprint that
  // differs names the cause, unless the tokens fork before that message.
  MissReason with_own_request() const {
    const ChatPrint& was = path_.past_request->chat;
    const std::size_t common = was.common_messages(now_);
    const bool is_in_changed_text = location_.message == common && location_.depth > 0;
    if (was.tools != now_.tools && !is_in_changed_text) {
      return fork(lost_turns(was, now_) ? Cause::kHistoryShortened : Cause::kToolsChanged,
                  {.part = Part::kTools});
    }
    // A template may join consecutive messages. A change in the second then shows as a fork at the
    // end of the first.
    const bool is_at_next = common == location_.message + 1 && location_.part == Part::kContent &&
                            text_.byte() >= layout_.end_of(common);
    const std::size_t at = is_at_next ? common : location_.message;
    if (common <= at && common < std::min(was.messages.size(), size()))
      return classify_changed_message(common);
    if (at >= size()) return classify_unchanged_chat(request_, now_, path_);
    if (at >= was.messages.size()) return is_at_next ? appended() : classify_fork_in_reply();

    // The fork is in a message whose content and calls are unchanged. That leaves its reasoning, or
    // the template.
    const MessagePrint& message = now_.messages[location_.message];
    const PromptLocation reasoning{Part::kReasoning, location_.message};
    if (message.reasoning != was.messages[location_.message].reasoning) {
      return fork(message.reasoning == 0 ? Cause::kReasoningDropped : Cause::kMessageChanged,
                  reasoning);
    }
    if (lacks_reasoning()) return fork(Cause::kReasoningDropped, reasoning);
    const bool is_opening = is_in_opening() && !location_.is_in_message();
    return fork(is_opening ? Cause::kSystemChanged : Cause::kDiverged, location_);
  }

  // Use this if the path belongs to another conversation, or if only its tokens are known.
  MissReason with_unknown_path() const {
    const std::size_t answered = after_last_reply(now_);
    if (path_.other_branch.empty()) {
      // The prompt contains the whole path. That is an append only if the path reaches the last
      // reply, since the cache may hold just a system prompt or the first turns.
      const bool has_last_turn = !is_in_opening() && location_.message + 1 >= answered;
      return has_last_turn ? appended() : unrelated();
    }
    if (is_in_opening()) return classify_fork_in_opening();
    if (!is_other_conversation() && location_.message >= answered) {
      if (location_.message >= size()) return without_fork(Cause::kRepeated, path_, prompt_size());
      // The earlier request ended here, and the client has sent back none of the reply to it.
      if (!location_.is_in_message() || (text_.ended_here() && location_.depth > kChanceBytes))
        return appended();
    }
    if (location_.message < first_reply(now_) || location_.message >= size())
      return classify_fork_in_first_turn();
    if (lacks_reasoning())
      return fork(Cause::kReasoningDropped, {Part::kReasoning, location_.message});
    if (is_at_reply() ? has_edited_reply() : location_.is_in_message())
      return fork(Cause::kMessageChanged, location_);
    return location_.message + 1 == answered ? appended() : fork(Cause::kDiverged, location_);
  }

 private:
  // The message at `index` is the first whose fingerprint differs from the earlier request's.
  MissReason classify_changed_message(std::size_t index) const {
    const ChatPrint& was = path_.past_request->chat;
    const MessagePrint& before = was.messages[index];
    const MessagePrint& after = now_.messages[index];
    PromptLocation location{.part = Part::kCall, .message = index};
    if (before.role != after.role) {
      location.part = Part::kRole;
    } else if (location_.part == Part::kReasoning && before.reasoning != after.reasoning) {
      location.part = Part::kReasoning;
    } else if (before.content != after.content) {
      location.part = Part::kContent;
    } else {
      location.call = layout_.location_of(std::min(text_.byte(), layout_.end_of(index + 1))).call;
    }

    if (lost_turns(was, now_)) return fork(Cause::kHistoryShortened, location);
    if (index < std::max(first_turn(was), first_turn(now_)))
      return fork(Cause::kSystemChanged, location);
    // After stopping a request, clients withdraw its last message or add to it. Neither is an edit.
    const bool was_withdrawn = path_.past_request->was_stopped && index >= after_last_reply(was);
    if (was_withdrawn && (text_.ended_here() || !text_.is_small_edit())) return appended();
    return fork(Cause::kMessageChanged, location);
  }

  // The fork is in the reply to the earlier request, which has no fingerprint, so the texts are
  // compared. A stopped reply is never compared, because the client may have received any part of
  // it.
  MissReason classify_fork_in_reply() const {
    const PastRequest& past_request = *path_.past_request;
    if (past_request.was_stopped || location_.message > past_request.chat.messages.size())
      return appended();
    if (lacks_reasoning())
      return fork(Cause::kReasoningDropped, {Part::kReasoning, location_.message});
    return has_edited_reply() ? fork(Cause::kMessageChanged, location_) : appended();
  }

  // The fork is before the first turn. A changed time stamp is reported even for a new
  // conversation, because it makes every new conversation prefill the system prompt again.
  MissReason classify_fork_in_opening() const {
    const bool may_be_own = !is_other_conversation() && after_last_reply(now_) > 0;
    if (location_.is_in_message() && text_.is_stamp())
      return fork(Cause::kSystemChanged, location_, may_be_own);
    if (!may_be_own) return unrelated();
    const bool is_in_tools = !location_.is_in_message() && now_.tools != 0;
    return fork(Cause::kDiverged, is_in_tools ? PromptLocation{.part = Part::kTools} : location_,
                false);
  }

  // The fork is before the first reply. Editing the first question drops all later turns, so only
  // the size of the change tells such an edit from a new chat.
  MissReason classify_fork_in_first_turn() const {
    const Fingerprint name = path_.past_request ? path_.past_request->chat.name : 0;
    const bool is_named_apart = name != 0 && now_.name != 0 && name != now_.name;
    const bool is_question = location_.message + 1 == first_reply(now_);
    const bool may_be_own = is_question || (!is_other_conversation() && after_last_reply(now_) > 0);
    return may_be_own && !is_named_apart && text_.is_small_edit()
               ? fork(Cause::kMessageChanged, location_)
               : unrelated();
  }

  // Whether the client altered the reply at the fork. An assistant's message at the very end does
  // not count: it is text for the model to continue, and not a reply that came back.
  bool has_edited_reply() const {
    return is_at_reply() && location_.is_in_message() && location_.message + 1 < size() &&
           !text_.has_reply_as_generated(layout_.end_of(location_.message + 1), format_);
  }

  bool lacks_reasoning() const {
    return is_at_reply() && text_.lacks_reasoning(layout_.end_of(location_.message), format_);
  }

  MissReason fork(Cause cause, const PromptLocation& location, bool continues = true) const {
    MissReason found{.cause = cause,
                     .continues = continues,
                     .fork = path_,
                     .location = location,
                     .is_stamp = cause == Cause::kSystemChanged && text_.is_stamp()};
    if (!path_.past_request) return found;
    // An append could have reused no more than the earlier request left in the cache, and nothing
    // from the first new message on.
    const std::size_t old =
        std::max({first_new_message(path_.past_request->chat, now_), first_turn(now_),
                  location.is_in_message() ? location.message + 1 : 0});
    const Position end = old < size() ? layout_.position_of(layout_.end_of(old)) : prompt_size();
    found.append_position = std::max(path_.shared, std::min(path_.past_request->held, end));
    return found;
  }

  MissReason appended() const { return without_fork(Cause::kAppended, path_, prompt_size()); }
  MissReason unrelated() const { return classify_unrelated_chat(now_); }

  // Whether the fork is before the first turn: in the system prompt, the tools or the template's
  // text.
  bool is_in_opening() const {
    return location_.message < first_turn(now_) + (location_.is_in_message() ? 0 : 1);
  }
  bool is_at_reply() const { return has_role(now_.messages[location_.message], Role::kAssistant); }
  // For with_unknown_path(): a path with recorded messages is known to be another conversation's.
  bool is_other_conversation() const {
    return path_.past_request && !path_.past_request->chat.messages.empty();
  }
  std::size_t size() const { return now_.messages.size(); }
  Position prompt_size() const { return length(request_.prompt); }

  const ExplainedRequest& request_;
  const ChatPrint& now_;
  const EarlierPath& path_;
  const chat::ReplyFormat& format_;
  PromptLayout layout_;
  ForkText text_;
  PromptLocation location_;  // of the fork, or of the path's end if there is no fork
};

}  // namespace

MissReason find_miss_reason(const ExplainedRequest& request, const scheduler::Source& source,
                            const chat::PromptBuilder& builder) {
  const EarlierPath nearest = nearest_path(source, builder.vocabulary());
  if (!request.chat) return classify_completion(request.prompt, nearest);
  const ChatPrint& now = request.chat->prints;
  const EarlierPath* own = find_own_request(now, source.precedent->recent);

  // Compare with the nearest path if this conversation has no recent request, `own`. Do so too if
  // that path has no PastRequest, since it may be a later turn than `own`. The exception is a path
  // that the prompt contains whole while the chat extends `own`. That path comes from idle prefill,
  // and must not hide that the template rewrote the conversation.
  if (own == nullptr || (!nearest.past_request && !(nearest.other_branch.empty() &&
                                                    own->past_request->chat.grew_into(now)))) {
    MissReason found = classify_unrelated_chat(now);
    if (nearest.shared == length(request.prompt)) {
      found = without_fork(Cause::kRepeated, nearest, nearest.shared);
    } else if (nearest.shared > 0) {
      found = ChatComparison(request, *request.chat, nearest, builder).with_unknown_path();
    }
    if (own == nullptr || found.continues) return found;
  }
  if (own->other_branch.empty()) return classify_unchanged_chat(request, now, *own);
  return ChatComparison(request, *request.chat, *own, builder).with_own_request();
}

}  // namespace reprise::server
