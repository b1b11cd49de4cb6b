#include "chat/prompt/replay.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "chat/text.h"

namespace reprise::chat {
namespace {

// Hashes any number of starts of a text, reading most of it once.
class Digests {
 public:
  explicit Digests(std::string_view text) : text_(text) {}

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

Key identify(const TemplateCaps& caps) {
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
  std::string quoted = "\"";
  append_escaped(quoted, whole.reasoning + ' ' + whole.content);
  Message message{.role = Role::kAssistant,
                  .content = std::move(whole.content),
                  .reasoning = std::move(whole.reasoning)};
  for (const CallDelta& call : whole.calls) {
    append_escaped(quoted, ' ' + call.name);
    message.calls.push_back(
        {call.id, call.name, Json::parse(call.arguments, nullptr, /*allow_exceptions=*/false)});
    if (!message.calls.back().arguments.is_object()) return std::nullopt;
  }
  if (!Json::accept(quoted + '"')) return std::nullopt;
  return message;
}

// The prompt and the reply's message, without the end of its turn. Empty if that cannot be found.
std::string render_reply(const TemplateCaps& caps, const Script& asked, const Message& reply,
                         bool followed) {
  constexpr const char* kNext = "\x7F(next)";
  Conversation more{{reply}};
  if (followed)
    more.messages.push_back(
        {.role = reply.calls.empty() ? Role::kUser : Role::kTool, .content = kNext});
  caps.escape(more);
  std::string text = asked.try_render({.more = more.messages, .generation_header = false});

  std::string_view end = caps.tool_format != nullptr ? caps.tool_format->stop : "";
  if (end.empty() || reply.calls.empty()) end = caps.turn_end;
  if (!followed) return text.ends_with(end) ? text.erase(text.size() - end.size()) : "";
  const std::size_t next = text.rfind(kNext);
  const std::size_t at = trim(end).empty() || next == text.npos ? text.npos : text.rfind(end, next);
  return at == text.npos ? "" : text.erase(at);
}

// Whether `rendered` has all that the model wrote, and a reasoning block only if it wrote one.
bool keeps(std::string_view rendered, const Message& message, std::string_view written,
           const ReasoningTags& tags) {
  const bool thought =
      contains(written, tags.close) || (!message.reasoning.empty() && !message.calls.empty());
  const std::string text = unescape(rendered);
  const auto is_kept = [&](const ToolCall& call) { return contains(text, call.name); };
  return thought == contains(text, tags.close) && contains(text, trim(message.reasoning)) &&
         contains(text, trim(message.content)) && std::ranges::all_of(message.calls, is_kept);
}

}  // namespace

Replay::Replay(const TemplateCaps& caps, storage::MetadataStore& metadata)
    : caps_(caps), metadata_(metadata), root_(identify(caps)) {}

Replay::Recalled Replay::recall(Conversation& conversation) const {
  const Key root = within(conversation.scope, root_);
  Recalled recalled{.thread = {.key = combine(root, hash(conversation.template_arguments.dump())),
                               .defaults = find_defaults(conversation)}};
  Key& thread = recalled.thread.key;
  for (const Json& tool : conversation.tools) thread = combine(thread, hash(tool.dump()));
  std::vector<Message*> replies;
  std::vector<storage::MetadataStore::Sought> sought;
  for (Message& message : conversation.messages) {
    const bool is_reply = message.role == Role::kAssistant;
    if (is_reply) {
      replies.push_back(&message);
      sought.push_back({thread, combine(thread, meaning(message, recalled.thread.defaults))});
    }
    // Clients leave out old reasoning, which must not hide the later replies.
    thread = combine(thread, is_reply ? Key{} : hash(message.content));
  }
  recalled.first_thread = sought.empty() ? thread : sought.front().question;
  metadata_.gather(sought, thread, recalled.first_thread);
  for (std::size_t i = 0; i < replies.size(); ++i) {
    if (auto note = find(sought[i].key, *replies[i])) recalled.notes.push_back(std::move(*note));
  }
  return recalled;
}

std::optional<ReplyNote> Replay::find(Key key, Message& message) const {
  std::optional<ReplyNote> note = decode_note(metadata_.get(key).value_or(""));
  const auto is_token = [&](Token token) { return caps_.vocabulary.contains(token); };
  if (!note || !std::ranges::all_of(note->tokens, is_token)) return std::nullopt;
  Json arguments = Json::parse(note->arguments, nullptr, /*allow_exceptions=*/false);
  if (!arguments.is_array() || arguments.size() != message.calls.size()) return std::nullopt;
  for (std::size_t i = 0; i < arguments.size(); ++i)
    message.calls[i].arguments = std::move(arguments[i]);
  return note;
}

std::optional<Message> Replay::read(const Asked& asked, TokenView reply) const {
  const std::optional<std::string> written =
      spell(caps_.vocabulary, without_end(caps_.vocabulary, reply), asked.spelled);
  return written ? to_message(ReplyParser(asked.parser).finish(*written)) : std::nullopt;
}

void Replay::remember(const Asked& asked, TokenView reply) const {
  const std::optional<Message> parsed = read(asked, reply);
  if (!parsed) return;
  reply = without_end(caps_.vocabulary, reply);
  const std::string written = spell(caps_.vocabulary, reply, asked.spelled).value_or("");
  const Message message = normalize_messages({*parsed}, caps_.abilities, caps_.tags).front();

  Json arguments = Json::array();
  for (const ToolCall& call : message.calls) arguments.push_back(call.arguments);

  // Some templates render a last message in a way of its own: Qwen3's gives it a think block.
  for (const bool followed : {false, true}) {
    const std::string text = render_reply(caps_, asked.script, message, followed);
    if (!text.starts_with(asked.text)) continue;
    const std::string_view rendered = std::string_view(text).substr(asked.text.size());
    if (!keeps(rendered, *parsed, written, caps_.tags) || !stands_for(reply, rendered)) continue;
    metadata_.put(combine(asked.thread.key, meaning(message, asked.thread.defaults)),
                  encode({.start = asked.text.size(),
                          .end = text.size(),
                          .digest = Digests(text).up_to(text.size()),
                          .tokens = {reply.begin(), reply.end()},
                          .arguments = arguments.dump()}),
                  asked.first_thread);
    return;
  }
}

// A marker that the client got as text comes back as text, though the model wrote its token.
bool Replay::stands_for(TokenView reply, std::string_view rendered) const {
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

std::vector<ReplyNote> confirmed(std::vector<ReplyNote> notes, std::string_view text) {
  std::vector<ReplyNote> holding;
  Digests digests(text);
  for (ReplyNote& note : notes) {
    const std::size_t taken = holding.empty() ? 0 : holding.back().end;
    if (note.start >= taken && note.end <= text.size() && note.digest == digests.up_to(note.end)) {
      holding.push_back(std::move(note));
    }
  }
  return holding;
}

}  // namespace reprise::chat
