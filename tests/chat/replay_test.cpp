#include <gtest/gtest.h>

#include <algorithm>

#include "chat/calls.h"
#include "chat/prompt/reply_note.h"

namespace reprise::chat {
namespace {

const Json kZoom = tool(
    "zoom",
    R"({"type": "object", "properties": {"by": {"type": "number"}, "path": {"type": "string"}}})");

// As no tokenizer would cut it: its words a letter a token.
Tokens by_letter(const std::string& text) {
  Tokens tokens;
  for (const Token token : tokenize(text)) {
    if (vocabulary().is_marker(token)) {
      tokens.push_back(token);
      continue;
    }
    for (const char c : vocabulary().piece(token)) tokens.push_back(tokenize({c}).at(0));
  }
  return tokens;
}

// A conversation with a prompt_builder that remembers, beside one that does not.
struct Chat {
  std::string source;
  storage::MetadataStore metadata{1U << 20U};
  PromptBuilder subject{vocabulary(), {.template_source = source}, metadata};
  Conversation conversation{.messages = {rules("be brief"), user("go")}, .tools = {kZoom}};
  Tokens foreseen;  // after the last reply

  // Returns the tokens that the model has then seen.
  Tokens reply(Tokens tokens) {
    Prompt prompt = subject.prompt(conversation);
    const Delta delta = prompt.parser.finish(spell(tokens));
    Message& message =
        conversation.messages.emplace_back(assistant(delta.content, delta.reasoning));
    for (const CallDelta& call : delta.calls) {
      // This sorts the keys.
      message.calls.push_back({"call00001", call.name, nlohmann::json::parse(call.arguments)});
    }
    prompt.tokens.insert(prompt.tokens.end(), tokens.begin(), tokens.end());
    tokens.push_back(*vocabulary().eos());
    prompt.remember(tokens);
    foreseen = prompt.next_turn_prefix(tokens);
    conversation.messages.push_back(delta.calls.empty() ? user("more") : result("seen"));
    return prompt.tokens;
  }

  Message& last_reply() { return conversation.messages.end()[-2]; }
  Tokens tokens() const { return subject.prompt(conversation).tokens; }
  Tokens fresh_tokens() const { return prompt_builder(source).prompt(conversation).tokens; }
  bool goes_on_from(const Tokens& seen) const {
    return common_prefix(tokens(), seen) == length(seen);
  }
};

// Wherever the template would let the prompt go on from the reply's text, it goes on from its
// tokens.
TEST(Replay, GivesACallItsTokensInEveryTemplate) {
  for (const auto& [name, source] : tool_templates()) {
    SCOPED_TRACE(name);
    Chat chat{source};
    const ReasoningTags tags = reasoning_tags(source);
    const std::string before = chat.subject.text(chat.conversation);
    const std::string thought = opens_reasoning(before, tags) ? "so" + std::string(tags.close) : "";
    const ToolCall call{.name = "zoom", .arguments = {{"path", "a bamo"}, {"by", 1.0}}};
    const Tokens seen = chat.reply(by_letter(thought + written(chat.subject, {call})));
    chat.last_reply().calls.at(0).arguments["by"] = 1;

    // Nemotron Nano 2 takes the think tag out of every earlier turn.
    EXPECT_EQ(chat.goes_on_from(seen), chat.subject.text(chat.conversation).starts_with(before));
    if (chat.goes_on_from(seen)) {
      const std::string rest = spell(TokenView(chat.tokens()).subspan(seen.size()));
      EXPECT_TRUE(spell(chat.fresh_tokens()).ends_with(rest) && contains(rest, "seen"));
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
  const Tokens seen = chat.reply(by_letter(written(chat.subject, {call})));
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

TEST(Replay, WorksThroughAnotherPrompterOfTheSameTemplateOnly) {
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

// What a model writes next in `chat` to think and then say `rest`.
Tokens thoughtful(const Chat& chat, const std::string& rest) {
  const ReasoningTags tags = reasoning_tags(chat.source);
  const bool opened = opens_reasoning(chat.subject.text(chat.conversation), tags);
  return by_letter(std::string(opened ? "" : tags.open) + "so bami" + std::string(tags.close) +
                   rest);
}

// A turn with no reasoning, then one that reasons, through a call if the template has those.
// Returns the tokens that the model has then seen.
Tokens two_turns(Chat& chat, bool sends_reasoning) {
  const ReasoningTags tags = reasoning_tags(chat.source);
  const auto reply = [&](const std::string& rest) {
    Tokens seen = chat.reply(thoughtful(chat, rest));
    if (!sends_reasoning) chat.last_reply().reasoning.clear();
    return seen;
  };
  const bool has_tools = find_tool_format(chat.source) != nullptr;
  if (!has_tools) chat.conversation.tools.clear();
  chat.reply(by_letter(std::string(tags.answer) + "a bamo"));
  if (has_tools) {
    reply(written(chat.subject, {{.name = "zoom", .arguments = {{"path", "a"}, {"by", 1.0}}}}));
    EXPECT_EQ(chat.last_reply().calls.size(), 1U);
    EXPECT_EQ(chat.foreseen, Tokens());
  }
  return reply(std::string(tags.answer) + "it is bamo");
}

// Returns whether anything was foreseen.
bool expect_true_foresight(const std::string& source, bool sends_reasoning) {
  Chat chat{source};
  const Tokens seen = two_turns(chat, sends_reasoning);
  if (chat.foreseen.empty()) {
    // Then the template keeps the reasoning that it is sent.
    EXPECT_TRUE(!sends_reasoning || contains(chat.subject.text(chat.conversation), "so bami"));
    return false;
  }
  EXPECT_FALSE(chat.goes_on_from(seen));
  // It has nearly all that clients of both kinds share, whatever the user says.
  const Tokens one = chat.tokens();
  chat.last_reply().reasoning = sends_reasoning ? "" : "so bami";
  chat.conversation.messages.back() = user("2");
  EXPECT_LE(common_prefix(one, chat.tokens()), length(chat.foreseen) + 2);
  EXPECT_TRUE(chat.goes_on_from(chat.foreseen));
  chat.last_reply().reasoning = sends_reasoning ? "so bami" : "";
  for (const char* text : {"more", "\nbana", " 2", "<|im_end|>", ""}) {
    chat.conversation.messages.back() = user(text);
    EXPECT_TRUE(chat.goes_on_from(chat.foreseen)) << text;
  }
  return true;
}

TEST(Foresight, BeginsTheNextPromptInEveryTemplate) {
  Templates templates = own_templates();
  templates.merge(real_templates());
  for (const auto& [name, source] : templates) {
    SCOPED_TRACE(name);
    expect_true_foresight(source, /*sends_reasoning=*/true);
    expect_true_foresight(source, /*sends_reasoning=*/false);
  }
}

TEST(Foresight, IsGivenOnlyWhereHistoryIsRewritten) {
  std::string source = own_templates().at("qwen");
  EXPECT_FALSE(expect_true_foresight(source, /*sends_reasoning=*/true));
  EXPECT_FALSE(expect_true_foresight(source, /*sends_reasoning=*/false));
  source.insert(source.find("m.thinking"),
                "'user' not in messages[loop.index:] | map(attribute='role') | list and ");
  EXPECT_TRUE(expect_true_foresight(source, /*sends_reasoning=*/true));
  EXPECT_TRUE(expect_true_foresight(source, /*sends_reasoning=*/false));

  Chat plain{source};
  plain.reply(by_letter("it is bamo"));
  EXPECT_EQ(plain.foreseen, Tokens());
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
