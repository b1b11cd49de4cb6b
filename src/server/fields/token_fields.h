// Parses the request fields that give tokens, either as ids or as text.
#pragma once

#include <vector>

#include "base/sampling.h"
#include "engine/model/vocabulary.h"
#include "server/http/field.h"

namespace reprise::server {

Token parse_token(const Field& field, const engine::Vocabulary& vocabulary);

// Tokenises a string, or an array that mixes strings and token ids. `options.add_special` applies
// only to a string that comes first.
Tokens parse_tokens(const Field& field, const engine::Vocabulary& vocabulary,
                    engine::TokenizeOptions options);

// A completion's `prompt` is one prompt or a list of them. Each is something that parse_tokens()
// accepts, or an object that has such a value as its `prompt_string`. item_at() returns an element
// as it was sent, and prompt_at() also unwraps the object.
std::size_t count_prompts(const Field& field);
Field item_at(const Field& field, std::size_t index);
Field prompt_at(const Field& field, std::size_t index);
// Tokenises one prompt, with special tokens. Text far too long for `context` is refused first.
Tokens parse_prompt(const Field& prompt, const engine::Vocabulary& vocabulary, Position context);

// Parses [[token, bias], ...] or {token: bias}. A token is an id or text, and a bias of false bans
// it. Several biases for one token are summed.
std::vector<LogitBias> parse_logit_bias(const Field& field, const engine::Vocabulary& vocabulary);

}  // namespace reprise::server
