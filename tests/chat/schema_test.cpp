// The grammar must allow every value that is valid under a schema, and no invalid value may reach
// the client as a success.
#include <gtest/gtest.h>

#include "base/error.h"
#include "chat/calls.h"
#include "chat/random_schemas.h"

namespace reprise::chat {
namespace {

// The error that the check of a finished reply gives for `reply`, or "" if the reply passes.
std::string failure_of(const Prompt& prompt, const std::string& reply) {
  try {
    prompt.constraint.check(reply, /*is_whole=*/true);
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

// The JSON that the client gets if the model tries to generate `reply`, or else the reason why it
// gets none.
nlohmann::json delivered(const Prompt& prompt, const std::string& reply) {
  if (const std::string refusal = refusal_of(prompt.constraint, reply); !refusal.empty())
    return "grammar: " + refusal;
  if (std::string failure = failure_of(prompt, reply); !failure.empty()) return failure;
  const Delta message = ReplyParser(prompt.parser).finish(reply);
  return nlohmann::json::parse(message.calls.empty() ? message.content
                                                     : message.calls.front().arguments);
}

Prompt offering(const std::string& source, const Json& parameters) {
  return prompt_builder(source).prompt(asking({tool("f", parameters.dump())}));
}

std::string call_with(const std::string& source, const Json& arguments) {
  const PromptBuilder& subject = prompt_builder(source);
  return unprimed(subject, preamble(subject, asking({})) +
                               generated_calls(subject, {{.name = "f", .arguments = arguments}}));
}

nlohmann::json delivered_call(const std::string& family, const char* parameters,
                              const char* arguments) {
  const std::string& source = own_templates().at(family);
  return delivered(offering(source, Json::parse(parameters)),
                   call_with(source, Json::parse(arguments)));
}

Prompt asking_for(const Json& schema) {
  Conversation chat = asking({});
  chat.response_schema = schema;
  return prompt_builder(own_templates().at("hermes")).prompt(chat);
}

nlohmann::json delivered_document(const char* schema, const std::string& text) {
  return delivered(asking_for(Json::parse(schema)), text);
}

bool says(const nlohmann::json& outcome, const char* words) {
  return outcome.is_string() && contains(outcome.get<std::string>(), words);
}

TEST(Schemas, HoldEveryFamilysCalls) {
  for (const auto& [name, source] : format_templates()) {
    const FormatLimits limits{
        .lacks_escapes = contains(source, "<|tool_call_start|>") && name != "lfm",
        .lacks_types = tool_format(source).values == ValueSyntax::kNested};
    RandomSchemas generator(hash(name).low, limits);
    for (int round = 0; round < (own_templates().contains(name) ? 30 : 8); ++round) {
      const auto [schema, valid, invalid] = generator.arguments();
      SCOPED_TRACE(name + ": " + schema.dump());
      const Prompt prompt = offering(source, schema);
      const std::string reply = call_with(source, valid);
      const nlohmann::json outcome = delivered(prompt, reply);
      EXPECT_EQ(outcome, nlohmann::json(valid)) << reply;
      EXPECT_NE(delivered(prompt, call_with(source, invalid)), nlohmann::json(invalid));
      if (outcome != nlohmann::json(valid)) break;
    }
  }
}

TEST(Schemas, HoldADocument) {
  RandomSchemas generator(1, {});
  for (int round = 0; round < 100; ++round) {
    const auto [schema, valid, invalid] = generator.arguments();
    const Prompt prompt = asking_for(schema);
    SCOPED_TRACE(schema.dump());
    ASSERT_EQ(delivered(prompt, valid.dump(round % 3 - 1)), nlohmann::json(valid));
    ASSERT_TRUE(delivered(prompt, invalid.dump()).is_string()) << invalid;
  }
}

TEST(Schemas, AreEnforcedByTheGrammarWhereItCan) {
  for (const auto& [schema, valid, invalid] : std::vector<std::array<const char*, 3>>{
           {R"({"properties": {"a": {}, "b": {}}, "required": ["a"]})", R"({"b": 1, "a": 2})",
            R"({"b": 1})"},
           {R"({"properties": {"a": {}}})", R"({"a": 1, "ab": 2})", R"({"a": 1, "a": 2})"},
           {R"({"allOf": [{"type": "integer", "minimum": 2}, {"maximum": 3}]})", "3", "4"},
           {R"({"type": "object", "minProperties": 2})", R"({"a": 1, "b": 2})", R"({"a": 1})"},
           {R"({"type": "object", "maxProperties": 1})", R"({"a": 1})", R"({"a": 1, "b": 2})"},
           {R"({"patternProperties": {"^x": {"type": "null"}}, "additionalProperties": false})",
            R"({"xa": null})", R"({"y": null})"},
           {R"({"propertyNames": {"enum": ["a"]}})", R"({"a": 1})", R"({"b": 1})"},
           {R"({"const": {"a": [1], "b": null}})", R"({"b": null, "a": [1]})",
            R"({"b": null, "a": []})"},
           {R"({"type": "string", "maxLength": 2})", R"("\/\ud83d\ude00")", R"("abc")"},
           {R"({"$id": "urn:x:root", "items": {"$ref": "urn:x:n"},
               "$defs": {"n": {"$id": "urn:x:n", "type": "null"}}})",
            "[null]", "[1]"},
           {R"({"$id": "not a URI", "$ref": "#/$defs/List[a b]",
               "$defs": {"List[a b]": {"type": "null"}}})",
            "null", "1"},
           // One pattern that is no regular expression leaves the others in force.
           {R"({"properties": {"a": {"pattern": "(("}, "b": {"pattern": "^x$"}}})",
            R"({"a": "y", "b": "x"})", R"({"b": "y"})"}}) {
    EXPECT_EQ(delivered_document(schema, valid), nlohmann::json::parse(valid)) << schema;
    EXPECT_TRUE(says(delivered_document(schema, invalid), "grammar: ")) << schema;
  }
}

TEST(Schemas, NameTheKeywordThatAFinishedReplyBreaks) {
  for (const auto& [schema, text, words] : std::vector<std::array<const char*, 3>>{
           {R"({"properties": {"a": {"uniqueItems": true, "nullable": true}}})", R"({"a": [1, 1]})",
            "#/a"},
           {R"({"uniqueItems": true, "nullable": true})", "[1, 1]", "(uniqueItems)"},
           {R"({"contains": {"const": 2}})", "[1]", "(contains)"},
           {R"({"oneOf": [{"type": "integer"}, {"minimum": 0}]})", "1", "(oneOf)"},
           {R"({"if": {"required": ["a"]}, "then": {"required": ["b"]}})", R"({"a": 1})",
            "(required)"},
           {R"({"dependencies": {"a": ["b"]}})", R"({"a": 1})", "\"b\""}}) {
    const nlohmann::json outcome = delivered_document(schema, text);
    EXPECT_TRUE(says(outcome, "breaks its schema") && says(outcome, words)) << outcome;
  }
}

TEST(Schemas, MayReferToThemselves) {
  for (const char* schema :
       {R"({"$ref": "#"})", R"({"anyOf": [{"$ref": "#"}, {"type": "number"}]})"})
    EXPECT_EQ(delivered_document(schema, "1"), 1) << schema;
}

TEST(Schemas, LeaveACutReplyUnchecked) {
  EXPECT_NO_THROW(asking_for({{"type", "array"}}).constraint.check("[1, ", /*is_whole=*/false));
}

TEST(Schemas, ThatAreWrongOrEmptyAreRefusedForADocument) {
  for (const char* schema : {R"({"type": "town"})", R"({"$ref": "other.json"})", R"({"enum": []})",
                             R"({"type": "integer", "minimum": 2, "maximum": 1})"}) {
    EXPECT_THROW(asking_for(Json::parse(schema)), Error) << schema;
  }
}

TEST(Schemas, GiveARawValueTheTypeOfItsBranch) {
  const char* either = R"({"oneOf": [
    {"properties": {"kind": {"const": "a"}, "v": {"type": "string"}}, "required": ["kind"]},
    {"properties": {"kind": {"const": "b"}, "v": {"type": "integer"}}, "required": ["kind"]}]})";
  for (const char* arguments : {R"({"kind": "a", "v": "12"})", R"({"kind": "b", "v": 12})"})
    EXPECT_EQ(delivered_call("qwen", either, arguments), nlohmann::json::parse(arguments));
}

TEST(Schemas, ReferToTheToolsRootFromAnArgument) {
  const char* tree = R"({"required": ["name"], "properties": {"name": {"type": "string"},
    "children": {"type": "array", "items": {"$ref": "#"}}}})";
  const char* arguments = R"({"children": [{"name": "b"}], "name": "a"})";
  for (const char* family : {"qwen", "gemma", "hermes", "nested"})
    EXPECT_EQ(delivered_call(family, tree, arguments), nlohmann::json::parse(arguments)) << family;
}

