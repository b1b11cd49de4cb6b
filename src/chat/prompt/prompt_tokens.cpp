#include "chat/prompt/prompt_tokens.h"

#include <algorithm>
#include <optional>
#include <utility>

namespace reprise::chat {

PromptTokens::PromptTokens(const TemplateCaps& caps, Scope scope, std::string_view escaped,
                           std::span<const ReplyNote> replies, const MultimodalInputs& inputs)
    : caps_(caps) {
  std::size_t at = 0;
  for (const ReplyNote& reply : replies) {
    add_render(scope, escaped.substr(at, reply.start - at), inputs);
    add(unescape(escaped.substr(reply.start, reply.end - reply.start)), reply.tokens,
        /*is_whole=*/true);
    at = reply.end;
  }
  add_render(scope, escaped.substr(at), inputs);
}

// Adds a part of the render that has no stored reply, but may have images.
void PromptTokens::add_render(Scope scope, std::string_view escaped,
                              const MultimodalInputs& inputs) {
  for (const MultimodalInputs::RenderPart& part : inputs.split(escaped)) {
    add_text(scope, part.text);
    if (part.image == nullptr) break;
    add(std::string(part.placeholder), part.image->tokens, /*is_whole=*/true);
    images_[length(tokens_)] = part.image->file;
  }
}

void PromptTokens::add_text(Scope scope, std::string_view escaped) {
  const engine::Vocabulary& vocabulary = caps_.vocabulary;
  const std::optional<Token> bos = vocabulary.bos();
  std::vector<std::string> texts = caps_.markers.split(escaped);
  if (texts.empty()) texts.emplace_back();  // even an empty prompt gets its BOS
  for (std::string& text : texts) {
    // Some tokenizers put a space before a text. A piece that continues earlier text must not get
    // one.
    const bool follows_text = !tokens_.empty() && !images_.contains(length(tokens_));
    const bool continues = follows_text && !caps_.markers.stands_alone(text);
    Tokens more = caps_.memo.tokenize(scope, text, continues);
    // The template may have rendered the BOS token itself.
    if (tokens_.empty() && bos && vocabulary.adds_bos() && (more.empty() || more.front() != *bos))
      more.insert(more.begin(), *bos);
    add(std::move(text), more, /*is_whole=*/false);
  }
}

void PromptTokens::add(std::string text, TokenView tokens, bool is_whole) {
  const std::size_t start = pieces_.empty() ? 0 : pieces_.back().start + pieces_.back().text.size();
  pieces_.push_back({start, length(tokens_), std::move(text), is_whole});
  tokens_.insert(tokens_.end(), tokens.begin(), tokens.end());
}

Boundaries PromptTokens::locate(const SharedText& shared) const {
  return {.system_end = tokens_before_fork(shared.other_chat),
          .turn_start = tokens_before_fork(shared.edited_turn),
          .turn_end = tokens_before_fork(shared.next_turn),
          .prompt_end =
              shared.no_header.empty() ? 0 : tokens_within(unescape(shared.no_header).size())};
}

Position PromptTokens::tokens_within(std::size_t bytes) const {
  const auto next = std::ranges::upper_bound(pieces_, bytes, {}, &TokenizedPiece::start);
  const TokenizedPiece& piece = next[-1];
  const Position end = next == pieces_.end() ? length(tokens_) : next->first;
  bytes -= piece.start;
  if (bytes >= piece.text.size()) return end;
  if (piece.is_whole) return piece.first;
  return piece.first +
         caps_.vocabulary.count_within(slice(tokens_, piece.first, end), piece.text, bytes);
}

// A token that ends exactly at the fork might merge with different text after it, so it is not
// counted. A marker never merges, so it is counted.
Position PromptTokens::tokens_before_fork(std::string_view start) const {
  const std::size_t bytes = unescape(start).size();
  if (bytes == 0) return 0;
  const Position last = tokens_within(bytes);
  return last > 0 && caps_.markers.contains(tokens_[last - 1]) ? last : tokens_within(bytes - 1);
}

}  // namespace reprise::chat
