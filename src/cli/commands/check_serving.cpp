#include "cli/commands/check_serving.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.h"
#include "base/os/files.h"
#include "engine/model/cpu_kernels.h"
#include "engine/model/model.h"
#include "scheduler/engine_client.h"
#include "storage/tiered_store.h"

namespace reprise::cli {
namespace {

using scheduler::EngineClient;

constexpr Position kMostTrialTokens = 256;  // the CPU has to prefill them too
constexpr Position kTrialReplyTokens = 32;

// A server's lines about itself would be repeated for each run.
class QuietLog {
 public:
  QuietLog() { spdlog::set_level(level_ == spdlog::level::info ? spdlog::level::warn : level_); }
  QuietLog(const QuietLog&) = delete;
  QuietLog& operator=(const QuietLog&) = delete;
  ~QuietLog() { spdlog::set_level(level_); }

 private:
  spdlog::level::level_enum level_ = spdlog::get_level();
};

// The grammar also allows a banned token at each place, or it would itself be a perfect draft.
scheduler::Request forced_reply_request(TokenView prompt, TokenView reply) {
  Token banned = 0;
  while (std::ranges::count(reply, banned) > 0) ++banned;
  scheduler::Request request{.prompt = {prompt.begin(), prompt.end()},
                             .max_tokens = length(reply),
                             .top_logprobs = 0,
                             .reuse = false};
  request.sampling.logit_bias = {{banned, -std::numeric_limits<float>::infinity()}};
  request.sampling.grammar = "root ::=";
  for (const Token token : reply)
    request.sampling.grammar += fmt::format(" (<[{}]> | <[{}]>)", token, banned);
  return request;
}

struct ScoredReply {
  std::vector<double> logprobs;  // empty if it failed
  scheduler::Usage usage;
};

ScoredReply collect_reply(scheduler::Reply reply) try {
  for (ScoredReply scored;;) {
    const std::optional<scheduler::Event> event = reply.next(std::chrono::seconds(1));
    if (!event) continue;
    if (const auto* token = std::get_if<scheduler::Generated>(&*event))
      scored.logprobs.push_back(token->choice.logprob);
    if (const auto* end = std::get_if<scheduler::Finished>(&*event))
      return {std::move(scored.logprobs), end->usage};
  }
} catch (const Error& error) {
  spdlog::error("{}", error.what());
  return {};
}

std::optional<double> gap_between(const ScoredReply& one, const ScoredReply& other) {
  if (one.logprobs.empty() || one.logprobs.size() != other.logprobs.size()) return std::nullopt;
  double squares = 0;
  for (std::size_t i = 0; i < one.logprobs.size(); ++i)
    squares += std::pow(one.logprobs[i] - other.logprobs[i], 2);
  return std::sqrt(squares / static_cast<double>(one.logprobs.size()));
}

ScoredReply run_alone(const engine::Model& model, const scheduler::SchedulerOptions& options,
                      const scheduler::Request& request) {
  EngineClient server(model, options);
  // A look-up does not wait while the model's files are being hashed.
  if (server.store() != nullptr) server.store()->wait_for_queue(0, std::chrono::hours(1));
  return collect_reply(server.submit(request));
}

ScoredReply run_on_the_cpu(const engine::ModelOptions& placed, scheduler::SchedulerOptions options,
                           const scheduler::Request& request) {
  engine::choose_cpu_kernels("off");
  const engine::Model model({.path = placed.path,
                             .gpu_layers = 0,
                             .devices = std::vector<std::string>(),
                             .repacks = false,
                             .loads_mtp = false,
                             .metadata_overrides = placed.metadata_overrides,
                             .adapters = placed.adapters});
  options.engine.offloads_ops = false;
  return run_alone(model, options, request);
}

}  // namespace

bool ServingGaps::all_agree() const {
  return std::ranges::all_of(paths, [this](const Path& path) { return agrees(path); });
}

ServingGaps compare_serving_paths(const engine::Model& model, scheduler::SchedulerOptions options,
                                  TokenView text) {
  const QuietLog quiet;
  // A batch that fills its last tile hides faults at the edges of tiles, so the prompt's does not.
  const Position count = std::min(length(text), kMostTrialTokens);
  text = text.first(count - ((count - 5) % 8));
  const TokenView prompt = text.first(length(text) - kTrialReplyTokens);
  scheduler::Request request = forced_reply_request(prompt, text.last(kTrialReplyTokens));
  scheduler::Request control = request;
  std::ranges::reverse(control.prompt);

  options.engine.context = (2 * kMostTrialTokens) + kSpanTokens;
  options.engine.sequences = 2;
  options.prefills_when_idle = false;
  options.disk.reset();
  scheduler::SchedulerOptions drafting = options;
  if (drafting.engine.draft.longest() <= 0) drafting.engine.draft = {engine::DraftKind::kNgram};
  drafting.engine.draft.token_cost = 0.01;  // so that every draft is verified
  options.engine.draft = {};
  const TemporaryFolder folder;
  scheduler::SchedulerOptions storing = options;
  storing.disk = {.folder = folder.path()};

  const ScoredReply plain = run_alone(model, storing, request);
  ServingGaps gaps;
  const auto add = [&](const char* name, const char* description, const ScoredReply& scored,
                       bool took_the_path = true) {
    gaps.paths.push_back(
        {name, description, took_the_path ? gap_between(plain, scored) : std::nullopt});
  };
  {
    EngineClient server(model, options);
    scheduler::Reply beside = server.submit(control);
    add("two_at_once", "beside another reply", collect_reply(server.submit(request)));
    gaps.control = gap_between(plain, collect_reply(std::move(beside))).value_or(0);
  }
  const ScoredReply drafted = run_alone(model, drafting, request);
  add("drafts", "with drafts", drafted, drafted.usage.drafted > 0);
  request.reuse = true;
  const ScoredReply restored = run_alone(model, storing, request);
  add("disk", "restored from the disk", restored, restored.usage.reused > 0);
  add("cpu", "ggml's kernels on the CPU", run_on_the_cpu(model.options(), options, request));
  return gaps;
}

}  // namespace reprise::cli
