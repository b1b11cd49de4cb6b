#include "cli/bench/workloads.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstdio>
#include <limits>
#include <utility>

#include "base/error.h"
#include "base/os/system.h"
#include "cli/bench/run_size.h"
#include "cli/number_text.h"

namespace reprise::cli::bench {
namespace {

// A chat, and the number of tokens in its last prompt.
struct SizedChat {
  BenchChat chat;
  double tokens = 0;
};

// Runs the workloads once. The RunSize is only an estimate, because prefill slows down as a context
// grows, and a server may prefill a whole history again. So each workload also skips its later
// requests once a set share of the time has passed.
class WorkloadRunner {
 public:
  WorkloadRunner(std::span<MeasuredServer* const> servers, double seconds)
      : servers_(servers), seconds_(seconds) {}

  BenchResults run() && {
    warm_up();
    watch_ = {};  // the warm-up does not count, because loading a model may take minutes
    measure_token_seconds();
    size_ = size_run(token_seconds_, seconds_, results_.context);
    results_.reply_tokens = size_.reply;
    show(fmt::format("conversations of up to {} tokens, and replies of {}",
                     in_thousands(size_.conversation), size_.reply));
    SizedChat agent = agent_loop();
    edit_history(agent);
    take_turns(agent.tokens / 5);
    if (servers_.front()->is_own()) restart(agent);
    results_.seconds = watch_.seconds();
    return std::move(results_);
  }

 private:
  void warm_up() {
    const BenchChat chat = generator_.open(0);
    results_.context = std::numeric_limits<int>::max();
    for (MeasuredServer* server : servers_) {
      const ServerFacts& facts = server->facts();
      show(fmt::format("warming up {} on {}", facts.model.name, facts.program));
      server->warm_up(chat);
      results_.context = std::min(results_.context, facts.context.value_or(kAssumedContext));
      if (results_.context >= kLeastContext) continue;
      throw Error::failed(fmt::format("{} has a context of {} tokens, and the benchmark needs {}",
                                      facts.program, results_.context, kLeastContext));
    }
  }

  // Measures the seconds per token of prefill and decode. A short prompt mostly measures a
  // request's fixed costs, so the prompt is tripled until it takes kProbeShare of the run's time,
  // or fills a sixth of the context (of 65,536 tokens at most).
  void measure_token_seconds() {
    constexpr int kProbeReply = 12;
    constexpr double kProbeShare = 0.015;
    show("finding the speed");
    for (std::size_t length = 400;; length *= 3) {
      SizedChat probe{generator_.open(length)};
      const Round round = ask(probe, kProbeReply, servers_);
      tokens_per_character_ = probe.tokens / static_cast<double>(characters_in(probe.chat));
      token_seconds_ = {};
      results_.probe_tokens.clear();
      for (const RequestTiming& one : round) {
        token_seconds_.prefill_seconds += one.first_token_seconds / probe.tokens;
        token_seconds_.decode_seconds += one.decode_seconds / std::max(one.generated - 1, 1.0);
        results_.probe_tokens.push_back(one.prompt_tokens);
      }
      const bool is_long = probe.tokens * 6 > std::min(results_.context, 65536);
      if (is_long || token_seconds_.prefill_seconds * probe.tokens > kProbeShare * seconds_) return;
    }
  }

  // One conversation that grows by a tool's output at each step. It opens at a third of its final
  // length, and eight steps of a twelfth add the rest.
  SizedChat agent_loop() {
    constexpr int kFewestSteps = 3;
    constexpr int kMostSteps = 8;
    begin("agent", "An agent's loop");
    SizedChat agent{generator_.open(characters(size_.conversation / 3.0))};
    measure(agent);
    const double step = size_.conversation / 12.0;
    for (int i = 0; i < kMostSteps; ++i) {
      if (i >= kFewestSteps && (is_past(0.45) || agent.tokens + step > size_.conversation)) break;
      if (!measure_next_step(agent, step)) break;
    }
    return agent;
  }

  // Changes the agent's history in the middle, and then a quarter of the way in. That happens when
  // an agent prunes an old tool result, or a user corrects an early message.
  void edit_history(SizedChat& agent) {
    const int steps = agent.chat.steps();
    if (steps == 0) throw Error::failed("the context is too short for this model's template");
    begin("edit", "An edit deep in its history");
    for (const int step : {steps / 2, steps / 4}) {
      generator_.edit_step(agent.chat, step);
      measure(agent);
      if (is_past(0.55)) break;
    }
  }

  // Four conversations, each with an opening of `opening` tokens, take steps in turn. A server that
  // caches only its last prompt has to prefill each one again.
  void take_turns(double opening) {
    constexpr int kChats = 4;
    constexpr int kMostSteps = 5;
    begin("turns", "Four conversations that take turns");
    std::vector<SizedChat> chats;
    for (int i = 0; i < kChats; ++i) {
      chats.push_back({generator_.open(characters(opening))});
      measure(chats.back());
    }
    for (int step = 0; step < kMostSteps && (step == 0 || !is_past(0.9)); ++step) {
      for (SizedChat& sized : chats) measure_next_step(sized, opening / 8);
    }
  }

