// Families of models differ in the markup around reasoning and tool calls. To learn a family's
// markup, render_samples() passes made-up replies through its chat template, and derive_format()
// compares the results. For example, the text between kName and kKey in a rendered call is the
// markup that separates a tool's name from its first argument.
#pragma once

#include <string>
#include <string_view>

namespace reprise::chat {

// The words in the made-up replies. They are odd so that no template has them in its own text.
namespace sample {
inline constexpr const char* kReasoning = "zqthought";
inline constexpr const char* kContent = "zqanswer";
inline constexpr const char* kName = "zqfirst";
inline constexpr const char* kOtherName = "zqsecond";
inline constexpr const char* kId = "zqid00001";  // Mistral's templates want nine characters
inline constexpr const char* kOtherId = "zqid00002";
inline constexpr const char* kKey = "zqkeya";
inline constexpr const char* kOtherKey = "zqkeyb";
inline constexpr const char* kValue = "zqvaluea";
inline constexpr const char* kOtherValue = "zqvalueb";
// A value that some templates wrap, as in CDATA.
inline constexpr const char* kMarkupValue = "zq<&\nzq";
inline constexpr int kNumber = 90817;
}  // namespace sample

// Each field is what the template renders after the text of a user's question. A field is empty if
// the template refused that reply.
struct Samples {
  std::string header;          // no reply yet, only the generation header
  std::string answer;          // a reply with content
  std::string earlier_answer;  // the same reply, and then another question
  std::string thought_answer;  // reasoning and content
  std::string thought_call;    // reasoning and a call

  // Replies that call the tool kName, with these arguments.
  std::string call;
  std::string number_call;  // kKey: kNumber
  std::string array_call;   // kKey: [kValue]
  std::string markup_call;  // kKey: kMarkupValue
  std::string double_call;  // as `call`, and then the same for kOtherName
};

// These three return the text after, before or between the first occurrences of their needles. They
// return "" if a needle is missing.
inline std::string_view after(std::string_view text, std::string_view needle) {
  const std::size_t at = text.find(needle);
  return at == text.npos ? "" : text.substr(at + needle.size());
}

inline std::string_view before(std::string_view text, std::string_view needle) {
  const std::size_t at = text.find(needle);
  return at == text.npos ? "" : text.substr(0, at);
}

inline std::string_view between(std::string_view text, std::string_view from, std::string_view to) {
  return before(after(text, from), to);
}

}  // namespace reprise::chat
