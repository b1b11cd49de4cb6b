#include "chat/grammar/reply_check.h"

#include <reprise_rust.h>
#include <spdlog/spdlog.h>

#include <format>
#include <utility>

#include "base/error.h"

namespace reprise::chat {
namespace {

// Returns how `input` breaks a custom tool's grammar, or "" if it does not. If llguidance cannot
// use the grammar, the input passes: as with a tool's faulty schema, that is left to the client.
std::string grammar_violation(const InputGrammar& grammar, const std::string& input) {
  std::string answer;
  if (reprise_grammar_violation(rust::borrow(grammar.definition), grammar.is_lark,
                                rust::borrow(input), rust::sink_to(answer))) {
    return answer;
  }
  rust::throw_if_out_of_memory(answer);
  spdlog::warn("a custom tool's input was not checked, since its grammar cannot be followed");
  return "";
}

}  // namespace

ReplyCheck::ReplyCheck(ReplyParser parser, ReplySchemas schemas,
                       std::map<std::string, InputGrammar> input_grammars, std::string begun)
    : parser_(std::move(parser)),
      schemas_(std::move(schemas)),
      input_grammars_(std::move(input_grammars)),
      begun_(std::move(begun)) {}

void ReplyCheck::operator()(std::string_view reply, bool is_whole) const {
  const Delta message = ReplyParser(parser_).finish(reply, is_whole ? Ending::kOwn : Ending::kCut);
  for (const CallDelta& call : message.calls) {
    if (!is_whole && !nlohmann::json::accept(call.arguments)) continue;
    if (const std::string violation = call_violation(call); !violation.empty()) {
      throw Error::failed(std::format("the model's call of {} is not valid: {}",
                                      Json(call.name).dump(), violation));
    }
  }
  if (!is_whole || !message.calls.empty() || !schemas_.response) return;
  const std::string violation = schemas_.response->violation(begun_ + message.content);
  if (!violation.empty()) throw Error::failed("the model's reply breaks its schema: " + violation);
}

// Returns why `call` is invalid, or "" if it is valid. A call of a tool that the model made up
// passes, and is left for the client to refuse.
std::string ReplyCheck::call_violation(const CallDelta& call) const {
  const auto tool = schemas_.tools.find(call.name);
  if (tool == schemas_.tools.end() || !tool->second->allows_object()) return "";
  std::string violation = tool->second->violation(call.arguments);
  const auto grammar = input_grammars_.find(call.name);
  if (!violation.empty() || grammar == input_grammars_.end()) return violation;
  const auto arguments = nlohmann::json::parse(call.arguments, nullptr, /*allow_exceptions=*/false);
  if (!arguments.is_object()) return "its input is not UTF-8";
  violation = grammar_violation(grammar->second, arguments.at(kCustomInput));
  return violation.empty() ? "" : "under the tool's grammar, " + violation;
}

}  // namespace reprise::chat
