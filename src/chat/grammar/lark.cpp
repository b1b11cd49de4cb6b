#include "chat/grammar/lark.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "chat/format/json_string.h"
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

std::string Lark::pattern_terminal(std::string_view pattern) {
  return trim(pattern).empty() ? "" : terminal(loosely(pattern));
}

std::string Lark::new_name() {
  return "r" + std::to_string(++count_);
}

void Lark::define(const std::string& head, const std::string& body) {
  constexpr std::size_t kMostBytes = std::size_t{8} << 20U;
  text_ += head + ": " + body + "\n";
  if (text_.size() > kMostBytes) {
    throw Error(Error::Kind::kInvalid,
                "the tools and the response schema make a grammar of more than 8 MiB");
  }
}

void Lark::define_queued(std::string name, std::function<std::string()> body) {
  waiting_.emplace_back(std::move(name), std::move(body));
  if (waiting_.size() > 1) return;
  for (; !waiting_.empty(); waiting_.pop_front())
    define(waiting_.front().first, waiting_.front().second());
}

std::string Lark::finish(const std::string& start) const {
  // The engine caches compiled grammars by their text, so this comment keeps the scopes apart.
  return "// scope " + scope_.hex() + "\nstart: " + start +
         "\nANY: /(?s:.*)/\nWS: /[ \\t\\r\\n]{1,16}/\nINDENT: /[ \\t\\r\\n]{1,64}/\n" + text_;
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
  return json_quoted(text);
}

std::string loosely(std::string_view pattern) {
  std::string body;
  std::string run;  // literal characters that are not yet in `body`
  const auto add = [&](std::string_view expression) {
    if (!run.empty()) body += exactly(std::exchange(run, {}));
    if (!body.ends_with(expression)) body += expression;
  };
  const auto is_word = [&](std::size_t i) {
    return i < pattern.size() && (is_word_character(pattern[i]) || pattern[i] == kAnyWord);
  };
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    const char c = pattern[i];
    const bool is_space = is_one_of(c, kWhitespace);
    // White space is required between two words, and optional elsewhere.
    if (is_space && i > 0 && is_word(i - 1) && is_word(i + 1)) {
      add(" WS ");
    } else if (is_space || (i > 0 && allows_space_between(pattern[i - 1], c))) {
      add(" WS? ");
    }
    if (c == kAnyWord) {
      add(" /[A-Za-z0-9_-]{1,64}/ ");
    } else if (c == kAnyText || c == kSameName) {
      add(R"( /[^<>"\n]{0,128}/ )");
    } else if (!is_space) {
      run += c;
    }
  }
  add("");
  return body;
}

std::string one_of(const std::vector<std::string>& expressions) {
  std::string body;
  for (const std::string& expression : expressions)
    body += (body.empty() ? "" : " | ") + expression;
  return "(" + body + ")";
}

std::string any_of(const Patterns& patterns) {
  std::vector<std::string> expressions(patterns.size());
  std::ranges::transform(patterns, expressions.begin(), loosely);
  return one_of(expressions);
}

}  // namespace reprise::chat
