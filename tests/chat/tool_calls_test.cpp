#include <gtest/gtest.h>

#include <random>
#include <set>

#include "base/error.h"
#include "chat/calls.h"

namespace reprise::chat {
namespace {

const Json kEdit = tool("edit", R"({"type": "object", "properties": {
  "text": {"type": "string"}, "count": {"type": "integer"}, "by": {"type": "number"},
  "all": {"type": "boolean"}, "lines": {"type": "array", "items": {"type": "string"}},
  "note": {"anyOf": [{"type": "string"}, {"type": "null"}]}, "more": {"type": "object"}}})");
const Json kList = tool("fs.list-all", R"({"type": "object", "properties": {}})");

class RandomCalls {
 public:
  // `plain` avoids strings that need escapes, which LFM2.5's own template does not write. `nested`
  // avoids what nested values cannot express: null, and the difference between an empty array and
  // an empty string.
  explicit RandomCalls(bool plain, bool nested = false) : plain_(plain), nested_(nested) {}

  std::size_t below(std::size_t limit) { return random_() % limit; }

  std::string text() {
    std::vector<std::string> words{"  ",
                                   "\n",
                                   "\t",
                                   "007",
                                   "1.5",
                                   "true",
                                   "é",
                                   "😀",
                                   "\"",
                                   "{",
                                   "]",
                                   ")",
                                   ", ",
                                   ":",
                                   "<",
                                   "</tool_call>",
                                   "<|im_end|>",
                                   "</think>",
                                   "a</parameter>b",
                                   "bamo"};
    if (!plain_) words.insert(words.end(), {"'", "\\", "\\n", "\x01"});
    std::string text;
    for (std::size_t count = below(6); count > 0; --count) text += words[below(words.size())];
    return text;
  }

  ToolCall call() {
    if (below(8) == 0) return {.name = "fs.list-all"};
    Json all{{"text", text()},
             {"count", static_cast<int>(below(2000)) - 1000},
             {"by", below(2) == 0 ? 1e-7 : 2.5},
             {"all", below(2) == 0},
             {"lines", Json::array({text(), text()})},
             {"note", below(2) == 0 ? Json() : Json(text() + std::string(below(90), 'x'))},
             {"more", {{"a", {{"b", text()}}}, {"c", Json::array()}, {"d", {1, nullptr}}}}};
    if (nested_)
      all.merge_patch(
          {{"note", "a"}, {"more", {{"a", {{"b", "b"}}}, {"c", {2}}, {"d", {1, true}}}}});
    ToolCall call{.name = "edit"};
    for (const auto& [key, value] : all.items()) {
      if (below(3) > 0) call.arguments[key] = value;
    }
    return call;
  }

 private:
  bool plain_;
  bool nested_;
  std::mt19937 random_{1};  // NOLINT(bugprone-random-generator-seed)
};

// Adds up the deltas, and checks their form.
void add(Delta& whole, const Delta& delta) {
  whole.reasoning += delta.reasoning;
  whole.content += delta.content;
  for (const CallDelta& call : delta.calls) {
    const bool is_first = call.index == std::ssize(whole.calls);
    ASSERT_TRUE(is_first || call.index + 1 == std::ssize(whole.calls));
    EXPECT_EQ(call.id.empty(), !is_first);
    EXPECT_EQ(call.name.empty(), !is_first);
    if (is_first) whole.calls.push_back({.index = call.index, .id = call.id, .name = call.name});
    whole.calls.back().arguments += call.arguments;
  }
}

Delta streamed(ReplyParser parser, std::string_view text, const std::function<std::size_t()>& cut,
               Ending ending = Ending::kOwn) {
  Delta whole;
  while (!text.empty()) {
    const std::string_view piece = text.substr(0, cut());
    add(whole, parser.feed(piece));
    text.remove_prefix(piece.size());
  }
  add(whole, parser.finish("", ending));
  return whole;
}

std::string show(const Delta& delta) {
  std::string text = delta.reasoning + "|" + delta.content;
  for (const CallDelta& call : delta.calls) text += "|" + call.name + call.arguments;
  return text;
}

// The message, which must be the same for the whole text and byte by byte.
std::string parse(const std::string& format, const std::string& text, Ending ending = Ending::kOwn,
                  const Conversation& chat = asking({kEdit})) {
  const ReplyParser parser = prompt_builder(own_templates().at(format)).prompt(chat).parser;
  std::string whole = show(ReplyParser(parser).finish(text, ending));
  EXPECT_EQ(show(streamed(parser, text, [] { return 1; }, ending)), whole);
  return whole;
}

