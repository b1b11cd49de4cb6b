#include <gtest/gtest.h>

#include <algorithm>

#include "chat/calls.h"
#include "chat/prompt/reply_note.h"

namespace reprise::chat {
namespace {

const Json kZoom = tool(
    "zoom",
    R"({"type": "object", "properties": {"by": {"type": "number"}, "path": {"type": "string"}}})");

// Tokenises `text` as no tokenizer would, with one token for each letter. Markers stay whole.
Tokens by_letter(const std::string& text) {
  Tokens tokens;
  for (const Token token : tokenize(text)) {
    const bool is_ascii = static_cast<unsigned char>(vocabulary().piece(token).back()) < 0x80U;
    if (vocabulary().is_marker(token) || !is_ascii) {
      tokens.push_back(token);
      continue;
    }
    for (const char c : vocabulary().piece(token)) tokens.push_back(tokenize({c}).at(0));
  }
  return tokens;
}

// A conversation and a builder that remembers its replies. fresh_tokens() gives the prompt from a
// builder that remembers nothing, for comparison.
struct Chat {
  std::string source;
  storage::NoteCache metadata{1U << 20U};
  PromptBuilder subject{vocabulary(), {.template_source = source}, metadata};
  Conversation conversation{.messages = {rules("be brief"), user("go")}, .tools = {kZoom}};
  Tokens predicted;  // next_turn_prefix() after the last reply

  // Acts as if the model had generated `tokens`, and as if a client had sent the reply back with a
  // next message. Returns the prompt followed by the reply, which is what the cache would hold.
  Tokens reply(Tokens tokens) {
    Prompt prompt = subject.prompt(conversation);
    const Delta delta = prompt.parser.finish(spell(tokens));
    Message& message =
        conversation.messages.emplace_back(assistant(delta.content, delta.reasoning));
    for (const CallDelta& call : delta.calls) {
      // nlohmann::json sorts the keys, as some clients do.
      message.calls.push_back({"call00003", call.name, nlohmann::json::parse(call.arguments)});
    }
    prompt.tokens.insert(prompt.tokens.end(), tokens.begin(), tokens.end());
    tokens.push_back(*vocabulary().eos());
    prompt.remember(tokens);
    predicted = prompt.next_turn_prefix(tokens);
    conversation.messages.push_back(delta.calls.empty() ? user("more") : result("seen"));
    if (!delta.calls.empty()) conversation.messages.back().call_id = "call00003";
    return prompt.tokens;
  }

