#include "engine/embedding/ranking.h"

#include <llama.h>

#include <algorithm>
#include <string>

#include "engine/model/model.h"
#include "engine/model/weights.h"

namespace reprise::engine {
namespace {

void add_tokens(Tokens& tokens, TokenView more) {
  tokens.insert(tokens.end(), more.begin(), more.end());
}

// Puts the query and the document into the template `form`. The text is tokenised whole if
// possible, because tokenising its parts separately changes the tokens where they meet. The
// separate parts are used only if the user's text spells a control token, which must stay text.
Tokens fill_template(const Vocabulary& vocabulary, std::string_view form, std::string_view query,
                     std::string_view document) {
  constexpr std::string_view kQuery = "{query}";
  constexpr std::string_view kDocument = "{document}";
  Tokens apart;
  std::string whole;
  const auto add = [&](std::string_view text, bool is_form) {
    add_tokens(apart,
               vocabulary.tokenize(text, {.parse_special = is_form, .continues = !whole.empty()}));
    whole += text;
  };
  while (!form.empty()) {
    const std::size_t at = std::min({form.find(kQuery), form.find(kDocument), form.size()});
    add(form.substr(0, at), /*is_form=*/true);
    form.remove_prefix(at);
    if (form.empty()) break;
    const bool is_query = form.starts_with(kQuery);
    add(is_query ? query : document, /*is_form=*/false);
    form.remove_prefix((is_query ? kQuery : kDocument).size());
  }
  const Tokens together = vocabulary.tokenize(whole, {.parse_special = true});
  const auto controls = [&](const Tokens& tokens) {
    return std::ranges::count_if(tokens, [&](Token token) { return vocabulary.is_control(token); });
  };
  return controls(together) == controls(apart) ? together : apart;
}

bool has_segments(const Model& model) {
  const std::string types = model.metadata("tokenizer.ggml.token_type_count").value_or("1");
  return architecture(model.handle()) == "bert" && types != "1";
}

}  // namespace

EmbeddingInput ranking_input(const Model& model, std::string_view query,
                             std::string_view document) {
  const Vocabulary& vocabulary = model.vocabulary();
  if (const char* form = llama_model_chat_template(model.handle(), "rerank")) {
    return {fill_template(vocabulary, form, query, document)};
  }
  const llama_vocab* own = vocabulary.handle();
  const Token separator = llama_vocab_sep(own);
  // BERT's pair is [CLS] query [SEP] document [SEP], whatever its file says of single texts.
  const bool is_bert = llama_vocab_type(own) == LLAMA_VOCAB_TYPE_WPM;
  const Token end = is_bert ? separator : vocabulary.eos().value_or(separator);
  const bool adds_end = is_bert || llama_vocab_get_add_eos(own);
  EmbeddingInput input;
  const auto add_if = [&](bool wanted, Token token) {
    if (wanted && vocabulary.contains(token)) input.tokens.push_back(token);
  };
  add_if(is_bert || vocabulary.adds_bos(), llama_vocab_bos(own));
  add_tokens(input.tokens, vocabulary.tokenize(query, {}));
  add_if(adds_end, end);
  add_if(!is_bert && llama_vocab_get_add_sep(own), separator);
  if (is_bert && has_segments(model)) input.second_segment = length(input.tokens);
  add_tokens(input.tokens, vocabulary.tokenize(document, {}));
  add_if(adds_end, end);
  return input;
}

}  // namespace reprise::engine
