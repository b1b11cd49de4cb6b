#include "chat/grammar/lark.h"

#include <reprise_rust.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "chat/grammar/schema.h"
#include "chat/parse/literal.h"
#include "chat/text.h"

namespace reprise::chat {

std::string Lark::rule(const std::string& body) {
  return symbol("r", "", body);
}

std::string Lark::terminal(const std::string& body) {
  return symbol("T", "", body);
}

std::string Lark::shortest(const std::string& body) {
  return symbol("s", "[lazy]", body);
}

std::string Lark::json(const Json& schema, const Json& root, std::string& reason) {
  const std::string text = standalone(schema, root);
  spend(text.size());
  std::string out;
  if (reprise_schema_loosen(rust::borrow(text), rust::borrow(scope_.hex()), rust::sink_to(out))) {
    return rule("%json " + out);
  }
  rust::throw_if_out_of_memory(out);
  reason = std::move(out);
  return "";
}

std::string Lark::glue(std::string_view text) {
  return text.empty() ? "" : terminal(loosely(text));
}

std::string Lark::new_name() {
  return "r" + std::to_string(++count_);
}

void Lark::define(const std::string& head, const std::string& body) {
  spend(body.size());
  text_ += head + ": " + body + "\n";
}

std::string Lark::finish(const std::string& start) const {
  // Compiled grammars are remembered by their text.
  return "// scope " + scope_.hex() + "\nstart: " + start +
         "\nANY: /(?s:.*)/\nWS: /[ \\t\\r\\n]{1,16}/\n" + text_;
}

void Lark::spend(std::size_t bytes) {
  constexpr std::size_t kMostBytes = std::size_t{8} << 20U;
  spent_ += bytes;
  if (spent_ > kMostBytes) {
    throw Error(Error::Kind::kInvalid,
                "the tools and the response schema make a grammar of more than 8 MiB");
  }
}

std::string Lark::symbol(const std::string& prefix, const std::string& options,
                         const std::string& body) {
  const auto [entry, is_new] = names_.try_emplace(prefix + body);
  if (is_new) {
    entry->second = prefix + std::to_string(++count_);
    define(entry->second + options, body);
  }
  return entry->second;
}

std::string exactly(std::string_view text) {
  std::string quoted = "\"";
  append_escaped(quoted, text);
  return quoted + '"';
}

std::string loosely(std::string_view text) {
  std::string body;
  while (!text.empty()) {
    const std::size_t size = std::min(text.find_first_of(kWhitespace), text.size());
    body += size == 0 ? " WS? " : exactly(text.substr(0, size));
    text = size == 0 ? trim_start(text) : text.substr(size);
  }
  return body;
}

std::string one_of(const std::vector<std::string>& expressions) {
  std::string body;
  for (const std::string& expression : expressions)
    body += (body.empty() ? "" : " | ") + expression;
  return "(" + body + ")";
}

std::string one_of(std::span<const std::string_view> texts,
                   std::string (*spell)(std::string_view)) {
  std::vector<std::string> expressions(texts.size());
  std::ranges::transform(texts, expressions.begin(), spell);
  return one_of(expressions);
}

}  // namespace reprise::chat
