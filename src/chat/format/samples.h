// What a template makes of some made-up replies. Its format is read off the differences.
#pragma once

#include <string>
#include <string_view>

namespace reprise::chat {

// The replies' own text, which no template has.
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
inline constexpr const char* kMarkupValue = "zq<&\nzq";
inline constexpr int kNumber = 90817;
}  // namespace sample

// Each is the text after a user's question, and is empty if the template refused the reply.
struct Samples {
  std::string header;          // no reply yet
  std::string answer;          // content
  std::string earlier_answer;  // the same, and then another question
  std::string thought_answer;  // reasoning and content
  std::string thought_call;    // reasoning and a call

  // One call of kName, with these arguments.
  std::string call;         // kKey: kValue, kOtherKey: kOtherValue
  std::string number_call;  // kKey: kNumber
  std::string array_call;   // kKey: [kValue]
  std::string markup_call;  // kKey: kMarkupValue
  std::string double_call;  // as `call`, and then the same for kOtherName
};

// All three are empty if a mark is missing.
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