TEST(Schemas, MayNameKeysThatHoldMarkup) {
  const Json odd = Json::parse(R"({"properties": {"a:\"b<": {"type": "boolean"}}})");
  for (const char* family : {"qwen", "gemma", "glm"}) {
    const std::string& source = own_templates().at(family);
    std::string reply = call_with(source, {{"KEY", true}});
    reply.replace(reply.find("KEY"), 3, "a:\"b<");
    EXPECT_EQ(delivered(offering(source, odd), reply), nlohmann::json({{"a:\"b<", true}}));
  }
}

TEST(Schemas, KeepMarkupInADocumentsString) {
  Conversation chat = asking({tool("f", "{}")});
  chat.response_schema = Json::object();
  for (const auto& [name, source] : own_templates()) {
    const PromptBuilder& subject = prompt_builder(source);
    if (!subject.format().primer.empty()) continue;
    const Json document{"\\\" " + subject.format().close +
                        generated_calls(subject, {{.name = "f"}})};
    const std::string reply = preamble(subject, chat) + answer_tag(subject) + document.dump();
    EXPECT_EQ(delivered(subject.prompt(chat), reply), nlohmann::json(document)) << name;
  }
}

TEST(Schemas, AllowAQuotedKeyWhereKeysAreBare) {
  const Prompt prompt = offering(own_templates().at("gemma"), Json::object());
  EXPECT_EQ(delivered(prompt, R"(<|tool_call>call:f{m:{<|"|>a:b<|"|>:1,"c":2}}<tool_call|>)"),
            nlohmann::json::parse(R"({"m": {"a:b": 1, "c": 2}})"));
}

