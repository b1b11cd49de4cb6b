// Replies with drafts against replies without, on the real libllama.
#include "scheduler/stepper.h"
#include "support/temp_folder.h"

namespace reprise::scheduler {
namespace {

using engine::DraftKind;

constexpr double kCheap = 0.02;  // the share of a step that each draft token costs

struct Mode {
  std::string model;
  DraftKind kind;
};

void PrintTo(const Mode& mode, std::ostream* out) {  // NOLINT(readability-identifier-naming)
  *out << mode.model << (mode.kind == DraftKind::kNgram ? "_ngram" : "_predicted");
}

Usage usage(const Answer& answer) {
  return answer.finished.value().usage;
}

class Drafts : public ::testing::TestWithParam<Mode> {
 protected:
  static const std::string& model() { return GetParam().model; }

  static engine::EngineOptions options(int sequences = 1, int context = 1024) {
    engine::EngineOptions options = exact_options(sequences, context);
    options.draft = {.kind = GetParam().kind, .token_cost = kCheap};
    if (GetParam().kind == DraftKind::kModel) options.draft.model = "models/" + model() + ".gguf";
    return options;
  }

  // A request for which some drafts are right and some wrong. N-grams are often right, because the
  // reply has only two tokens to choose from. A model that is its own draft is sometimes wrong,
  // because the request samples at random.
  static Request mixed(Tokens prompt, int max_tokens) {
    Request request = ask(std::move(prompt), max_tokens);
    request.top_logprobs = 5;
    request.sampling.seed = 1;
    if (GetParam().kind == DraftKind::kNgram) {
      request.sampling.logit_bias = {{400, 1000}, {401, 800}};
      request.sampling.temperature = 100;
      request.sampling.top_k = 2;
      request.sampling.top_p = 1;
      request.sampling.min_p = 0;
    } else if (GetParam().kind == DraftKind::kModel) {
      request.sampling.temperature = 0.2F;
    }
    return request;
  }

  static Answer undrafted(const Request& request, int context = 1024) {
    const LlamaFaults faults = llama_faults();
    Answer answer = Stepper(model(), exact_options(1, context), 0).serve(request);
    llama_faults() = faults;
    return answer;
  }

