#include "server/explain/chat_prints.h"

#include <algorithm>
#include <cstdint>
#include <ranges>
#include <tuple>
#include <unordered_map>

namespace reprise::server {
namespace {

using Prints = std::span<const MessagePrint>;
// Maps a message's identity() to the last index at which that message occurs.
using PrintIndex = std::unordered_map<std::uint64_t, std::size_t>;

bool is_reply_print(const MessagePrint& message) {
  return has_role(message, chat::Role::kAssistant);
}

Prints turns_of(const ChatPrint& chat) {
  return Prints(chat.messages).subspan(first_turn(chat));
}

PrintIndex index_of(Prints messages) {
  PrintIndex index;
  for (std::size_t i = 0; i < messages.size(); ++i) index[messages[i].identity()] = i;
  return index;
}

std::size_t common_turns(Prints was, Prints now) {
  constexpr auto kIdentity = &MessagePrint::identity;
  return std::ranges::mismatch(was, now, {}, kIdentity, kIdentity).in1 - was.begin();
}

// Unrelated conversations can share a system prompt, a preamble or the odd "yes". So two requests
// count as one conversation only if they have the same turns before the first reply, or share two
// turns of which one is from the first reply on. `own` indexes the turns of `now`.
bool is_same_conversation(const ChatPrint& was, const ChatPrint& now, const PrintIndex& own) {
  const Prints turns = turns_of(was);
  if (turns.empty()) return false;
  const std::size_t opening = first_reply(was) - first_turn(was);
  if (opening > 0 && common_turns(turns, turns_of(now)) >= opening) return true;
  const auto is_shared = [&](const MessagePrint& turn) { return own.contains(turn.identity()); };
  const auto later = std::ranges::count_if(turns.subspan(opening), is_shared);
  return later > 0 && later + std::ranges::count_if(turns.first(opening), is_shared) > 1;
}

}  // namespace

std::size_t first_turn(const ChatPrint& chat) {
  const auto is_system = [](const auto& message) { return has_role(message, chat::Role::kSystem); };
  return std::ranges::find_if_not(chat.messages, is_system) - chat.messages.begin();
}

std::size_t first_reply(const ChatPrint& chat) {
  return std::ranges::find_if(chat.messages, is_reply_print) - chat.messages.begin();
}

std::size_t after_last_reply(const ChatPrint& chat) {
  return chat.messages.rend() -
         std::find_if(chat.messages.rbegin(), chat.messages.rend(), is_reply_print);
}

const EarlierPath* find_own_request(const ChatPrint& chat, std::span<const EarlierPath> recent) {
  const PrintIndex own = index_of(turns_of(chat));
  const EarlierPath* found = nullptr;
  std::tuple<std::size_t, bool, Position> best;
  for (const EarlierPath& earlier : recent) {
    const ChatPrint& was = earlier.past_request->chat;
    if (!is_same_conversation(was, chat, own)) continue;
    const std::size_t common = was.tools == chat.tools ? was.common_messages(chat) : 0;
    // Prefer more common messages, then a request that is wholly contained, then more common
    // tokens.
    const std::tuple rank{common, common == was.messages.size(), earlier.shared};
    if (found != nullptr && rank <= best) continue;
    best = rank;
    found = &earlier;
  }
  return found;
}

bool lost_turns(const ChatPrint& was, const ChatPrint& now) {
  const Prints before = turns_of(was);
  const Prints after = turns_of(now);
  const std::size_t common = common_turns(before, after);
  const std::size_t both = std::min(before.size(), after.size());
  if (common == both) return false;
  // The history is shorter, and the first differing turn has another role, so it is no mere edit.
  if (after.size() < before.size() && after[common].role != before[common].role) return true;
  // A reply is gone altogether, and something else is in its place.
  const bool lost_reply = is_reply_print(before[common]) && !is_reply_print(after[common]) &&
                          !index_of(after).contains(before[common].identity());
  if (lost_reply) return true;
  // A turn has moved towards the start, so turns before it were removed.
  const PrintIndex earlier_index = index_of(before);
  return std::ranges::any_of(std::views::iota(common, both), [&](std::size_t i) {
    const auto location = earlier_index.find(after[i].identity());
    return after[i].identity() != before[i].identity() && location != earlier_index.end() &&
           location->second > i;
  });
}

std::size_t first_new_message(const ChatPrint& was, const ChatPrint& now) {
  std::size_t next = was.messages.size();
  if (!was.grew_into(now)) {
    const PrintIndex had = index_of(was.messages);
    next = now.messages.size();
    while (next > 0 && !had.contains(now.messages[next - 1].identity())) --next;
  }
  return next < now.messages.size() && is_reply_print(now.messages[next]) ? next + 1 : next;
}

}  // namespace reprise::server
