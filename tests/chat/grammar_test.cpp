// A sampler with random logits, constrained by a reply's grammar, must still generate what the
// request asked for.
#include <gtest/gtest.h>

#include <random>

#include "base/error.h"
#include "chat/calls.h"
#include "engine/sampling/sampler.h"

namespace reprise::chat {
namespace {

const Json kMove = tool("move", R"({"type": "object", "additionalProperties": false,
  "required": ["to", "speed", "why"],
  "properties": {"to": {"$ref": "#/$defs/place"}, "speed": {"enum": ["slow", "fast"]},
    "why": {"type": "string"}, "quiet": {"type": "boolean"}},
  "$defs": {"place": {"type": "object", "required": ["x"], "additionalProperties": false,
    "properties": {"x": {"type": "integer", "minimum": 1, "maximum": 9}}}}})");
const Json kWait =
    tool("wait", R"({"type": "object", "properties": {}, "additionalProperties": false})");

// Generates a reply that begins with `start`, and goes on from random logits. Tokens that end the
// reply, the reasoning or a string are favoured, so that the reply ends in time.
std::string random_reply(const Prompt& prompt, const std::string& source, unsigned seed,
                         const std::string& start = "") {
  const ToolFormat& format = tool_format(source);
  const std::string end = fill_wildcards(format.value_end, "", "why");
  const Tokens favoured = tokenize(end + format.before_key + end + format.after_arguments.front() +
                                   format.quote + prompt_builder(source).format().close + "\"',')");
  const Tokens first = tokenize(unprimed(prompt_builder(source), start));
  engine::Sampler sampler(vocabulary(), {.temperature = 0, .constraint = prompt.constraint}, {}, 1);
  std::mt19937 random(seed);
  std::vector<float> logits(vocabulary().size());
  for (Tokens tokens; tokens.size() < 5000;) {
    for (float& logit : logits) logit = static_cast<float>(random() % 1000);
    logits[*vocabulary().eos()] = 3000;
    if (tokens.size() / favoured.size() % 2 == 1)
      logits[favoured[tokens.size() % favoured.size()]] = 2000;
    if (tokens.size() < first.size()) logits[first[tokens.size()]] = 4000;
    const Token token = sampler.choose(logits, {}).token;
    if (vocabulary().ends_reply(token)) return spell(tokens);
    tokens.push_back(token);
  }
  return "(never ended)";
}

void expect_move(const Delta& reply) {
  ASSERT_EQ(reply.calls.size(), 1);
  EXPECT_EQ(reply.calls[0].name, "move");
  Json arguments = Json::parse(reply.calls[0].arguments);
  EXPECT_TRUE(arguments["speed"] == "slow" || arguments["speed"] == "fast");
  EXPECT_TRUE(arguments["why"].is_string());
  EXPECT_TRUE(arguments["to"]["x"] >= 1 && arguments["to"]["x"] <= 9);
  EXPECT_TRUE(arguments.size() == 3 || (arguments.size() == 4 && arguments["quiet"].is_boolean()));
}

TEST(Grammar, ForcesANamedToolWithArgumentsThatFit) {
  Conversation chat = asking({kWait, kMove});
  chat.tool_choice = ToolChoice::kRequired;
  chat.required_tool = "move";
  for (const auto& [name, source] : format_templates()) {
    const Prompt prompt = prompt_builder(source).prompt(chat);
    for (unsigned seed = 0; seed < 3; ++seed) {
      const std::string text = random_reply(prompt, source, seed);
      SCOPED_TRACE(name + ": " + text);
      expect_move(ReplyParser(prompt.parser).finish(text));
    }
  }
}

TEST(Grammar, HoldsACallOnceItBeginsAndLeavesTheRestFree) {
  for (const auto& [name, source] : own_templates()) {
    SCOPED_TRACE(name);
    const PromptBuilder& subject = prompt_builder(source);
    const ToolFormat& format = tool_format(source);
    const std::string opener =
        format.openers.empty()
            ? format.lead() + "move" + fill_wildcards(format.after_name[0], "0", "move")
            : format.openers.front();
    Conversation chat = asking({kMove});
    chat.thinking = true;
    chat.parallel_calls = false;
    Prompt prompt = subject.prompt(chat);
    const std::string thought = preamble(subject, chat, "so");
    for (const std::string& text : {std::string(), std::string("a < b"), thought + "a"}) {
      EXPECT_EQ(random_reply(prompt, source, 0, text), text);
    }
    for (const std::string& start : {preamble(subject, chat), thought}) {
      if (!start.empty() && !subject.format().primer.empty()) continue;
      const std::string text = random_reply(prompt, source, 0, start + opener);
      SCOPED_TRACE(text);
      expect_move(ReplyParser(prompt.parser).finish(text));
    }

    chat.tool_choice = ToolChoice::kNone;
    const std::string text = random_reply(subject.prompt(chat), source, 0, opener);
    EXPECT_FALSE(contains(subject.format().primer + text, trim_start(opener)));
  }
}

TEST(Grammar, LeavesReasoningFree) {
  const std::string& source = own_templates().at("qwen");
  Conversation chat = asking({kMove});
  chat.thinking = true;
  const std::string text = "<think>a <tool_call>\n<function=NAME> is a call</think>b";
  EXPECT_EQ(random_reply(prompt_builder(source).prompt(chat), source, 0, text), text);
}

TEST(Grammar, AllowsOneCallIfCallsMayNotBeParallel) {
  for (const auto& [name, source] : own_templates()) {
    if (tool_format(source).next.empty()) continue;
    const PromptBuilder& subject = prompt_builder(source);
    Conversation chat = asking({kWait});
    const std::string two =
        preamble(subject, chat) + generated_calls(subject, {{.name = "wait"}, {.name = "wait"}});
    for (const std::size_t count : {2, 1}) {
      chat.parallel_calls = count > 1;
      Prompt prompt = subject.prompt(chat);
      EXPECT_EQ(prompt.parser.finish(random_reply(prompt, source, 0, two)).calls.size(), count)
          << name;
    }
  }
}

TEST(Grammar, HoldsTheContentToAResponseSchemaWithOrWithoutTools) {
  for (const auto& [name, source] : format_templates()) {
    Conversation chat = asking({});
    chat.response_schema = kMove["parameters"];
    for (int tools = 0; tools < 2; ++tools, chat.tools.push_back(kWait)) {
      Prompt prompt = prompt_builder(source).prompt(chat);
      const PromptBuilder& subject = prompt_builder(source);
      const std::string start = preamble(subject, chat) + answer_tag(subject) + "{\"to";
      const std::string text = random_reply(prompt, source, 0, start);
      SCOPED_TRACE(name + ": " + text);
      expect_move({.calls = {{.name = "move", .arguments = prompt.parser.finish(text).content}}});
    }
  }
}

TEST(Grammar, TakesAnyToolSchema) {
  std::vector<Json> tools;
  for (const std::string property :
       {"{}",
        "true",
        "false",
        "7",
        R"({"type": "STRING"})",
        R"({"type": ["integer", "null"]})",
        R"({"type": "string", "maxLength": 1e12, "format": "colour"})",
        R"({"type": "array", "items": {"type": "string", "pattern": "^(?!a)\\1"}})",
        R"({"type": "array", "uniqueItems": true, "minItems": 1000000, "maxItems": 99999999})",
        R"({"type": "integer", "minimum": 2, "maximum": 1})",
        R"({"enum": []})",
        R"({"anyOf": []})",
        R"({"type": "number", "multipleOf": 1e-30, "maximum": 1e300})",
        R"({"enum": ["", "a\"\n\\/\u007f", 1, null, {}]})",
        R"({"$ref": "#"})",
        R"({"$ref": "#/nowhere"})",
        R"({"$ref": "#/properties/a"})",
        R"({"$ref": "other.json"})",
        R"({"not": {}, "if": {}})",
        R"({"type": "object", "properties": [], "required": "a", "additionalProperties": 1})",
        R"({"oneOf": [{"type": "object"}, {"type": "object", "propertyNames": {}}]})"}) {
    tools.push_back(tool("t" + std::to_string(tools.size()),
                         R"({"required": ["a"], "properties": {"a": )" + property + "}}"));
  }
  tools.push_back(tool("empty", "{}"));
  Json& wide = tools.emplace_back(tool("wide \"one\"", "{}"))["parameters"];
  for (int i = 0; i < 70; ++i) {
    wide["properties"][std::to_string(i)] = {{"type", "boolean"}};
    wide["required"].push_back(std::to_string(i));
  }
  for (const auto& [name, source] : own_templates()) {
    const PromptBuilder& subject = prompt_builder(source);
    const std::string text = preamble(subject, asking({})) +
                             generated_calls(subject, {{.name = "t0", .arguments = {{"a", 1}}}});
    EXPECT_EQ(random_reply(subject.prompt(asking(tools)), source, 0, text), unprimed(subject, text))
        << name;
  }
}

