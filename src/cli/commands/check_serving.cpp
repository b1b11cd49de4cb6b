#include "cli/commands/check_serving.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.h"
#include "base/os/temporary_folder.h"
#include "engine/model/cpu_kernels.h"
#include "engine/model/model.h"
#include "scheduler/engine_client.h"
#include "storage/tiered_store.h"

namespace reprise::cli {
namespace {

using scheduler::EngineClient;

constexpr Position kMostTrialTokens = 256;  // few, because the CPU has to prefill them too
constexpr Position kTrialReplyTokens = 32;

// Hides info lines while it exists, unless -v is given. Each run starts a scheduler, which would
// repeat the lines that a server logs at its start.
class QuietLog {
 public:
  QuietLog() { spdlog::set_level(level_ == spdlog::level::info ? spdlog::level::warn : level_); }
  QuietLog(const QuietLog&) = delete;
  QuietLog& operator=(const QuietLog&) = delete;
  ~QuietLog() { spdlog::set_level(level_); }

 private:
  spdlog::level::level_enum level_ = spdlog::get_level();
};

// Returns a request whose grammar forces exactly `reply`. At each position the grammar also allows
// a second token, which a logit bias bans. Otherwise the drafter would take the forced
// tokens as a perfect draft, and the run with drafts would not test the real kind.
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
  std::vector<double> logprobs;  // one for each token; empty if the request failed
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

// Runs one request on a new scheduler, and leaves its state on the disk if `options` name one.
ScoredReply run_alone(const engine::Model& model, const scheduler::SchedulerOptions& options,
                      const scheduler::Request& request) {
  EngineClient server(model, options);
  // A look-up on the disk misses while the model's files are being hashed, so wait for that to end.
  if (server.store() != nullptr) server.store()->wait_for_queue(0, std::chrono::hours(1));
  ScoredReply reply = collect_reply(server.submit(request));
  server.stop();
  return reply;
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
  // A batch that exactly fills a kernel's last tile would hide faults at the edges of tiles. So the
  // length is cut to 5 more than a multiple of 8.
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

  // The plain run stores its state in `folder`, from which the "disk" run restores it.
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