  static void expect_same(const Answer& answer, const Answer& expected) {
    ASSERT_EQ(answer.tokens, expected.tokens);
    EXPECT_EQ(answer.finished.value().ending, expected.finished.value().ending);
    for (std::size_t i = 0; i < answer.choices.size(); ++i) {
      EXPECT_NEAR(answer.choices[i].logprob, expected.choices[i].logprob, kOtherCuts) << i;
    }
  }
};

TEST_P(Drafts, ChangeNothingInTheReplyNorInTheNextTurn) {
  Stepper server(model(), options());
  const Tokens prompt = noise(235, 1) + Tokens(15, 400);  // the reply leaves the window behind
  const Answer& answer = server.serve(mixed(prompt, 48));
  expect_same(answer, undrafted(mixed(prompt, 48)));
  EXPECT_GT(usage(answer).accepted, 0);
  EXPECT_LT(usage(answer).accepted, usage(answer).drafted);
  // The prompt takes three batches, and a rejected draft takes no extra one. Only the reply's last
  // step may need one more, to run tokens that were rolled back.
  EXPECT_LE(server.scheduler.status().counts.batches, 3 + 47 - usage(answer).accepted + 1);

  server.serve(ask(noise(5, 2)));
  const Tokens longer = prompt + answer.tokens + noise(3, 3);
  const Answer& next = server.serve(ask(longer));
  EXPECT_EQ(next.prefilled(), 4);
  expect_cold(model(), longer, next);
}

// The second reply ends early, which leaves a gap in the sequence ids. The last reply fills it.
TEST_P(Drafts, ServeSeveralRepliesAtOnce) {
  Stepper server(model(), options(4));
  std::vector<std::pair<Request, Answer*>> open;
  for (const int max_tokens : {30, 4, 40, 24, 16}) {
    const Request request = mixed(noise(10, open.size()), max_tokens);
    open.emplace_back(request, &server.submit(request));
  }
  int accepted = 0;
  for (const auto& [request, answer] : open) {
    expect_same(server.finish(*answer), undrafted(request));
    accepted += usage(*answer).accepted;
  }
  EXPECT_GT(accepted, 0);
}

TEST_P(Drafts, KeepTheirRateAfterARestoreFromRamOrTheDisk) {
  const TempFolder folder;
  const DiskOptions disk{.folder = folder.path, .bytes = 1024 * kMiB};
  const Tokens prompt = noise(85, 1) + Tokens(15, 400);
  const Request request = mixed(prompt + Tokens(2, 400), 48);
  const Answer fresh = Stepper(model(), options()).serve(request);
  const auto expect_as_fresh = [&](const Answer& answer, Tier tier) {
    // The disk keeps one checkpoint for two ends that are close together.
    EXPECT_LE(answer.prefilled(), 3);
    EXPECT_EQ(usage(answer).source.tier, tier);
    EXPECT_EQ(answer.tokens, fresh.tokens);
    EXPECT_EQ(usage(answer).drafted, usage(fresh).drafted);
    EXPECT_EQ(usage(answer).accepted, usage(fresh).accepted);
  };
  EXPECT_GT(usage(fresh).accepted, 0);
  {
    Stepper server(model(), options(), 256 * kMiB, disk);
    server.serve(ask(prompt));
    server.rest();
    server.stop();
  }
  expect_as_fresh(Stepper(model(), options(), 256 * kMiB, disk).serve(request), Tier::kDisk);

  Stepper server(model(), options());
  server.serve(ask(prompt));
  server.serve(ask(noise(5, 3)));
  expect_as_fresh(server.serve(request), Tier::kRam);
}

TEST_P(Drafts, EveryFailedCallIsOnlyAMiss) {
  const Request request = mixed(Tokens(6, 400), 6);
  const Answer expected = undrafted(request);
  Stepper server(model(), options(1, 256));
  unsigned seed = 0;
  for (int LlamaFaults::* call : {&LlamaFaults::decode, &LlamaFaults::save, &LlamaFaults::load}) {
    for (int failing = 0; llama_faults().*call < 0; ++failing) {
      server.serve(ask(noise(1, ++seed)));
      llama_faults().*call = failing;
      expect_same(server.serve(request), expected);
    }
    llama_faults() = {};
  }
}

INSTANTIATE_TEST_SUITE_P(
    Modes, Drafts,
    ::testing::Values(Mode{"hybrid", DraftKind::kNgram}, Mode{"window", DraftKind::kNgram},
                      Mode{"recurrent", DraftKind::kNgram}, Mode{"attention", DraftKind::kNgram},
                      Mode{"hybrid", DraftKind::kModel}, Mode{"window", DraftKind::kModel},
                      Mode{"recurrent", DraftKind::kModel}, Mode{"attention", DraftKind::kModel},
                      Mode{"mtp", DraftKind::kMtp}),
    ::testing::PrintToStringParamName());

// A model that is its own draft is always right, so these replies end inside an accepted draft.
class PerfectDrafts : public ::testing::TestWithParam<const char*> {
 protected:
  static engine::EngineOptions options(int sequences = 1) {
    engine::EngineOptions options = exact_options(sequences, 256);
    options.draft = {.kind = DraftKind::kModel,
                     .model = "models/" + std::string(GetParam()) + ".gguf",
                     .token_cost = kCheap};
    return options;
  }

