// The prompt has this layout, where a name in brackets is one of the model's FIM tokens:
//   [repository] myproject  [file] name, text ...  [file] filename
//   [prefix] input_prefix prompt  [suffix] input_suffix  [middle]
#include "server/fields/infill_prompt.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "server/fields/token_fields.h"
#include "server/http/errors.h"

namespace reprise::server {
namespace {

constexpr int kUsualReplyRoom = 256;  // tokens, if no flag limits a reply's length

void append(Tokens& tokens, TokenView more) {
  tokens.insert(tokens.end(), more.begin(), more.end());
}

Key hash_of_tokens(TokenView tokens) {
  return hash(std::string_view(reinterpret_cast<const char*>(tokens.data()), tokens.size_bytes()));
}

// Assembles one prompt. Call one of the parse() methods once, then take `tokens` and `boundaries`.
class InfillPrompt {
 public:
  explicit InfillPrompt(const engine::Vocabulary& vocabulary)
      : vocabulary_(vocabulary), fim_tokens_(vocabulary_.infill_tokens()) {}

  bool is_possible() const {
    return fim_tokens_.prefix && fim_tokens_.suffix && fim_tokens_.middle;
  }

  void parse(const RequestContext& call) {
    const Service& service = call.service;
    const Field body = call.body();
    // The code around the cursor gets -b tokens, three quarters of them before the cursor. The
    // other files get the rest of the context, less room for two replies.
    const Position quarter = service.batch / 4;
    const std::int64_t reply = service.max_tokens.value_or(kUsualReplyRoom);
    const std::int64_t files_room = std::int64_t{service.context} - service.batch - (2 * reply);
    const Tokens typed = as_text(body["prompt"].text_or(""));
    const Tokens suffix = parse_code(body["input_suffix"]);
    const Tokens prefix = parse_code(body["input_prefix"]);
    std::vector<Tokens> chunks = parse_chunks(body["input_extra"]);
    Tokens files = heading(fim_tokens_.repository, "myproject");
    const Tokens own_heading = heading(fim_tokens_.file, "filename");

    Position prefix_room = 3 * quarter;
    const Field reuse = body["n_cache_reuse"];
    if (reuse ? reuse.integer(0) > 0 : service.follows_editors) {
      EditorMemory& editors = call.records.editors;
      chunks = editors.prepend_dropped_chunks(call.scope, std::move(chunks),
                                              files_room - length(files) - length(own_heading));
      // The first line of a scrolling window changes whenever the cursor moves. So cut the prefix
      // even though it fits, which makes stable_tail() choose a start that stays put.
      if (length(prefix) <= prefix_room && editors.track_window(call.scope, lines_of(prefix))) {
        prefix_room = length(prefix) - 1;
      }
    }
    for (const Tokens& chunk : chunks) append(files, chunk);
    append(files, own_heading);
    append(tokens, stable_tail(files, files_room));
    // Ask for a checkpoint before this file's heading, which is where the next chunk will go.
    boundaries.system_end = std::max(length(tokens) - length(own_heading), 0);
    add_code(stable_tail(prefix, prefix_room), typed,
             slice(suffix, 0, std::clamp(quarter - 2 - length(typed), 0, length(suffix))));
    // Recurrent state cannot be truncated, so a cursor that moves up needs an earlier checkpoint. A
    // checkpoint is kept only while prompts keep asking for the same position, so round it down to
    // a fixed step.
    const Position code = boundaries.turn_start - boundaries.system_end;
    boundaries.turn_end = boundaries.turn_start - (code % std::max(quarter * 3 / 4, 1));
  }

  void parse(const Field& prefix, const Field& suffix) {
    add_code(parse_code(prefix), {}, parse_code(suffix));
  }

  Tokens tokens;
  Boundaries boundaries;

 private:
  void add_code(TokenView prefix, TokenView typed, TokenView suffix) {
    if (vocabulary_.adds_bos()) tokens.push_back(vocabulary_.bos().value());
    tokens.push_back(fim_tokens_.prefix.value());
    append(tokens, prefix);
    boundaries.turn_start = length(tokens);  // the next keystroke changes only what follows
    append(tokens, typed);
    tokens.push_back(fim_tokens_.suffix.value());
    append(tokens, suffix);
    tokens.push_back(fim_tokens_.middle.value());
  }

