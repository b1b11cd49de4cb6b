// The prompt is
//   [repository] myproject  [file] name, text ...  [file] filename
//   [prefix] input_prefix prompt  [suffix] input_suffix  [middle]
#include "server/fields/infill_prompt.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <utility>

#include "server/fields/token_fields.h"
#include "server/http/errors.h"

namespace reprise::server {
namespace {

void append(Tokens& tokens, TokenView more) {
  tokens.insert(tokens.end(), more.begin(), more.end());
}

// At most `count`, which may be negative.
TokenView last_of(TokenView tokens, std::int64_t count) {
  return tokens.last(std::clamp<std::int64_t>(count, 0, length(tokens)));
}

class InfillPrompt {
 public:
  explicit InfillPrompt(const engine::Vocabulary& vocabulary)
      : vocabulary_(vocabulary), marks_(vocabulary_.infill_tokens()) {}

  bool is_possible() const { return marks_.prefix && marks_.suffix && marks_.middle; }

  void read(const RequestContext& call) {
    const Service& service = call.service;
    const Field body = call.body();
    // The code at the cursor gets -b tokens, three quarters of them before it. The other files get
    // what the context has left beside two replies.
    const Position quarter = service.batch / 4;
    const std::int64_t spare = std::int64_t{service.context} - service.batch -
                               (2 * std::int64_t{service.max_tokens.value_or(-1)});
    const Tokens typed = as_text(body["prompt"].text_or(""));
    const Tokens suffix = read_code(body["input_suffix"]);

    append(tokens, last_of(read_files(body["input_extra"]), spare));
    add_code(last_of(read_code(body["input_prefix"]), 3 * quarter), typed,
             slice(suffix, 0, std::clamp(quarter - 2 - length(typed), 0, length(suffix))));
  }

  void read(const Field& prefix, const Field& suffix) {
    add_code(read_code(prefix), {}, read_code(suffix));
  }

  Tokens tokens;
  Boundaries boundaries;

 private:
  void add_code(TokenView prefix, TokenView typed, TokenView suffix) {
    boundaries.system_end = length(tokens);
    if (vocabulary_.adds_bos()) tokens.push_back(vocabulary_.bos().value());
    tokens.push_back(marks_.prefix.value());
    append(tokens, prefix);
    boundaries.turn_start = length(tokens);  // the next keystroke changes only what follows
    append(tokens, typed);
    tokens.push_back(marks_.suffix.value());
    append(tokens, suffix);
    tokens.push_back(marks_.middle.value());
  }

  // The tokenizer finds user-defined tokens even in plain text, so any of the layout's are cut up.
  Tokens as_text(std::string_view text) const {
    Tokens plain;
    for (const Token token : vocabulary_.tokenize(text, {})) {
      if (!marks_.contains(token)) {
        plain.push_back(token);
        continue;
      }
      const std::string_view piece = vocabulary_.piece(token);
      append(plain, vocabulary_.tokenize(piece.substr(0, 1), {.continues = true}));
      append(plain, vocabulary_.tokenize(piece.substr(1), {.continues = true}));
    }
    return plain;
  }

  Tokens read_code(const Field& field) const {
    if (!field.json().is_array()) return as_text(field.text());
    Tokens code;
    for (const Field& item : field.items()) {
      append(code, item.json().is_string() ? as_text(item.text())
                                           : Tokens{read_token(item, vocabulary_)});
    }
    return code;
  }

  Tokens read_files(const Field& list) const {
    Tokens files;
    const auto heading = [&](Token mark, const std::string& name) {
      files.push_back(mark);
      append(files, as_text(name + '\n'));
    };
    if (marks_.repository) heading(*marks_.repository, "myproject");
    for (const Field& file : list.items()) {
      const std::string name = file["filename"].text_or("tmp");
      if (marks_.file) {
        heading(*marks_.file, name);
      } else {
        append(files, as_text("\n\n--- snippet ---\n\n"));
      }
      append(files, as_text(file["text"].text()));
    }
    if (marks_.file) heading(*marks_.file, "filename");
    return files;
  }

  const engine::Vocabulary& vocabulary_;
  engine::InfillTokens marks_;
};

}  // namespace

void read_infill_prompt(const RequestContext& call, scheduler::Request& request) {
  InfillPrompt prompt(call.service.vocabulary);
  if (!prompt.is_possible()) {
    throw Unsupported("this model has no fill-in-the-middle tokens; use one made for code");
  }
  prompt.read(call);
  request.prompt = std::move(prompt.tokens);
  request.boundaries = prompt.boundaries;
}

Tokens prompt_around(const engine::Vocabulary& vocabulary, const Field& prefix,
                     const Field& suffix) {
  InfillPrompt prompt(vocabulary);
  if (!prompt.is_possible()) suffix.refuse("needs a model with fill-in-the-middle tokens");
  prompt.read(prefix, suffix);
  return std::move(prompt.tokens);
}

}  // namespace reprise::server
