// The request fields that name tokens, by number or by text.
#pragma once

#include <vector>

#include "base/sampling.h"
#include "engine/model/vocabulary.h"
#include "server/http/field.h"

namespace reprise::server {

Token parse_token(const Field& field, const engine::Vocabulary& vocabulary);

// A string, or an array that mixes strings and token numbers. `options.add_special` applies only to
// a string at the start.
Tokens parse_tokens(const Field& field, const engine::Vocabulary& vocabulary,
                    engine::TokenizeOptions options);

// A completion's `prompt` is one or a list. Each is the above, or has that as its `prompt_string`.
std::size_t count_prompts(const Field& field);
Field item_at(const Field& field, std::size_t index);
Field prompt_at(const Field& field, std::size_t index);
Tokens parse_prompt(const Field& prompt, const engine::Vocabulary& vocabulary, Position context);

// [[token, bias], ...] or {token: bias}. A token may be text, and a bias of false bans it.
// The biases of one token are added up.
std::vector<LogitBias> parse_logit_bias(const Field& field, const engine::Vocabulary& vocabulary);

}  // namespace reprise::server