void expect_calls(const Delta& whole, const std::vector<ToolCall>& calls) {
  EXPECT_EQ(whole.content, "");
  ASSERT_EQ(whole.calls.size(), calls.size());
  std::set<std::string> ids;
  for (std::size_t i = 0; i < calls.size(); ++i) {
    EXPECT_TRUE(ids.insert(whole.calls[i].id).second);
    EXPECT_EQ(whole.calls[i].name, calls[i].name);
    EXPECT_EQ(nlohmann::json::parse(whole.calls[i].arguments), nlohmann::json(calls[i].arguments));
  }
}

void expect_allowed(const Constraint& constraint, const std::string& text) {
  EXPECT_EQ(refusal_of(constraint, text), "") << text;
}

TEST(ToolCalls, ComeBackHoweverTheirTextIsCutAndFitTheGrammar) {
  for (const auto& [name, source] : tool_templates()) {
    const PromptBuilder& subject = prompt_builder(source);
    const Prompt prompt = subject.prompt(asking({kEdit, kList}));
    RandomCalls generator(contains(source, "<|tool_call_start|>") && name != "lfm",
                          tool_format(source).values == ValueSyntax::kNested);
    // One of DeepSeek's templates ends its calls after the second, however many follow.
    const bool is_own = own_templates().contains(name);
    const int rounds = is_own ? 40 : 8;
    for (int round = 0; round < rounds && !HasFailure(); ++round) {
      std::vector<ToolCall> calls(
          tool_format(source).next.empty() ? 1 : 1 + generator.below(is_own ? 3 : 2));
      for (ToolCall& call : calls) call = generator.call();
      const std::string text =
          unprimed(subject, preamble(subject, asking({kEdit})) + generated_calls(subject, calls));
      SCOPED_TRACE(name + ": " + text);
      expect_calls(ReplyParser(prompt.parser).finish(text), calls);
      expect_calls(streamed(prompt.parser, text, [] { return 1; }), calls);
      expect_calls(streamed(prompt.parser, text, [&] { return 1 + generator.below(12); }), calls);
      expect_allowed(prompt.constraint, text);
    }
  }
}

TEST(ToolCalls, HaveAFormatInEveryTemplateThatTakesTools) {
  Templates templates = own_templates();
  templates.merge(real_templates());
  for (const auto& [name, source] : templates) {
    EXPECT_EQ(prompt_builder(source).format().tools.has_value(),
              contains(source, "if tools") || contains(source, "tool_calls"))
        << name;
  }
}

TEST(ToolCalls, AreRefusedForATemplateWithNoKnownFormat) {
  Conversation chat = asking({kEdit});
  EXPECT_THROW(prompt_builder("").prompt(chat), Error);
  chat.tool_choice = ToolChoice::kNone;
  EXPECT_NO_THROW(prompt_builder("").prompt(chat));
}

TEST(ToolCalls, GiveOneMessageHoweverAnyTextIsCut) {
  RandomCalls generator(false);
  for (const auto& [name, source] : own_templates()) {
    const PromptBuilder& subject = prompt_builder(source);
    const ReplyParser parser = subject.prompt(asking({kEdit})).parser;
    const ReplyFormat& format = subject.format();
    for (int round = 0; round < 300; ++round) {
      std::string text = generator.below(2) == 0 ? "" : format.open() + generator.text();
      if (generator.below(2) == 0) text += format.close;
      text += generated_calls(subject, {generator.call()}) + generator.text();
      text.replace(generator.below(text.size()), generator.below(20), generator.text());
      ASSERT_EQ(show(streamed(parser, text, [&] { return 1 + generator.below(4); })),
                show(ReplyParser(parser).finish(text)))
          << text;
    }
  }
}

TEST(ToolCalls, StreamAStringAsItIsGenerated) {
  for (const auto& [name, source] : own_templates()) {
    const PromptBuilder& subject = prompt_builder(source);
    const std::string text =
        generated_calls(subject, {{.name = "edit", .arguments = {{"text", "ab~c"}}}});
    const Delta delta = subject.prompt(asking({kEdit}))
                            .parser.feed(unprimed(subject, preamble(subject, asking({})) +
                                                               text.substr(0, text.find('~'))));
    EXPECT_EQ(show(delta), R"(||edit{"text":"ab)") << name;
  }
}

std::string qwen_call(const std::string& text) {
  return "<tool_call>\n<function=edit>\n<parameter=text>\n" + text +
         "\n</parameter>\n</function>\n</tool_call>";
}

