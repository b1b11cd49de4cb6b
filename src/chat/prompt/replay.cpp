#include "chat/prompt/replay.h"

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <utility>

#include "chat/format/json_string.h"
#include "chat/prompt/serialized_tools.h"
#include "chat/text.h"

namespace reprise::chat {
namespace {

// Hashes any number of prefixes of one text. It keeps the running hash after each block, so a
// conversation with many replies is still hashed about once.
class PrefixHasher {
 public:
  explicit PrefixHasher(std::string_view text) : text_(text) {}

  Key up_to(std::size_t end) {
    const std::size_t whole = end / kBlock;
    while (blocks_.size() <= whole) {
      const std::string_view block = text_.substr((blocks_.size() - 1) * kBlock, kBlock);
      blocks_.push_back(combine(blocks_.back(), hash(block)));
    }
    return combine(blocks_[whole], hash(text_.substr(whole * kBlock, end % kBlock)));
  }

 private:
  static constexpr std::size_t kBlock = 4096;

  std::string_view text_;
  std::vector<Key> blocks_{Key{}};
};

// A note is valid only for the template and the vocabulary that it was made with.
Key hash_template_and_vocabulary(const TemplateCaps& caps) {
  std::string all = caps.source;
  for (Token token = 0; token < caps.vocabulary.size(); ++token) {
    all.append(1, '\0').append(caps.vocabulary.piece(token));
  }
  return hash(all);
}

// The text of `reply`. Returns nothing if the reply has a control token outside `spelled`, since
// the client was never shown that token.
std::optional<std::string> spell(const engine::Vocabulary& vocabulary, TokenView reply,
                                 TokenView spelled) {
  std::string text;
  for (const Token token : reply) {
    if (vocabulary.is_control(token) && std::ranges::count(spelled, token) == 0) return {};
    text += vocabulary.piece(token);
  }
  return text;
}

// Returns nothing for a reply that no client can send back unchanged: one that was cut off inside a
// call, or that is not valid UTF-8.
std::optional<Message> to_message(Delta whole) {
  std::string all_text = whole.reasoning + ' ' + whole.content;
  Message message{.role = Role::kAssistant,
                  .content = std::move(whole.content),
                  .reasoning = std::move(whole.reasoning)};
  for (const CallDelta& call : whole.calls) {
    all_text += ' ' + call.name;
    message.calls.push_back({call.generated_id.empty() ? call.id : call.generated_id, call.name,
                             Json::parse(call.arguments, nullptr, /*allow_exceptions=*/false)});
    if (!message.calls.back().arguments.is_object()) return std::nullopt;
  }
  if (!Json::accept(json_quoted(all_text))) return std::nullopt;
  return message;
}

// The part of the template's end of turn that the model did not generate as text. If the template
// ends a turn with `</response><|end|>` and `generated` ends with `</response>`, it is `<|end|>`.
std::string_view missing_end(const TemplateCaps& caps, const Message& reply,
                             std::string_view generated) {
  const bool has_own = caps.format.tools && caps.abilities.calls && !reply.calls.empty();
  const std::string_view end = has_own ? caps.format.tools->turn_end : caps.turn_end;
  std::string_view missing = end;
  for (std::string_view rest = end; !rest.empty();) {
    if (is_one_of(rest.front(), kWhitespace)) {
      rest.remove_prefix(1);
    } else if (match(rest, caps.format.closers) != ParseStatus::kDone) {
      break;
    }
    if (generated.ends_with(end.substr(0, end.size() - rest.size()))) missing = rest;
  }
  return missing;
}

// Renders the prompt's messages and then `reply`, and cuts the text off before `end`, the end of
// the reply's turn. If `followed`, the reply is rendered as an earlier message, with a made-up
// question or tool result after it. Returns "" if the template refuses, or if `end` is not found.
std::string render_reply(const TemplateCaps& caps, const ConversationRenderer& renderer,
                         const Message& reply, std::string_view end, bool followed) {
  constexpr const char* kNext = "\x7F(next)";
  Conversation more{{reply}};
  if (followed)
    more.messages.push_back(reply.calls.empty() ? Message{.content = kNext}
                                                : Message{.role = Role::kTool,
                                                          .content = kNext,
                                                          .name = reply.calls[0].name,
                                                          .call_id = reply.calls[0].id});
  caps.escape(more);
  std::string text = renderer.try_render({.appended = more.messages, .generation_header = false});

  if (!followed) return text.ends_with(end) ? text.erase(text.size() - end.size()) : "";
  const std::size_t next = text.rfind(kNext);
  const std::size_t at = trim(end).empty() || next == text.npos ? text.npos : text.rfind(end, next);
  return at == text.npos ? "" : text.erase(at);
}

// Whether `rendered` has the reasoning, the content and the calls of `message`, and has a block of
// reasoning exactly if the model generated one. If not, the stored tokens would show the model
// something else than the template means to.
bool renders_whole_reply(std::string_view rendered, const Message& message,
                         std::string_view generated, const ReplyFormat& format) {
  const bool thought =
      occurs(generated, format.close) || (!message.reasoning.empty() && !message.calls.empty());
  const std::string text = unescape(rendered);
  const auto is_kept = [&](const ToolCall& call) { return contains(text, call.name); };
  return thought == contains(text, format.close) && contains(text, trim(message.reasoning)) &&
         contains(text, trim(message.content)) && std::ranges::all_of(message.calls, is_kept);
}

}  // namespace

Replay::Replay(const TemplateCaps& caps, storage::NoteCache& notes)
    : caps_(caps), notes_(notes), root_(hash_template_and_vocabulary(caps)) {}

// A note's key combines the reply's canonical hash with a running hash of its history: the scope,
// the template and its arguments, the vocabulary, the tools, and the content of the earlier
// messages.
Replay::Recalled Replay::recall(Conversation& conversation,
                                std::span<const Key> tool_hashes) const {
  const Key root = within(conversation.scope, root_);
  Recalled recalled{.history = {.key = combine(root, hash(conversation.template_arguments.dump())),
                                .defaults = find_defaults(conversation)}};
  Key& history = recalled.history.key;
  history = combine_all(history, tool_hashes);
  std::vector<std::span<Message>> replies;  // each reply, with all the messages after it
  std::vector<storage::NoteCache::WantedNote> sought;
  for (Message& message : conversation.messages) {
    const bool is_reply = message.role == Role::kAssistant;
    if (is_reply) {
      replies.emplace_back(&message, std::to_address(conversation.messages.end()));
      sought.push_back(
          {history, combine(history, canonical_hash(message, recalled.history.defaults))});
    }
    // An earlier reply adds only its position to the hash. Clients leave out old reasoning, and
    // that must not change the keys of the later replies.
    history = combine(history, is_reply ? Key{} : hash(message.content));
  }
  recalled.conversation_key = sought.empty() ? history : sought.front().question;
  // Notes that another server stored are fetched from the bucket all at once.
  notes_.fetch_from_bucket(sought, history, recalled.conversation_key);
  for (std::size_t i = 0; i < replies.size(); ++i) {
    if (auto note = apply_note(sought[i].key, replies[i]))
      recalled.notes.push_back(std::move(*note));
  }
  return recalled;
}

// Loads the note under `key` for the reply that starts `from_reply`. Puts the generated arguments
// and ids into the reply's calls, and the same ids into their results. Returns nothing, and changes
// nothing, if there is no valid note.
std::optional<ReplyNote> Replay::apply_note(Key key, std::span<Message> from_reply) const {
  std::vector<ToolCall>& calls = from_reply.front().calls;
  std::optional<ReplyNote> note = decode_note(notes_.get(key).value_or(""));
  const auto is_token = [&](Token token) { return caps_.vocabulary.contains(token); };
  if (!note || !std::ranges::all_of(note->tokens, is_token)) return std::nullopt;
  Json arguments = Json::parse(note->arguments, nullptr, /*allow_exceptions=*/false);
  const bool has_ids = arguments.size() == 2 * calls.size();
  if (!arguments.is_array() || (!has_ids && arguments.size() != calls.size())) return std::nullopt;
  std::map<std::string, std::string> ids;  // maps the client's ids to the model's
  for (std::size_t i = 0; i < calls.size(); ++i) {
    calls[i].arguments = std::move(arguments[i]);
    if (!has_ids || !arguments[calls.size() + i].is_string()) continue;
    const auto id = arguments[calls.size() + i].get<std::string>();
    ids.emplace(std::exchange(calls[i].id, id), id);
  }
  for (Message& result : from_reply.subspan(1)) {
    if (result.role == Role::kAssistant) break;
    if (ids.contains(result.call_id)) result.call_id = ids[result.call_id];
  }
  return note;
}

std::optional<Message> Replay::parse_reply(const PendingReply& request, TokenView reply) const {
  const TokenView text = without_end(caps_.vocabulary, reply);
  const std::optional<std::string> generated = spell(caps_.vocabulary, text, request.spelled);
  const Ending ending = text.size() < reply.size() ? Ending::kOwn : Ending::kCut;
  return generated ? to_message(ReplyParser(request.parser).finish(*generated, ending))
                   : std::nullopt;
}

void Replay::remember(const PendingReply& request, TokenView reply) const {
  const std::optional<Message> parsed = parse_reply(request, reply);
  if (!parsed) return;
  reply = without_end(caps_.vocabulary, reply);
  const std::string generated = spell(caps_.vocabulary, reply, request.spelled).value_or("");
  const Message message = normalize_reply(*parsed, caps_.abilities, caps_.format);

  Json arguments = Json::array();
  for (const ToolCall& call : message.calls) arguments.push_back(call.arguments);
  for (const ToolCall& call : message.calls) {
    if (caps_.abilities.ids != CallIds::kUnused) arguments.push_back(call.id);
  }

  // The reply is tried both as the last message and with another after it, and the first render
  // that fits is used. Some templates render a last message in a way of their own: Qwen3's gives it
  // a think block. Others drop its reasoning only once the user speaks again.
  const bool has_calls = !message.calls.empty();
  for (const bool followed : {has_calls, !has_calls}) {
    const std::string text = render_reply(caps_, request.renderer, message,
                                          missing_end(caps_, message, generated), followed);
    if (!text.starts_with(request.text)) continue;
    const std::string_view rendered = std::string_view(text).substr(request.text.size());
    if (!renders_whole_reply(rendered, *parsed, generated, caps_.format) ||
        !has_same_markers(reply, rendered))
      continue;
    notes_.put(combine(request.history.key, canonical_hash(message, request.history.defaults)),
               encode({.start = request.text.size(),
                       .end = text.size(),
                       .prefix_hash = PrefixHasher(text).up_to(text.size()),
                       .tokens = {reply.begin(), reply.end()},
                       .arguments = arguments.dump()}),
               request.conversation_key);
    return;
  }
}

// Whether `reply` has the same special tokens as `rendered` would get. If the model generated a
// marker's token inside its content, the client received it as text. Such text is escaped when it
// comes back, and the stored tokens must not turn it into the special token again.
bool Replay::has_same_markers(TokenView reply, std::string_view rendered) const {
  if (unescape(rendered) == rendered) return true;
  const auto markers_in = [&](Tokens tokens) {
    std::erase_if(tokens, [&](Token token) { return !caps_.markers.contains(token); });
    return tokens;
  };
  Tokens returned;
  for (const std::string& piece : caps_.markers.split(rendered)) {
    const Tokens more =
        caps_.vocabulary.tokenize(piece, {.parse_special = true, .continues = true});
    returned.insert(returned.end(), more.begin(), more.end());
  }
  return markers_in({reply.begin(), reply.end()}) == markers_in(std::move(returned));
}

std::vector<ReplyNote> matching_notes(std::vector<ReplyNote> notes, std::string_view text) {
  std::vector<ReplyNote> matching;
  PrefixHasher hasher(text);
  for (ReplyNote& note : notes) {
    const std::size_t taken = matching.empty() ? 0 : matching.back().end;
    if (note.start >= taken && note.end <= text.size() &&
        note.prefix_hash == hasher.up_to(note.end)) {
      matching.push_back(std::move(note));
    }
  }
  return matching;
}

}  // namespace reprise::chat