TEST(Schemas, CheckACallThatNoGrammarHeld) {
  const Prompt prompt = offering(own_templates().at("qwen"), {{"required", {"a"}}});
  EXPECT_TRUE(contains(failure_of(prompt, "<function=f>\n</function>\n</tool_call>"), "required"));
}

TEST(Schemas, OfTheLargestSizeAreEnforced) {
  Json wide{{"type", "object"}, {"additionalProperties", false}};
  Json listed;
  for (int i = 0; i < 3000; ++i) wide["properties"]["k" + std::to_string(i)] = {{"maximum", i}};
  for (int i = 0; i < 19'000; ++i) listed["enum"].push_back("w" + std::to_string(i * 7919));
  const char* text = R"({"k999": 5, "k0": 0, "k2999": "a"})";
  EXPECT_EQ(delivered(asking_for(wide), text), nlohmann::json::parse(text));
  EXPECT_TRUE(says(delivered(asking_for(wide), R"({"k3000": 0})"), "grammar: "));
  EXPECT_EQ(delivered(asking_for(listed), R"("w7919")"), "w7919");
  EXPECT_TRUE(says(delivered(asking_for(listed), R"("w7918")"), "grammar: "));
}

TEST(Schemas, OfTheMostToolsAreEnforced) {
  std::vector<Json> tools;
  for (int i = 0; i < 2048; ++i) {
    const std::string name = i == 0 ? "f" : "f" + std::to_string(i);
    const Json parameters{
        {"properties", {{name, {{"type", "integer"}}}, {"b", {{"type", "array"}}}}}};
    tools.push_back(tool(name, parameters.dump()));
  }
  for (const char* family : {"qwen", "llama"}) {
    const std::string& source = own_templates().at(family);
    EXPECT_EQ(
        delivered(prompt_builder(source).prompt(asking(tools)), call_with(source, {{"f", 1}})),
        nlohmann::json({{"f", 1}}));
  }
}

// It would time out if every combination of the unions were a form.
TEST(Schemas, ThatMultiplyAreFollowedInPart) {
  Json schema;
  for (int i = 0; i < 200; ++i) {
    const std::string name = std::to_string(i);
    schema["allOf"].push_back(
        {{"anyOf", {{{"required", {"a" + name}}}, {{"properties", {{name, {{"$ref", "#"}}}}}}}}});
  }
  EXPECT_EQ(delivered(asking_for(schema), R"({"7": {}})"), nlohmann::json::parse(R"({"7": {}})"));
}

TEST(CustomTools, HaveTheirInputCheckedAgainstTheirGrammar) {
  const std::string& source = own_templates().at("qwen");
  const auto failure = [&](const InputGrammar& grammar, const std::string& input) {
    Conversation chat = asking(
        {tool("f", R"({"required": ["input"], "properties": {"input": {"type": "string"}}})")});
    chat.input_grammars["f"] = grammar;
    return failure_of(prompt_builder(source).prompt(chat), call_with(source, {{"input", input}}));
  };
  const InputGrammar lines{"start: line+ \"end\"\nline: \"+\" /.*/ LF\n%import common.LF"};
  EXPECT_EQ(failure(lines, "+é\n+b\nend"), "");
  EXPECT_TRUE(contains(failure(lines, "+a\nb\nend"), "line 2"));
  EXPECT_TRUE(contains(failure(lines, "+a\n"), "too early"));
  EXPECT_EQ(failure({"[0-9]+/x", /*is_lark=*/false}, "12/x"), "");
  EXPECT_NE(failure({"[0-9]+/x", /*is_lark=*/false}, "12/y"), "");
  EXPECT_EQ(failure({"not Lark"}, "a"), "");
}

}  // namespace
}  // namespace reprise::chat