  // Only the first server is restarted, because the benchmark did not start the other.
  void restart(SizedChat& agent) {
    begin("restart", "The agent's next step after a restart");
    show("restarting");
    const Stopwatch watch;
    servers_.front()->restart();
    results_.restart_seconds = watch.seconds();
    if (has_room(agent, 0)) generator_.add_step(agent.chat, 0);
    record(ask(agent, size_.reply, servers_.first(1)));
  }

  void begin(const char* name, const char* title) { results_.workloads.push_back({name, title}); }
  // Whether this share of the run's time has been used.
  bool is_past(double share) const { return watch_.seconds() > share * seconds_; }

  static std::size_t characters_in(const BenchChat& chat) {
    std::size_t count = 0;
    for (const Json& message : chat.messages) count += text_at(message, "/content").size();
    return count;
  }
  std::size_t characters(double tokens) const {
    return static_cast<std::size_t>(tokens / tokens_per_character_);
  }

  // Whether the context has room for the chat, a step of `step` tokens, and a reply.
  bool has_room(const SizedChat& sized, double step) const {
    constexpr double kMargin = 1.05;  // an edit may make the text a little longer
    const double overhead = ChatGenerator::kStepOverhead * tokens_per_character_;
    return ((sized.tokens + step + overhead) * kMargin) + size_.reply < results_.context;
  }

  // Adds a step of `step` tokens and measures it. Returns false if the context has no room for
  // that.
  bool measure_next_step(SizedChat& sized, double step) {
    if (!has_room(sized, step)) return false;
    generator_.add_step(sized.chat, characters(step));
    measure(sized);
    return true;
  }

  void measure(SizedChat& sized) { record(ask(sized, size_.reply, servers_)); }

  void record(Round round) {
    std::vector<std::string> waits;
    waits.reserve(round.size());
    for (const RequestTiming& one : round)
      waits.push_back(fmt::format("{:.2f} s", one.first_token_seconds));
    Workload& workload = results_.workloads.back();
    workload.rounds.push_back(std::move(round));
    show(fmt::format("{}, request {}: first token after {}", workload.name, workload.rounds.size(),
                     fmt::join(waits, " against ")));
  }

  // Sends the chat to each server, and updates its count of tokens. The servers take turns at going
  // first, so that a change in the machine's load affects both alike.
  Round ask(SizedChat& sized, int reply_tokens, std::span<MeasuredServer* const> servers) {
    // Characters per token, on the low side to be safe.
    constexpr double kUsualCharacters = 3;
    Round round(servers.size());
    for (std::size_t i = 0; i < servers.size(); ++i) {
      const std::size_t turn = (requests_ + i) % servers.size();
      wait_for_idle_prefill(servers[turn]);
      round[turn] = servers[turn]->ask(sized.chat, reply_tokens);
    }
    ++requests_;
    // A server's count may be missing, or leave out cached tokens, which shows as over 8 characters
    // a token. It is then estimated.
    const auto length = static_cast<double>(characters_in(sized.chat));
    sized.tokens =
        std::ranges::max(round, {}, &RequestTiming::prompt_tokens).prompt_tokens.value_or(0);
    if (sized.tokens < length / 8) sized.tokens = length / kUsualCharacters;
    return round;
  }

  // Waits before sending to `next`, if the previous server may still be working. Half a second
  // after a reply, Reprise may prefill that reply again, in the form that the chat template will
  // give it in the next turn. That work must not use the CPU while the other server is being
  // measured. The wait uses all servers' time for a token, which is an upper bound.
  void wait_for_idle_prefill(const MeasuredServer* next) {
    const MeasuredServer* last = std::exchange(previous_server_, next);
    if (last == nullptr || last == next || !last->may_prefill_when_idle()) return;
    constexpr double kIdleDelaySeconds = 0.55;
    constexpr int kTurnTokens = 8;  // the template ends the reply and opens the next turn
    const double seconds =
        kIdleDelaySeconds + (token_seconds_.prefill_seconds * (size_.reply + kTurnTokens));
    wait_for_stop_signal(std::chrono::milliseconds(static_cast<int>(1000 * seconds)));
  }

  void show(const std::string& line) const {
    const std::string text = fmt::format("[{} of about {}] {}\n", clock_text(watch_.seconds()),
                                         clock_text(seconds_), line);
    std::fputs(text.c_str(), stderr);
  }

  std::span<MeasuredServer* const> servers_;
  double seconds_;  // the time that the run should take
  Stopwatch watch_;
  ChatGenerator generator_;
  TokenSeconds token_seconds_;  // for one token on all the servers, which take turns
  RunSize size_;
  double tokens_per_character_ = 1;
  std::size_t requests_ = 0;
  const MeasuredServer* previous_server_ = nullptr;
  BenchResults results_;
};

}  // namespace

BenchResults run_workloads(std::span<MeasuredServer* const> servers, double seconds) {
  return WorkloadRunner(servers, seconds).run();
}

}  // namespace reprise::cli::bench
