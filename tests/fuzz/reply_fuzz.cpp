// Fuzzes ReplyParser: parsing a reply in random pieces must give the same message as parsing it
// whole. The input's first line is a letter that selects the parser's options, a space, and the
// name of a template in tests/chat/templates. The rest is the reply, with any reasoning and tool
// calls.
#include <cstddef>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <map>
#include <memory>
#include <optional>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "chat/format/derive_format.h"
#include "chat/parse/reply_parser.h"
#include "chat/template/probes.h"
#include "fuzz/target.h"

namespace reprise::fuzz {
namespace {

using chat::Delta;
using chat::ReplyParser;

const chat::ToolSchemas kTools{{"edit", std::make_shared<chat::Schema>(R"({"properties": {
  "text": {"type": "string"}, "count": {"type": "number"}, "lines": {"type": "array"},
  "note": {"type": ["string", "null"]}}})")},
                               {"two words", std::make_shared<chat::Schema>()}};

// The reply format of each test template, by the template's name.
std::map<std::string, chat::ReplyFormat, std::less<>> load_formats() {
  std::map<std::string, chat::ReplyFormat, std::less<>> formats;
  for (const auto& entry : std::filesystem::directory_iterator(TEMPLATES)) {
    std::ifstream file(entry.path());
    const std::string source(std::istreambuf_iterator<char>(file), {});
    chat::ChatTemplate chat_template(source, "", "");
    chat::choose_style(chat_template);
    formats[entry.path().stem().string()] = derive_format(render_samples(chat_template), source);
  }
  return formats;
}

// The message that a client has once it has added up the deltas.
struct AssembledMessage {
  std::string reasoning;
  std::string content;
  std::vector<std::string> names;
  std::vector<std::string> arguments;

  bool operator==(const AssembledMessage&) const = default;

  void add(const Delta& delta) {
    reasoning += delta.reasoning;
    content += delta.content;
    for (const chat::CallDelta& call : delta.calls) {
      const bool is_first = call.index == std::ssize(names);
      require(is_first || call.index + 1 == std::ssize(names), "calls come one after another");
      require(call.id.empty() != is_first && call.name.empty() != is_first,
              "a call's first delta has its id and name, and no other does");
      if (is_first) {
        names.push_back(call.name);
        arguments.emplace_back();
      }
      arguments.back() += call.arguments;
    }
  }
};

// Makes the parser that the input's first line selects. An unknown name selects the first template.
ReplyParser parser_for(std::string_view line) {
  static const auto formats = load_formats();
  const auto named = formats.find(line.substr(line.find(' ') + 1));
  const chat::ReplyFormat& format = (named == formats.end() ? formats.begin() : named)->second;
  const unsigned options = static_cast<unsigned char>(line.front()) - unsigned{'a'};
  std::optional<chat::CallParser> calls;
  if (format.tools) calls.emplace(*format.tools, kTools);
  return {format, static_cast<chat::Opening>(options % 4), calls,
          static_cast<chat::ReasoningFormat>(options / 4 % 3)};
}

AssembledMessage streamed(ReplyParser parser, std::string_view text, std::size_t longest_piece) {
  std::minstd_rand random(text.size());
  AssembledMessage message;
  while (!text.empty()) {
    const std::string_view piece = text.substr(0, 1 + (random() % longest_piece));
    message.add(parser.feed(piece));
    text.remove_prefix(piece.size());
  }
  message.add(parser.finish(""));
  return message;
}

}  // namespace

bool run(std::string_view input) {
  const auto [line, text] = split_line(input);
  if (line.empty()) return false;
  const ReplyParser parser = parser_for(line);
  AssembledMessage whole;
  whole.add(ReplyParser(parser).finish(text));
  for (const std::size_t longest_piece : {1, 16}) {
    require(streamed(parser, text, longest_piece) == whole, "pieces give what the whole gives");
  }
  return !whole.names.empty();
}

}  // namespace reprise::fuzz