TEST(ToolCalls, InReasoningThatClosesAreReasoning) {
  for (const auto& [name, source] : tool_templates()) {
    const PromptBuilder& subject = prompt_builder(source);
    if (!subject.format().primer.empty()) continue;
    Conversation chat = asking({kEdit});
    chat.thinking = true;
    const ToolCall meant{.name = "edit", .arguments = {{"text", "b"}}};
    const std::string thought =
        "try " + generated_calls(subject, {{.name = "edit", .arguments = {{"text", "a"}}}}) +
        " or not";
    const std::string text = preamble(subject, chat, thought) + generated_calls(subject, {meant});
    SCOPED_TRACE(name + ": " + text);
    const Delta whole = streamed(subject.prompt(chat).parser, text, [] { return 1; });
    EXPECT_EQ(whole.reasoning, thought);
    expect_calls(whole, {meant});
  }
  EXPECT_EQ(parse("qwen", "<think>" + qwen_call("a") + "\n</think>\n"), qwen_call("a") + "|");
}

TEST(ToolCalls, CountAtTheEndOfReasoningThatNeverCloses) {
  const std::string a = qwen_call("a");
  const std::string b = qwen_call("b");
  for (const Ending ending : {Ending::kOwn, Ending::kCut}) {
    EXPECT_EQ(parse("qwen", "<think>so\n" + a + "\n" + b + "\n", ending),
              R"(so||edit{"text":"a"}|edit{"text":"b"})");
    EXPECT_EQ(parse("qwen", "<think>" + a + " is wrong\n" + b, ending),
              a + R"( is wrong||edit{"text":"b"})");
  }
  EXPECT_EQ(parse("qwen", "<think>" + a + " done"), R"(|done|edit{"text":"a"})");
  EXPECT_EQ(parse("qwen", "<think>" + a + " would be", Ending::kCut), a + " would be|");
  EXPECT_EQ(parse("qwen", "<think>use <tool_call> tags"), "use <tool_call> tags|");
  const std::string given_up = "<tool_call>\n<function=edit>\n<parameter=text>\nrm, no:";
  EXPECT_EQ(parse("qwen", "<think>" + given_up + "\n" + b), given_up + R"(||edit{"text":"b"})");
}

TEST(ToolCalls, InASecondBlockOfReasoningAreReasoning) {
  const std::string thought = "<think>so</think>\n<think>" + qwen_call("a") + " is wrong</think>";
  const std::string text = thought + qwen_call("b");
  EXPECT_EQ(parse("qwen", text), "so\n\n" + qwen_call("a") + R"( is wrong||edit{"text":"b"})");
  expect_allowed(prompt_builder(own_templates().at("qwen")).prompt(asking({kEdit})).constraint,
                 text);
}

TEST(ToolCalls, ThatTheRequestRulesOutAreDropped) {
  const std::string list = "<tool_call>\n<function=fs.list-all>\n</function>\n</tool_call>";
  Conversation chat = asking({kEdit, kList});
  chat.parallel_calls = false;
  EXPECT_EQ(parse("qwen", "<think>" + list + qwen_call("a"), Ending::kOwn, chat),
            "||fs.list-all{}");
  chat.allowed_tools = {"fs.list-all"};
  EXPECT_EQ(parse("qwen", qwen_call("a").substr(11), Ending::kOwn, chat), "|");
  EXPECT_EQ(parse("qwen", "<think>" + list + " no " + qwen_call("a"), Ending::kOwn, chat),
            list + " no|");
}

TEST(ToolCalls, ThatAreShownAsExamplesAreText) {
  const std::string fenced =
      "Like this:\n```\n<function=edit>\n<parameter=text>\na\n</parameter>\n</function>\n```";
  EXPECT_EQ(parse("qwen", fenced), "|" + fenced);
  EXPECT_EQ(parse("qwen", fenced + qwen_call("b")), "|" + fenced + R"(|edit{"text":"b"})");
  const std::string explained = R"({"name": "edit", "arguments": {}} would do it.)";
  EXPECT_EQ(parse("hermes", explained), "|" + explained);
}

