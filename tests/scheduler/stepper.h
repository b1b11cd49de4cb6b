#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <list>
#include <map>

#include "scheduler/scheduler.h"
#include "support/llama_faults.h"
#include "support/models.h"
#include "support/noise.h"

namespace reprise::scheduler {

using namespace reprise::testing;  // NOLINT(google-build-using-namespace)

// The events that one request has received so far.
struct Answer {
  std::shared_ptr<OutputStream> output;
  Position done = 0;
  Tokens tokens;
  std::vector<Choice> choices;
  std::optional<Finished> finished;
  std::optional<Error> error;

  Position prefilled() const { return finished.value().usage.prefilled; }
};

// A greedy request that never stops early, with every token's log-probability.
inline Request ask(Tokens prompt, int max_tokens = 1) {
  return {.prompt = std::move(prompt),
          .sampling = {.temperature = 0, .ignore_eos = true},
          .max_tokens = max_tokens,
          .top_logprobs = 10000};
}

// The tolerance for gap(). Splitting the same tokens into other batches moves f32 log-probabilities
// by up to 2e-4, while one wrong token moves them by 3e-3 or more.
inline constexpr float kOtherCuts = 1e-3F;

// The largest difference between two answers' log-probabilities at their last token. A NaN gives
// infinity.
inline float gap(const Answer& a, const Answer& b) {
  std::map<Token, float> others;
  for (const Logprob& one : b.choices.back().top) others[one.token] = one.logprob;
  float widest = 0;
  for (const Logprob& one : a.choices.back().top) {
    const float apart = std::abs(one.logprob - others.at(one.token));
    if (one.logprob == others.at(one.token)) continue;  // equal infinities differ by NaN
    widest = std::isnan(apart) ? INFINITY : std::max(widest, apart);
  }
  return widest;
}

// A clock that ignores real time. It advances by a fixed time for each token that llama_decode
// runs, by the time that the simulated device charges, and when the test skips a pause.
class TestClock : public Clock {
 public:
  double now() const override {
    const int decoded = llama_faults().decoded_tokens;
    seconds += kToken * std::max(0, decoded - std::exchange(decoded_, decoded));
    const double charged = simulated_device().now;
    seconds += std::max(0.0, charged - std::exchange(charged_, charged));
    return seconds;
  }

  mutable double seconds = 0;

 private:
  static constexpr double kToken = 1e-4;
  mutable int decoded_ = 0;
  mutable double charged_ = 0;
};

// Runs the scheduler on the test's own thread, so that every interleaving is chosen by the test.
class Stepper {
 public:
  explicit Stepper(const std::string& kind, const engine::EngineOptions& options = exact_options(),
                   std::size_t ram_bytes = 256 * kMiB, std::optional<DiskOptions> disk = {},
                   bool prefills_when_idle = false)
      : model_(tiny_model(kind)),
        scheduler(model_, {options, ram_bytes, std::move(disk), prefills_when_idle}, clock_) {
    wait_for_disk();
    llama_faults() = {};
    simulated_device() = {};
  }

  double now() const { return clock_.now(); }

  Answer& submit(Request request) {
    auto state = std::make_unique<RequestState>(std::move(request), model_.vocabulary(),
                                                scheduler.engine().context());
    Answer& answer = answers_.emplace_back(state->output());
    StoreLoader::start_lookup(scheduler.store(), *state);
    StoreLoader::wait_for_disk(*state);  // so that the next step finds the answer
    scheduler.add(std::move(state));
    return answer;
  }

  // Runs one step, skips the pause after it, and collects the events. Returns false if the
  // scheduler would now sleep until it is woken.
  bool step() {
    const Pause pause = scheduler.step();
    if (scheduler.awaits_others()) {
      scheduler.inbox().run(std::min(pause.value_or(0), 0.01));
      // A pause of 0.1 s only polls for another thread's timeout. Skipping it would cause timeouts.
      if (pause < 0.1) skip(pause.value_or(0));
    } else if (pause > 0) {
      wait_for_disk();
      skip(*pause);
    }
    for (Answer& answer : answers_) collect(answer);
    return pause.has_value();
  }

  void skip(double seconds) { clock_.seconds += seconds + 1e-9; }

  template <typename Condition>
  void step_until(Condition condition) {
    while (!condition()) {
      if (!step() && !condition()) throw std::logic_error("the loop went idle too soon");
    }
  }

  Answer& finish(Answer& answer) {
    step_until([&] { return answer.finished || answer.error; });
    return answer;
  }

  void wait_for_disk() {
    if (scheduler.store() != nullptr) scheduler.store()->wait_for_queue(0, std::chrono::minutes(1));
  }

  // Steps and skips time until the scheduler has nothing left to do, and all its writes are done.
  void rest() {
    do {
      wait_for_disk();
    } while (step());
    wait_for_disk();
  }

  // Stops as SIGTERM does. Destroying a Stepper without this simulates a crash.
  void stop() {
    scheduler.stop(Error::failed("stopped"));
    wait_for_disk();
  }

  Answer& serve(Request request) { return finish(submit(std::move(request))); }

 private:
  static void collect(Answer& answer) {
    try {
      while (const auto event =
                 answer.finished || answer.error ? std::nullopt : answer.output->receive({})) {
        if (const auto* progress = std::get_if<Progress>(&*event)) answer.done = progress->done;
        if (const auto* finished = std::get_if<Finished>(&*event)) answer.finished = *finished;
        if (const auto* generated = std::get_if<Generated>(&*event)) {
          answer.tokens.push_back(generated->choice.token);
          answer.choices.push_back(generated->choice);
        }
      }
    } catch (const Error& error) {
      answer.error = error;
    }
  }

  const engine::Model& model_;
  TestClock clock_;
  std::list<Answer> answers_;

 public:
  Scheduler scheduler;
};

// Checks an answer's last log-probabilities against a fresh server without a cache, which prefills
// the prompt and the rest of the reply.
inline void expect_cold(const std::string& kind, const Tokens& prompt, const Answer& answer) {
  ASSERT_FALSE(answer.choices.empty());
  const LlamaFaults faults = std::exchange(llama_faults(), {});
  Stepper cold(kind, exact_options(1), 0);
  const Answer& expected =
      cold.serve(ask(prompt + first(answer.tokens, length(answer.tokens) - 1)));
  EXPECT_LT(gap(answer, expected), kOtherCuts);
  llama_faults() = faults;
}

}  // namespace reprise::scheduler
