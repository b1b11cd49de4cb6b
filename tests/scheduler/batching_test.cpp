#include <set>

#include "scheduler/stepper.h"

namespace reprise::scheduler {
namespace {

Request lean(Tokens prompt, int max_tokens) {
  Request request = ask(std::move(prompt), max_tokens);
  request.top_logprobs.reset();
  return request;
}

TEST(Batching, ContinuingAResidentChatLoadsNothingEvenWithoutRam) {
  Stepper server("hybrid", exact_options(1), 0);
  const Tokens chat = noise(300, 1);
  server.serve(ask(chat));
  llama_faults() = {};
  const Answer& answer = server.serve(ask(chat + noise(20, 2)));
  EXPECT_EQ(llama_faults().loads + llama_faults().saves, 0);
  EXPECT_EQ(answer.prefilled(), 20);
  expect_cold("hybrid", chat + noise(20, 2), answer);
}

TEST(Batching, ASideRequestSparesAChatThatRamCannotHold) {
  Stepper server("attention", exact_options(2), 0);
  const Tokens chat = noise(500, 1);
  server.serve(ask(chat));
  EXPECT_EQ(server.serve(ask(first(chat, 100) + noise(20, 2), 40)).prefilled(), 20);
  EXPECT_EQ(server.serve(ask(chat + noise(20, 3))).prefilled(), 20);
}

TEST(Batching, AHangUpStopsTheWorkAndKeepsIt) {
  for (const Position stop_at : {256, 599, 600}) {
    Stepper server("hybrid", exact_options(1));
    const Tokens prompt = noise(600, 1);
    Answer& dropped = server.submit(ask(prompt, 50));
    server.step_until([&] { return dropped.done >= stop_at; });
    dropped.output->cancel();
    server.serve(ask(noise(10, 2)));
    EXPECT_EQ(llama_faults().decoded_tokens, stop_at + 10);

    const Answer& retry = server.serve(ask(prompt));
    EXPECT_EQ(retry.prefilled(), std::max(1, 600 - stop_at));
    expect_cold("hybrid", prompt, retry);
  }
}

TEST(Batching, ASharedPrefixIsPrefilledOnce) {
  for (const int sequences : {1, 3}) {
    Stepper server("hybrid", exact_options(sequences));
    const auto prompt = [](unsigned chat) { return noise(300, 0) + noise(30, 10 + chat); };
    std::vector<Answer*> answers;
    answers.reserve(4);
    for (unsigned chat = 0; chat < 4; ++chat) answers.push_back(&server.submit(ask(prompt(chat))));
    for (Answer* answer : answers) server.finish(*answer);
    EXPECT_EQ(llama_faults().decoded_tokens, 300 + (4 * 30));
    expect_cold("hybrid", prompt(3), *answers[3]);
  }
}

TEST(Batching, ALongPromptStallsNeitherAReplyNorAShortPrompt) {
  Stepper server("attention", exact_options(3));
  const Answer& reply = server.submit(lean(noise(10, 1), 3000));
  server.step_until([&] { return !reply.tokens.empty(); });
  const Answer& slow = server.submit(lean(noise(1000, 2), 1));
  server.step_until([&] { return slow.done > 0; });
  server.serve(lean(noise(100, 3), 1));
  EXPECT_LT(slow.done, 500);
  server.step_until([&] { return slow.finished; });
  EXPECT_GE(reply.tokens.size(), 1000 / 128);
}

TEST(Batching, TwoGrowingRepliesThatRunOutOfCellsBothFinish) {
  for (const char* kind : {"hybrid", "window"}) {
    const auto request = [](unsigned seed) {
      Request sampled = ask(noise(40, seed), 380);
      sampled.sampling = {.top_k = 3, .seed = seed, .ignore_eos = true};
      return sampled;
    };
    Stepper server(kind, exact_options(2, 768));
    Answer& older = server.submit(request(1));
    Answer& younger = server.submit(request(2));
    server.finish(older);
    EXPECT_GT(younger.tokens.size(), 300);  // they ran together, until it was preempted
    EXPECT_LT(younger.tokens.size(), 370);
    server.finish(younger);
    EXPECT_EQ(llama_faults().decoded_tokens, 2 * (40 + 379));
    expect_cold(kind, noise(40, 2), younger);
    EXPECT_EQ(younger.tokens,
              Stepper(kind).serve(request(2)).tokens);  // its sampler was kept
  }
}

TEST(Batching, ARequestWaitsUntilItsCellsAreFree) {
  Stepper server("attention", exact_options(2, 1024));
  Answer& older = server.submit(lean(noise(600, 1), 20));
  Answer& younger = server.submit(lean(noise(600, 2), 20));
  server.finish(older);
  EXPECT_EQ(younger.done, 0);
  EXPECT_EQ(server.finish(younger).tokens.size(), 20);
}

TEST(Batching, ATwinWaitsForThePromptButNotForTheReply) {
  Stepper server("window", exact_options(2), 0);
  const Answer& older = server.submit(lean(noise(300, 1), 500));
  server.serve(lean(noise(300, 1), 1));
  EXPECT_FALSE(older.finished);
}

TEST(Batching, ASpanLoadsInAPoolThatTheChatNearlyFills) {
  Stepper server("attention", exact_options(1, 1280));
  const Tokens chat = noise(1200, 1);
  server.serve(ask(chat));
  server.rest();
  server.serve(ask(first(chat, 900) + noise(100, 2)));
  const Answer& answer = server.serve(ask(chat));
  EXPECT_EQ(answer.prefilled(), 1);
  expect_cold("attention", chat, answer);
}

TEST(Batching, AReplyEndsWhereTheContextDoes) {
  Stepper server("window", exact_options(2, 256));
  const Answer& answer = server.serve(lean(noise(250, 1), 100));
  EXPECT_EQ(answer.finished->ending, FinishReason::kContextFull);
  EXPECT_EQ(answer.tokens.size(), 6);
}

TEST(Batching, APromptLeavesNoShortLastBatch) {
  for (const auto* kind : {"attention", "hybrid"}) {
    Stepper server(kind);
    const Answer& answer = server.submit(lean(noise(270, 1), 1));
    std::vector<Position> ends;
    while (!answer.finished && server.step()) ends.push_back(answer.done);
    const bool cuts_the_last_token_off = server.scheduler.engine().shape().has_checkpoints();
    EXPECT_EQ(ends, (cuts_the_last_token_off ? std::vector{128, 205, 269, 270}
                                             : std::vector{128, 206, 270}));
  }
}

// Each save and load fails in turn, until a pass completes without a failure.
TEST(Batching, TheCheckpointBeforeTheHeaderEndsNoBatchWhereTheEngineCanLookBack) {
  for (const auto* kind : {"window", "mtp"}) {
    engine::EngineOptions options = exact_options(1, 256);
    if (kind == std::string("mtp")) options.draft.kind = engine::DraftKind::kMtp;
    Request request = ask(noise(60, 1));
    request.boundaries.prompt_end = 57;
    for (int LlamaFaults::* call : {&LlamaFaults::save, &LlamaFaults::load}) {
      for (int failing = 0;; ++failing) {
        llama_faults() = {};
        Stepper server(kind, options);
        llama_faults().*call = failing;
        expect_cold(kind, request.prompt, server.serve(request));
        const bool has_failed = std::exchange(llama_faults().*call, -1) < 0;
        const auto batches = server.scheduler.status().counts.batches;
        const Answer& next = server.serve(ask(request.prompt + noise(5, 2)));
        const Answer& retry = server.serve(request);
        expect_cold(kind, request.prompt, retry);
        if (has_failed) continue;
        EXPECT_EQ(batches, 1);
        EXPECT_EQ(next.prefilled(), 5);
        EXPECT_EQ(retry.prefilled(), 3);
        break;
      }
    }
  }
}

TEST(Defragmenting, AnIdleNeighbourLeaves) {
  Stepper server("hybrid");
  const Tokens neighbour = noise(2000, 1);
  server.serve(lean(neighbour, 3));
  server.serve(lean(noise(100, 2), 260));
  EXPECT_EQ(server.scheduler.engine().cells().extent(), 359);
  EXPECT_EQ(server.serve(lean(neighbour + noise(5, 3), 1)).prefilled(), 6);
}

TEST(Defragmenting, AStrandedReplyIsPackedAgain) {
  Stepper server("hybrid");
  const Answer& neighbour = server.submit(lean(noise(2000, 1), 1000));
  server.step_until([&] { return !neighbour.tokens.empty(); });
  Answer& stranded = server.submit(ask(noise(100, 2), 700));
  server.step_until([&] { return stranded.tokens.size() > 10; });
  ASSERT_GT(server.scheduler.engine().cells().extent(), 2100);

  neighbour.output->cancel();
  llama_faults() = {};
  const std::size_t written = stranded.tokens.size();
  server.finish(stranded);
  EXPECT_EQ(server.scheduler.engine().cells().extent(), 799);
  EXPECT_EQ(llama_faults().decoded_tokens, 700 - written);
  expect_cold("hybrid", noise(100, 2), stranded);
}

TEST(Admission, SmallRequestsPassOneThatLacksCellsButCannotStarveIt) {
  Stepper server("attention", exact_options(3, 1024));
  const Answer& first_in = server.submit(lean(noise(500, 1), 60));
  server.step_until([&] { return !first_in.tokens.empty(); });
  const Answer& large = server.submit(lean(noise(1000, 2), 1));
  server.step();
  server.serve(lean(noise(10, 3), 2));
  EXPECT_FALSE(first_in.finished);

  // Some small request is always running, and leaves no room for the large one.
  const Answer* latest = &server.submit(lean(noise(30, 4), 20));
  for (unsigned more = 0; !large.finished; ++more) {
    ASSERT_LT(more, 20U);
    server.step_until([&] { return latest->tokens.size() >= 10 || large.finished; });
    latest = &server.submit(lean(noise(30, 5 + more), 20));
  }
}

TEST(Admission, KeysTakeTurns) {
  Stepper server("attention", exact_options(1));
  const Answer* last = nullptr;
  for (unsigned chat = 0; chat < 40; ++chat) last = &server.submit(lean(noise(10, chat), 2));
  server.step();
  Request other = lean(noise(300, 99), 2);
  other.scope = other.tenant = {1, 1};
  server.serve(other);
  EXPECT_GE(server.scheduler.queue().waiting().size(), 38);
  EXPECT_FALSE(last->finished);
}

TEST(Admission, ARequestThatIsDestroyedFailsItsOutput) {
  auto state =
      std::make_unique<RequestState>(ask(noise(5, 0)), tiny_model("attention").vocabulary(), 100);
  Reply reply(state->output());
  state.reset();
  EXPECT_THROW(reply.next({}), Error);
}

TEST(Forks, ThatNeedCopiesWaitForRoomBesideABusySource) {
  const Tokens chat = noise(600, 1);
  for (const auto& [context, at_once] : {std::pair{4096, true}, {1024, false}}) {
    Stepper server("qwen4exp", exact_options(2, context));
    const Answer& source = server.submit(lean(chat, 100));
    server.step_until([&] { return !source.tokens.empty(); });
    const Tokens forked = chat + noise(30, 2);
    const Answer& fork = server.serve(ask(forked));
    EXPECT_EQ(source.finished.has_value(), !at_once);
    EXPECT_EQ(fork.prefilled(), 31);
    EXPECT_EQ(server.scheduler.controller().faults(), 0);
    expect_cold("qwen4exp", forked, fork);
  }
}

TEST(Defragmenting, IdleTimeSavesFinishedSpans) {
  Stepper server("attention", exact_options(1));
  server.serve(lean(noise(2100, 1), 1));
  server.rest();
  EXPECT_EQ(server.scheduler.controller().tree().unsaved_tokens(0), 2100 - (2 * kSpanTokens));
}

TEST(Status, ALargeTreeIsNotDrawnAfterEveryRequest) {
  Stepper server("attention", exact_options(), 256 * kMiB);
  std::set<std::shared_ptr<const void>> drawings;
  for (int request = 0; request < 400; ++request) {
    server.serve(ask(noise(4, request)));
    server.scheduler.step();
    if (request >= 300) drawings.insert(server.scheduler.status().trees);
  }
  EXPECT_LE(drawings.size(), 2);
  server.rest();
  EXPECT_FALSE(drawings.contains(server.scheduler.status().trees));
}

}  // namespace
}  // namespace reprise::scheduler