TEST(ToolCalls, KeepAStringWholeWhereTheGrammarCorrectsTheMarkupAfterIt) {
  const Conversation chat = asking({tool("edit", R"({"required": ["text", "path"],
    "additionalProperties": false,
    "properties": {"text": {"type": "string"}, "path": {"type": "string"}}})")});
  const std::string text = "<tool_call>\n<function=edit>\n<parameter=text>\na\n</parameter>\n";
  const std::string path = "<parameter=path>\nb\n</parameter>\n";
  for (const std::string& rest : {"</function>\n" + path, path + "<parameter="}) {
    const std::string call = text + rest + "</function>\n</tool_call>";
    EXPECT_EQ(parse("qwen", call, Ending::kOwn, chat), R"(||edit{"text":"a","path":"b"})");
    expect_allowed(prompt_builder(own_templates().at("qwen")).prompt(chat).constraint, call);
  }
}

TEST(ToolCalls, DoNotBeginWithTheTagThatEndsAnAnswer) {
  const PromptBuilder& subject = prompt_builder(
      "{{ tools | tojson }}{% for m in messages %}{{ m.role }}<|is|>{{ m.content }}<|sep|> "
      "{% for c in m.tool_calls %}call<|is|>{{ c.function | tojson }}<|sep|> {% endfor %}"
      "{% endfor %}{% if add_generation_prompt %}assistant<|is|>{% endif %}");
  const Prompt prompt = subject.prompt(asking({kEdit}));
  expect_allowed(prompt.constraint, "Done.<|sep|>");
  EXPECT_EQ(show(ReplyParser(prompt.parser).finish("Done.<|sep|>")), "|Done.");
  EXPECT_EQ(show(ReplyParser(prompt.parser)
                     .finish(R"(<|sep|> call<|is|>{"name": "edit", "arguments": {}})")),
            "||edit{}");
}

TEST(ToolCalls, NeedNoOpenerBeforeAToolsName) {
  const std::string call = R"(edit{"text":"a"})";
  EXPECT_EQ(parse("qwen", "so\n" + qwen_call("a").substr(11)), "|so|" + call);
  EXPECT_EQ(parse("hermes", R"({"name": "edit", "arguments": {"text": "a"}})"), "||" + call);
  EXPECT_EQ(parse("indexed",
                  R"(<|one|>fn.edit:0<|with|>{"text": "a"}<|one|>fn.edit:1<|with|>{"text": "a"})"),
            "||" + call + "|" + call);
  EXPECT_EQ(parse("harmony", R"(<|channel|>commentary to=edit<|message|>{"text": "a"})"),
            "||" + call);
}

TEST(ToolCalls, KeepAnEndTagInAValue) {
  for (const std::string text :
       {"<a>\n  <b>4</parameter>\n</a>", "\n</parameter>\n", "</parameter>"}) {
    EXPECT_EQ(parse("qwen", qwen_call(text)), "||edit" + Json({{"text", text}}).dump());
  }
}

TEST(ToolCalls, TakeATypeThatTheModelStates) {
  for (const auto& [is_text, json] : {std::pair{"yes", R"("12")"}, std::pair{"no", "12"}}) {
    EXPECT_EQ(parse("typed", std::string(R"(<t:all><t:do name="edit"><t:arg key="new" text=")") +
                                 is_text + R"(">12</t:arg></t:do></t:all>)"),
              std::string(R"(||edit{"new":)") + json + "}");
  }
}

// This test would time out if the parser went over the held-back text again for each piece.
TEST(ToolCalls, AreParsedInLinearTime) {
  constexpr int kPieces = 300'000;
  const std::string call = qwen_call("a");
  for (const auto& [start, piece] : std::vector<std::pair<std::string, std::string>>{
           {"a", " "},
           {"<think>a", " "},
           {"<think>" + call, "a"},
           {"<tool_call>", "\n"},
           {call.substr(11), "a"},
           {"<tool_call><function=edit><parameter=more>", " "},
           {"", "<"}}) {
    ReplyParser parser = prompt_builder(own_templates().at("qwen")).prompt(asking({kEdit})).parser;
    Delta whole = parser.feed(start);
    for (int i = 0; i < kPieces; ++i) add(whole, parser.feed(piece));
    add(whole, parser.finish("b"));
    EXPECT_TRUE(whole.calls.size() == 1 || show(whole).size() > kPieces) << start;
  }
}

TEST(ToolCalls, TakeTheirTypesFromTheSchema) {
  const auto value = [](const std::string& key, const std::string& text) {
    const std::string message =
        parse("qwen", "<tool_call><function=edit><parameter=" + key + ">\n" + text +
                          "\n</parameter></function></tool_call>");
    return Json::parse(message.substr(message.find('{'))).at(key).dump();
  };
  EXPECT_EQ(value("text", "  12\n"), R"("  12\n")");
  EXPECT_EQ(value("text", "[1]"), R"("[1]")");
  EXPECT_EQ(value("count", " 12 "), "12");
  EXPECT_EQ(value("count", "many"), R"("many")");
  EXPECT_EQ(value("all", "True"), "true");
  EXPECT_EQ(value("note", "12"), R"("12")");
  EXPECT_EQ(value("unknown", "[1]"), "[1]");
}

TEST(ToolCalls, ParsePython) {
  EXPECT_EQ(
      parse(
          "lfm",
          R"(<|tool_call_start|>[edit(text='\x41\'\d\U0001F600', lines=("a",),)]<|tool_call_end|>ok)"),
      R"(|ok|edit{"text":"\u0041'\\d\ud83d\ude00","lines":["a"]})");
}

TEST(ToolCalls, KeepAnApostropheThatWasNotEscaped) {
  const std::string text =
      "<|tool_call_start|>[edit(text='it's 'a' or 'b'', lines=['' ], more={'k': 'l'})]"
      "<|tool_call_end|>";
  EXPECT_EQ(parse("lfm", text),
            R"(||edit{"text":"it's 'a' or 'b'","lines":[""],"more":{"k":"l"}})");
  expect_allowed(prompt_builder(own_templates().at("lfm")).prompt(asking({kEdit})).constraint,
                 text);
}

TEST(ToolCalls, LeaveOtherTextAsContent) {
  for (const auto& [format, text] : std::vector<std::pair<std::string, std::string>>{
           {"qwen", "a <tool_call> b \n"},
           {"hermes", "<tool_call>{\"na"},
           {"hermes", R"(as in {"name": "edit", "arguments": {}})"},
           {"qwen", "write `<function=edit>` or <function=other></function>"},

           {"glm", "a <tool_call> is a tag\n"},
           {"llama", R"({"name": "Ada", "age": 36})"},
           {"llama", R"(as in {"name": "edit", "parameters": {}})"}}) {
    EXPECT_EQ(parse(format, text), "|" + text);
  }
}

TEST(ToolCalls, FollowHarmonysMessages) {
  const std::string next = "<|end|><|start|>assistant";
  const std::string thought = "<|channel|>analysis<|message|>so" + next;
  EXPECT_EQ(parse("harmony", thought + " to=functions.edit<|channel|>commentary json<|message|>{}"),
            "so||edit{}");
  EXPECT_EQ(parse("harmony", thought + "<|channel|>commentary<|message|>first" + next +
                                 "<|channel|>commentary to=functions.edit<|message|>{}"),
            "so|first|edit{}");
  EXPECT_EQ(parse("harmony", thought + "<|channel|>final<|message|>a to=functions.b"),
            "so|a to=functions.b");
  for (const char* header : {"<|channel|>final to=functions.edit <|constrain|>json<|message|>",
                             "<|channel|> analysis to=functions.edit code<|message|> ",
                             " to=functions.edit<|channel|>analysis<|message|>"}) {
    EXPECT_EQ(parse("harmony", thought + header + "{}"), "so||edit{}");
  }
}

TEST(ToolCalls, LeaveNoMarkupInTheContent) {
  const std::string thought = "<|channel|> analysis<|message|> so<|end|><|start|> assistant";
  for (const auto& [format, text] : std::vector<std::pair<std::string, std::string>>{
           {"harmony", thought + "<|channel|>final <|constrain|>json<|message|>a"},
           {"harmony", thought + "<|channel|>commentary to=assistant<|channel|>final<|message|>a"},
           {"harmony",
            "<|channel|>commentary "
            "to=python<|message|>so<|end|><|start|>assistant<|channel|>final<|message|>a"},
           {"gemma", "<|channel><|channel>thought\nso<channel|>a<channel|>"},
           {"gemma", "a<|channel>thought\nso<channel|><channel|>"},
           {"recipients", " to=self<|text|>so<|pause|><|from|>assistant to=user<|text|>a"},
           {"wrapped", "so<|end|>think<|.|><|begin|>text<|.|>a<|end|>text<|.|><|end|>turn<|.|>"}}) {
    EXPECT_EQ(parse(format, text), "so|a") << text;
  }
  EXPECT_EQ(parse("qwen", "</think>\n\na"), "|a");
}

TEST(ToolCalls, ThatAreCutShortStayUnfinished) {
  EXPECT_EQ(parse("glm", "<tool_call>edit<arg_key>text</arg_key><arg_value>rm -r /a"),
            R"(||edit{"text":"rm -r /a)");
}

}  // namespace
}  // namespace reprise::chat
