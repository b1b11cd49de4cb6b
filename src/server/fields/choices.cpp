#include "server/fields/choices.h"

#include <nlohmann/json.hpp>

#include <utility>

#include "server/fields/infill_prompt.h"
#include "server/fields/request_fields.h"
#include "server/fields/token_fields.h"
#include "server/http/request_limits.h"

namespace reprise::server {

int parse_choice_count(const Field& body, int most) {
  const Field count = body.first_of({"n", "n_cmpl"});
  return count ? count.integer(1, most) : 1;
}

void make_choice(const RequestContext& call, std::size_t index, scheduler::Request& request) {
  constexpr std::size_t kCopiesOfPrompt = 4;
  if (index == 0) return;
  call.memory->add_compiled(kCopiesOfPrompt * sizeof(Token) * request.prompt.size(), "n");
  if (request.sampling.seed) *request.sampling.seed += index % parse_choice_count(call.body());
  request.slot.reset();
}

std::vector<scheduler::Request> parse_completions(const RequestContext& call) {
  const Field body = call.body();
  const std::size_t count = parse_choice_count(body);
  const std::size_t prompts = count_prompts(body["prompt"]);
  require_at_most(body["prompt"], prompts * count, kMostChoices, "replies to write");
  const bool has_suffix = !body["suffix"].text_or("").empty();
  std::vector<scheduler::Request> requests;
  for (std::size_t index = 0; index < prompts * count; ++index) {
    const Field prompt = prompt_at(body["prompt"], index / count);
    scheduler::Request request = parse_completion_settings(call);
    if (index % count > 0) {
      request.prompt = requests.back().prompt;
    } else if (has_suffix) {
      request.prompt = prompt_around(call.service.vocabulary, prompt, body["suffix"]);
    } else {
      request.prompt = parse_prompt(prompt, call.service.vocabulary, call.service.context);
    }
    make_choice(call, index, request);
    requests.push_back(std::move(request));
  }
  return requests;
}

}  // namespace reprise::server