  Message& last_reply() { return conversation.messages.end()[-2]; }
  Tokens tokens() const { return subject.prompt(conversation).tokens; }
  Tokens fresh_tokens() const { return prompt_builder(source).prompt(conversation).tokens; }
  bool goes_on_from(const Tokens& seen) const {
    return common_prefix(tokens(), seen) == length(seen);
  }
};

// The text of a reply that makes `call`, with all that the template renders between its header and
// the call.
std::string whole_reply(const Chat& chat, const ToolCall& call) {
  Conversation answered = chat.conversation;
  answered.messages.push_back({.role = Role::kAssistant, .reasoning = "so", .calls = {call}});
  answered.messages.back().calls[0].id = "call00001";
  answered.messages.push_back(result("seen"));
  const std::string prompt = chat.subject.text(chat.conversation);
  const std::string text = chat.subject.text(answered);
  const std::string calls = generated_calls(chat.subject, {call});
  if (!text.starts_with(prompt)) return preamble(chat.subject, chat.conversation) + calls;
  const std::string reply = chat.subject.format().primer + text.substr(prompt.size());
  const std::string_view lead = before(calls, "zoom");
  return unprimed(chat.subject, std::string(before(reply, lead)) + calls);
}

// For comparing prompts whose call ids differ: a replayed result has the id that the model
// generated.
std::string without_digits(std::string text) {
  std::erase_if(text, [](char c) { return c >= '0' && c <= '9'; });
  return text;
}

// Wherever the next prompt's text extends the reply's text, its tokens must extend the reply's
// tokens.
TEST(Replay, GivesACallItsTokensInEveryTemplate) {
  for (const auto& [name, source] : tool_templates()) {
    SCOPED_TRACE(name);
    Chat chat{source};
    const std::string before = chat.subject.text(chat.conversation);
    const ToolCall call{.name = "zoom", .arguments = {{"path", "a bamo"}, {"by", 1.0}}};
    const std::string text = whole_reply(chat, call);
    const Tokens seen = chat.reply(by_letter(text));
    chat.last_reply().calls.at(0).arguments["by"] = 1;

    // Some templates write an earlier turn's header, or what is before it, in another way.
    const bool can = chat.subject.text(chat.conversation).starts_with(before);
    EXPECT_EQ(chat.goes_on_from(seen), can) << text;
    if (chat.goes_on_from(seen)) {
      const std::string rest = spell(TokenView(chat.tokens()).subspan(seen.size()));
      EXPECT_TRUE(contains(rest, "seen"));
      EXPECT_TRUE(without_digits(spell(chat.fresh_tokens())).ends_with(without_digits(rest)))
          << rest;
    }

    chat.last_reply().calls.at(0).arguments["by"] = 2;
    EXPECT_EQ(chat.tokens(), chat.fresh_tokens());
  }
}

TEST(Replay, TakesAnArgumentAtItsDefaultForAnAbsentOne) {
  Chat chat{own_templates().at("hermes")};
  chat.conversation.tools = {tool("zoom", R"({"type": "object", "properties": {
    "by": {"type": "number", "default": 1}, "fast": {"type": "boolean", "default": false},
    "steps": {"type": "array", "items": {"properties": {"all": {"default": false}}}}}})")};
  const ToolCall call{.name = "zoom", .arguments = Json::parse(R"({"by": 1, "steps": [{}]})")};
  const Tokens seen = chat.reply(by_letter(generated_calls(chat.subject, {call})));
  Json& arguments = chat.last_reply().calls.at(0).arguments;
  for (const char* same :
       {R"({"fast": false, "by": 1, "steps": [{"all": false}]})", R"({"steps": [{}]})"}) {
    arguments = Json::parse(same);
    EXPECT_TRUE(chat.goes_on_from(seen)) << same;
  }
  arguments["fast"] = true;
  EXPECT_EQ(chat.tokens(), chat.fresh_tokens());
}

TEST(Replay, KeepsEveryReplyOfALongChatAndItsBoundaries) {
  Chat chat{own_templates().at("qwen")};
  for (int turn = 0; turn < 40; ++turn) {
    const Tokens seen =
        chat.reply(by_letter("<think> so bamo\n</think>\nit is bamo " + std::string(200, 'x')));
    ASSERT_TRUE(chat.goes_on_from(seen));
  }
  const Prompt prompt = chat.subject.prompt(chat.conversation);
  const auto after = [&](Position at) { return spell(TokenView(prompt.tokens).subspan(at)); };
  EXPECT_EQ(after(prompt.boundaries.turn_start), "\nmore<|im_end|>\n<|im_start|>assistant\n");
  EXPECT_EQ(after(prompt.boundaries.prompt_end), "<|im_start|>assistant\n");
}

TEST(Replay, LeavesAnEditedReplyToTheTemplate) {
  for (std::string Message::* part : {&Message::content, &Message::reasoning}) {
    Chat chat{own_templates().at("qwen")};
    chat.reply(by_letter("<think>so bamo</think>it is bamo"));
    ASSERT_NE(chat.tokens(), chat.fresh_tokens());
    chat.last_reply().*part += "!";
    EXPECT_EQ(chat.tokens(), chat.fresh_tokens());
  }
}

TEST(Replay, NeverBringsBackReasoningThatTheTemplateDrops) {
  for (const std::string kept : {"false", "loop.last"}) {
    std::string source = own_templates().at("qwen");
    source.insert(source.find("m.thinking"), kept + " and ");
    for (const char* text : {"<think>so</think>so bamo", "<think></think>so bamo"}) {
      Chat chat{source};
      chat.reply(by_letter(text));
      EXPECT_EQ(chat.tokens(), chat.fresh_tokens()) << kept << text;
    }
  }
}

TEST(Replay, KeepsMarkersInContentAsText) {
  Chat token{own_templates().at("qwen")};
  token.reply(by_letter("a bamo </tool_call>"));
  EXPECT_EQ(token.tokens(), token.fresh_tokens());

  Chat text{own_templates().at("qwen")};
  Tokens letters = by_letter("a bamo <");
  for (const Token more : by_letter("|im_end|>")) letters.push_back(more);
  EXPECT_TRUE(text.goes_on_from(text.reply(letters)));
  EXPECT_EQ(markers_in(text.tokens()), markers_in(text.fresh_tokens()));
}

TEST(Replay, WorksThroughAnotherBuilderOfTheSameTemplateOnly) {
  Chat chat{own_templates().at("qwen")};
  chat.reply(by_letter("it is bamo"));
  const auto tokens = [&](const std::string& source) {
    return PromptBuilder(vocabulary(), {.template_source = source}, chat.metadata)
        .prompt(chat.conversation)
        .tokens;
  };
  EXPECT_EQ(tokens(chat.source), chat.tokens());
  EXPECT_EQ(tokens(own_templates().at("hermes")), chat.fresh_tokens());
}

TEST(Replay, PassesOverAReplyThatIsNotWhole) {
  const Chat chat{own_templates().at("qwen")};
  const Prompt prompt = chat.subject.prompt(chat.conversation);
  Tokens half = tokenize("é");
  half.pop_back();
  for (const Tokens& tokens :
       {Tokens(), half, tokenize("<tool_call><function=zoom><parameter=path>")}) {
    EXPECT_NO_THROW(prompt.remember(tokens));
    EXPECT_EQ(prompt.next_turn_prefix(tokens), Tokens());
  }
}

TEST(Replay, ServesNoOtherScope) {
  Chat chat{own_templates().at("qwen")};
  chat.conversation.scope = hash("one");
  EXPECT_TRUE(chat.goes_on_from(chat.reply(by_letter("it is bamo"))));
  for (const Scope other : {Scope{}, hash("two")}) {
    chat.conversation.scope = other;
    EXPECT_EQ(chat.tokens(), chat.fresh_tokens());
  }
}

// The tokens of a next reply in `chat` that reasons and then says `rest`.
Tokens reply_with_reasoning(const Chat& chat, const std::string& rest) {
  return by_letter(
      unprimed(chat.subject, preamble(chat.subject, chat.conversation, "so bami") + rest));
}

// Plays a turn without reasoning, and then one with reasoning, which includes a call if the
// template can call tools. Returns the last prompt followed by its reply.
Tokens two_turns(Chat& chat, bool sends_reasoning) {
  const auto reply = [&](const std::string& rest) {
    Tokens seen = chat.reply(reply_with_reasoning(chat, rest));
    if (!sends_reasoning) chat.last_reply().reasoning.clear();
    return seen;
  };
  const bool has_tools = chat.subject.format().tools.has_value();
  if (!has_tools) chat.conversation.tools.clear();
  chat.reply(by_letter(answer_tag(chat.subject) + "a bamo"));
  if (has_tools) {
    reply(generated_calls(chat.subject,
                          {{.name = "zoom", .arguments = {{"path", "a"}, {"by", 1.0}}}}));
    EXPECT_EQ(chat.last_reply().calls.size(), 1U);
    EXPECT_EQ(chat.predicted, Tokens());
  }
  return reply(answer_tag(chat.subject) + "it is bamo");
}

// Checks the prediction of the next turn's prompt, and returns whether there was one.
bool expect_correct_prediction(const std::string& source, bool sends_reasoning) {
  Chat chat{source};
  const Tokens seen = two_turns(chat, sends_reasoning);
  if (chat.predicted.empty()) {
    // No prediction is right only if the template keeps the reasoning that it is sent.
    EXPECT_TRUE(!sends_reasoning || contains(chat.subject.text(chat.conversation), "so bami"));
    return false;
  }
  EXPECT_FALSE(chat.goes_on_from(seen));
  // The prediction has nearly all the tokens that are shared by clients that send the reasoning
  // back and clients that do not, whatever the user says next.
  const Tokens one = chat.tokens();
  chat.last_reply().reasoning = sends_reasoning ? "" : "so bami";
  chat.conversation.messages.back() = user("2");
  EXPECT_LE(common_prefix(one, chat.tokens()), length(chat.predicted) + 2);
  EXPECT_TRUE(chat.goes_on_from(chat.predicted));
  chat.last_reply().reasoning = sends_reasoning ? "so bami" : "";
  for (const char* text : {"next", "\nbana", " 2", "<|im_end|>", ""}) {
    chat.conversation.messages.back() = user(text);
    EXPECT_TRUE(chat.goes_on_from(chat.predicted)) << text;
  }
  return true;
}

TEST(NextTurnPrefix, BeginsTheNextPromptInEveryTemplate) {
  Templates templates = own_templates();
  templates.merge(real_templates());
  for (const auto& [name, source] : templates) {
    SCOPED_TRACE(name);
    expect_correct_prediction(source, /*sends_reasoning=*/true);
    expect_correct_prediction(source, /*sends_reasoning=*/false);
  }
}

TEST(NextTurnPrefix, IsGivenOnlyWhereHistoryIsRewritten) {
  std::string source = own_templates().at("qwen");
  EXPECT_FALSE(expect_correct_prediction(source, /*sends_reasoning=*/true));
  EXPECT_FALSE(expect_correct_prediction(source, /*sends_reasoning=*/false));
  source.insert(source.find("m.thinking"),
                "'user' not in messages[loop.index:] | map(attribute='role') | list and ");
  EXPECT_TRUE(expect_correct_prediction(source, /*sends_reasoning=*/true));
  EXPECT_TRUE(expect_correct_prediction(source, /*sends_reasoning=*/false));

  Chat plain{source};
  plain.reply(by_letter("it is bamo"));
  EXPECT_EQ(plain.predicted, Tokens());
}

TEST(ReplyNote, IsAbsentAfterAnyDamage) {
  const std::string bytes = encode({.start = 1, .end = 5, .tokens = {7, 8}, .arguments = "[]"});
  EXPECT_EQ(decode_note(bytes).value().tokens, Tokens({7, 8}));
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    std::string damaged = bytes;
    ++damaged[at];
    EXPECT_FALSE(decode_note(damaged));
    EXPECT_FALSE(decode_note(bytes.substr(0, at)));
  }
}

}  // namespace
}  // namespace reprise::chat