  static Answer undrafted(const Request& request) {
    return Stepper(GetParam(), exact_options(1, 256), 0).serve(request);
  }
};

TEST_P(PerfectDrafts, EndAtAStopStringWithNothingBeyondIt) {
  const Tokens prompt = noise(20, 1);
  const Tokens whole = undrafted(ask(prompt, 3)).tokens;
  Request request = ask(prompt, 30);
  request.stops = {tiny_model(GetParam()).vocabulary().piece(whole[2])};
  Stepper server(GetParam(), options());
  const Answer& answer = server.serve(request);
  EXPECT_EQ(answer.tokens, whole);
  EXPECT_EQ(answer.finished.value().ending, FinishReason::kStopString);
  EXPECT_EQ(usage(answer).accepted, 2);
  EXPECT_EQ(server.scheduler.engine().length(0), 22);

  server.serve(ask(noise(5, 2)));
  const Tokens longer = prompt + whole + noise(3, 3);
  const Answer& next = server.serve(ask(longer));
  EXPECT_EQ(next.prefilled(), 4);
  expect_cold(GetParam(), longer, next);
}

TEST_P(PerfectDrafts, EndWithTheContext) {
  const Request request = ask(noise(236, 1), 100);
  const Answer answer = Stepper(GetParam(), options()).serve(request);
  EXPECT_EQ(answer.tokens, undrafted(request).tokens);
  EXPECT_EQ(answer.finished.value().ending, FinishReason::kContextFull);
  EXPECT_GT(usage(answer).accepted, 10);
  EXPECT_EQ(usage(answer).accepted, usage(answer).drafted);
}

INSTANTIATE_TEST_SUITE_P(Kinds, PerfectDrafts, every_kind(), kind_name);

// Long drafts beside short ones and none, so that some replies lag while others do not.
class MixedDrafts : public ::testing::TestWithParam<const char*> {};

TEST_P(MixedDrafts, AreNotCutToTheShortest) {
  engine::EngineOptions options = exact_options(3, 1024);
  options.draft = {.kind = DraftKind::kNgram, .token_cost = kCheap};
  Stepper server(GetParam(), options);
  std::vector<Request> requests{ask(noise(10, 1), 30), ask(Tokens(40, 400), 90),
                                ask(Tokens(41, 401), 60)};
  requests[1].sampling.logit_bias = {{400, 1000}};
  requests[2].sampling = {.temperature = 100, .top_k = 2, .top_p = 1, .min_p = 0, .seed = 1};
  requests[2].sampling.logit_bias = {{401, 1000}, {402, 750}};
  std::vector<Answer*> answers;
  answers.reserve(requests.size());
  for (const Request& request : requests) answers.push_back(&server.submit(request));
  server.finish(*answers[1]);
  EXPECT_LT(length(answers[0]->tokens), 15);
  for (std::size_t i = 0; i < requests.size(); ++i) {
    expect_cold(GetParam(), requests[i].prompt, server.finish(*answers[i]));
  }
  EXPECT_GT(usage(*answers[2]).accepted, 0);
}

INSTANTIATE_TEST_SUITE_P(Kinds, MixedDrafts, every_kind(), kind_name);
INSTANTIATE_TEST_SUITE_P(Layouts, MixedDrafts, every_layout(), kind_name);

TEST(Drafting, ACancelledReplyThatLagsLeavesOnlyRightState) {
  engine::EngineOptions options = exact_options(1);
  options.draft = {.kind = DraftKind::kNgram, .token_cost = kCheap};
  Stepper server("hybrid", options);
  Request request = ask(Tokens{400} + noise(20, 1), 100);
  request.sampling.logit_bias = {{400, 1000}};
  Answer& answer = server.submit(request);
  const std::list<RunningRequest>& running = server.scheduler.queue().running();
  server.step_until([&] { return !running.empty() && running.front().lag > 0; });
  answer.output->cancel();
  server.step();
  const Tokens longer = request.prompt + answer.tokens + noise(3, 3);
  const Answer& next = server.serve(ask(longer));
  EXPECT_EQ(next.prefilled(), length(answer.tokens) + 3);
  expect_cold("hybrid", longer, next);
}

TEST(Drafting, TakesTheTextOfAGrammar) {
  engine::EngineOptions options = exact_options(1);
  options.draft = {.kind = DraftKind::kNgram, .token_cost = kCheap};
  Request request = ask(noise(5, 1), 7);
  request.sampling.grammar = "root ::= (<[400]> | <[401]>) <[1]> <[2]> <[3]> <[4]> <[5]> <[6]>";
  const Answer answer = Stepper("hybrid", options).serve(request);
  EXPECT_EQ(answer.tokens, Stepper("hybrid", exact_options(1)).serve(request).tokens);
  EXPECT_EQ(usage(answer).accepted, 5);
}

TEST(Drafting, BacksOffWhenItIsAlwaysWrong) {
  engine::EngineOptions options = exact_options(1);
  options.draft = {.kind = DraftKind::kModel, .model = "models/recurrent.gguf", .token_cost = 0.2};
  const Answer answer = Stepper("attention", options).serve(ask(noise(10, 1), 200));
  EXPECT_GT(usage(answer).drafted, 5);  // it keeps trying
  EXPECT_LT(usage(answer).drafted, 50);
}

// On the test's clock, each token of a batch takes as long as a step.
TEST(Drafting, BacksOffWhenItMeasuresNoGain) {
  engine::EngineOptions options = exact_options(1);
  options.draft.kind = DraftKind::kNgram;
  Request request = ask(noise(10, 1), 400);
  request.sampling = {.temperature = 100, .top_k = 2, .top_p = 1, .min_p = 0, .seed = 1};
  request.sampling.logit_bias = {{400, 1000}, {401, 1000}};
  request.top_logprobs.reset();
  const Answer answer = Stepper("attention", options).serve(request);
  EXPECT_GT(usage(answer).drafted, 0);
  EXPECT_LT(usage(answer).drafted, 40);
}

}  // namespace
}  // namespace reprise::scheduler