TEST(Grammar, TakesAnAgentsToolsInEveryTemplate) {
  Json parameters = Json::parse(R"({"$schema": "http://json-schema.org/draft-07/schema#",
    "type": "object", "additionalProperties": false, "required": ["url"], "properties": {
    "url": {"type": "string", "format": "uri", "maxLength": 9007199254740991},
    "limit": {"type": ["integer", "null"], "exclusiveMinimum": 0, "maximum": 9007199254740991},
    "mode": {"anyOf": [{"const": "a"}, {"type": "null"}], "default": null},
    "env": {"type": "object", "additionalProperties": {}, "propertyNames": {"type": "string"}},
    "none": {"type": "object", "properties": {}}, "any": {}, "list": {"type": "array"},
    "steps": {"type": "array", "items": {"type": "object", "properties": {"type": {"enum": [1]}}}}}})");
  std::vector<Json> tools{tool("empty", "{}")};
  while (tools.size() < 58) {
    parameters["description"] = std::string(1200, ' ') + std::to_string(tools.size());
    tools.push_back(tool("t" + std::to_string(tools.size()), parameters.dump()));
  }
  for (const auto& [name, source] : format_templates()) {
    SCOPED_TRACE(name);
    const PromptBuilder& subject = prompt_builder(source);
    const Conversation chat{.messages = {user("go")}, .tools = tools};
    const std::string text =
        preamble(subject, chat) +
        generated_calls(subject, {{.name = "t57", .arguments = {{"url", "urn:a"}}}});
    EXPECT_TRUE(
        random_reply(subject.prompt(chat), source, 0, text).starts_with(unprimed(subject, text)));
  }
}

TEST(Grammar, RefusesWhatCannotBeMet) {
  const PromptBuilder& subject = prompt_builder(own_templates().at("qwen"));
  Conversation chat = asking({});
  chat.tool_choice = ToolChoice::kRequired;
  EXPECT_THROW(subject.prompt(chat), Error);
  chat.tools = {kWait};
  chat.required_tool = "move";
  EXPECT_THROW(subject.prompt(chat), Error);

  chat = asking({});
  chat.response_schema = Json{{"$ref", "#/nowhere"}};
  EXPECT_THROW(subject.prompt(chat), Error);
}

}  // namespace
}  // namespace reprise::chat