  // Tokenises plain text. The tokenizer matches user-defined tokens even then, so any FIM token
  // that the text spells is split in two, and cannot disturb the prompt's structure.
  Tokens as_text(std::string_view text) const {
    Tokens plain;
    for (const Token token : vocabulary_.tokenize(text, {})) {
      if (!fim_tokens_.contains(token)) {
        plain.push_back(token);
        continue;
      }
      const std::string_view piece = vocabulary_.piece(token);
      append(plain, vocabulary_.tokenize(piece.substr(0, 1), {.continues = true}));
      append(plain, vocabulary_.tokenize(piece.substr(1), {.continues = true}));
    }
    return plain;
  }

  Tokens parse_code(const Field& field) const {
    if (!field.json().is_array()) return as_text(field.text());
    Tokens code;
    for (const Field& item : field.items()) {
      append(code, item.json().is_string() ? as_text(item.text())
                                           : Tokens{parse_token(item, vocabulary_)});
    }
    return code;
  }

  // Returns `fim_token` and a line with `name`, or nothing if the model lacks that token.
  Tokens heading(std::optional<Token> fim_token, const std::string& name) const {
    if (!fim_token) return {};
    Tokens line{*fim_token};
    append(line, as_text(name + '\n'));
    return line;
  }

  std::vector<Tokens> parse_chunks(const Field& list) const {
    std::vector<Tokens> chunks;
    for (const Field& file : list.items()) {
      const std::string name = file["filename"].text_or("tmp");
      chunks.push_back(fim_tokens_.file ? heading(fim_tokens_.file, name)
                                        : as_text("\n\n--- snippet ---\n\n"));
      append(chunks.back(), as_text(file["text"].text()));
    }
    return chunks;
  }

  bool ends_line(Token token) const {
    return vocabulary_.piece(token).find('\n') != std::string_view::npos;
  }

  // Returns a hash of each complete line.
  std::vector<Key> lines_of(TokenView code) const {
    std::vector<Key> lines;
    for (Position start = 0, end = 1; end <= length(code); ++end) {
      if (!ends_line(code[end - 1])) continue;
      lines.push_back(hash_of_tokens(slice(code, std::exchange(start, end), end)));
    }
    return lines;
  }

  // Returns all of `code` if it fits in `room`, which may be negative. Otherwise returns a tail
  // that fills at least half of `room`. Among the possible starts it picks the line whose first
  // tokens have the lowest hash. That choice depends on the content and not on the cursor, so it
  // stays the same as the cursor moves, and the cached state is reused.
  TokenView stable_tail(TokenView code, std::int64_t room) const {
    constexpr Position kHashedTokens = 32;
    if (length(code) <= room) return code;
    if (room <= 0) return {};
    const auto leeway = static_cast<Position>(room / 2);
    const auto first = static_cast<Position>(length(code) - room);
    const auto rank = [&](Position at) {
      return std::pair(!ends_line(code[at - 1]),
                       hash_of_tokens(code.subspan(at, std::min(kHashedTokens, leeway))));
    };
    Position cut = first;
    auto least = rank(first);
    for (Position at = first + 1; at <= first + leeway; ++at) {
      if (const auto next = rank(at); next < least) {
        least = next;
        cut = at;
      }
    }
    return code.subspan(cut);
  }

  const engine::Vocabulary& vocabulary_;
  engine::InfillTokens fim_tokens_;
};

}  // namespace

void parse_infill_prompt(const RequestContext& call, scheduler::Request& request) {
  InfillPrompt prompt(call.service.vocabulary);
  if (!prompt.is_possible()) {
    throw Unsupported("this model has no fill-in-the-middle tokens; use one made for code");
  }
  prompt.parse(call);
  request.prompt = std::move(prompt.tokens);
  request.boundaries = prompt.boundaries;
}

Tokens prompt_around(const engine::Vocabulary& vocabulary, const Field& prefix,
                     const Field& suffix) {
  InfillPrompt prompt(vocabulary);
  if (!prompt.is_possible()) suffix.refuse("needs a model with fill-in-the-middle tokens");
  prompt.parse(prefix, suffix);
  return std::move(prompt.tokens);
}

}  // namespace reprise::server
