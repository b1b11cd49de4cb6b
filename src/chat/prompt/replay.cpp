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

// Hashes any number of starts of a text, reading most of it once.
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

Key hash_template_and_vocabulary(const TemplateCaps& caps) {
  std::string all = caps.source;
  for (Token token = 0; token < caps.vocabulary.size(); ++token) {
    all.append(1, '\0').append(caps.vocabulary.piece(token));
  }
  return hash(all);
}

// Empty if the reply has a control token that the client was not shown.
std::optional<std::string> spell(const engine::Vocabulary& vocabulary, TokenView reply,
                                 TokenView spelled) {
  std::string text;
  for (const Token token : reply) {
    if (vocabulary.is_control(token) && std::ranges::count(spelled, token) == 0) return {};
    text += vocabulary.piece(token);
  }
  return text;
}

// Empty if no client can send it back as it is: it was cut inside a call, or is not UTF-8.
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

// What the template writes after a reply and the model has not, although `written` may have
// closers.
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

// The prompt and the reply's message, without the `end` of its turn. Empty if that cannot be found.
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

// Whether `rendered` has all that the model wrote, and a reasoning block only if it wrote one.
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

Replay::Replay(const TemplateCaps& caps, storage::MetadataStore& metadata)
    : caps_(caps), metadata_(metadata), root_(hash_template_and_vocabulary(caps)) {}

Replay::Recalled Replay::recall(Conversation& conversation,
                                std::span<const Key> tool_hashes) const {
  const Key root = within(conversation.scope, root_);
  Recalled recalled{.history = {.key = combine(root, hash(conversation.template_arguments.dump())),
                                .defaults = find_defaults(conversation)}};
  Key& history = recalled.history.key;
  history = combine_all(history, tool_hashes);
  std::vector<std::span<Message>> replies;  // each with all that follows it
  std::vector<storage::MetadataStore::Sought> sought;
  for (Message& message : conversation.messages) {
    const bool is_reply = message.role == Role::kAssistant;
    if (is_reply) {
      replies.emplace_back(&message, std::to_address(conversation.messages.end()));
      sought.push_back(
          {history, combine(history, canonical_hash(message, recalled.history.defaults))});
    }
    // Clients leave out old reasoning, which must not hide the later replies.
    history = combine(history, is_reply ? Key{} : hash(message.content));
  }
  recalled.conversation_key = sought.empty() ? history : sought.front().question;
  metadata_.gather(sought, history, recalled.conversation_key);
  for (std::size_t i = 0; i < replies.size(); ++i) {
    if (auto note = apply_note(sought[i].key, replies[i]))
      recalled.notes.push_back(std::move(*note));
  }
  return recalled;
}

std::optional<ReplyNote> Replay::apply_note(Key key, std::span<Message> from_reply) const {
  std::vector<ToolCall>& calls = from_reply.front().calls;
  std::optional<ReplyNote> note = decode_note(metadata_.get(key).value_or(""));
  const auto is_token = [&](Token token) { return caps_.vocabulary.contains(token); };
  if (!note || !std::ranges::all_of(note->tokens, is_token)) return std::nullopt;
  Json arguments = Json::parse(note->arguments, nullptr, /*allow_exceptions=*/false);
  const bool has_ids = arguments.size() == 2 * calls.size();
  if (!arguments.is_array() || (!has_ids && arguments.size() != calls.size())) return std::nullopt;
  std::map<std::string, std::string> ids;  // the model's, by the client's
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

  // Some templates render a last message in a way of its own: Qwen3's gives it a think block.
  // Others drop its reasoning only once the user speaks again.
  const bool has_calls = !message.calls.empty();
  for (const bool followed : {has_calls, !has_calls}) {
    const std::string text = render_reply(caps_, request.renderer, message,
                                          missing_end(caps_, message, generated), followed);
    if (!text.starts_with(request.text)) continue;
    const std::string_view rendered = std::string_view(text).substr(request.text.size());
    if (!renders_whole_reply(rendered, *parsed, generated, caps_.format) ||
        !has_same_markers(reply, rendered))
      continue;
    metadata_.put(combine(request.history.key, canonical_hash(message, request.history.defaults)),
                  encode({.start = request.text.size(),
                          .end = text.size(),
                          .prefix_hash = PrefixHasher(text).up_to(text.size()),
                          .tokens = {reply.begin(), reply.end()},
                          .arguments = arguments.dump()}),
                  request.conversation_key);
    return;
  }
}

// A marker that the client got as text comes back as text, though the model wrote its token.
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
