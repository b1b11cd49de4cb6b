#include "scheduler/stepper.h"

namespace reprise::scheduler {
namespace {

// A turn whose last 400 tokens the next one will find rewritten.
struct Turn {
  Tokens head = noise(200, 1);
  Tokens rewritten = head + noise(380, 3);
  Tokens next = rewritten + noise(10, 4);

  void serve(Stepper& server) const {
    Request request = ask(head + noise(400, 2));
    request.boundaries.turn_end = length(head);
    server.serve(std::move(request));
    server.scheduler.expect({.prompt = rewritten});
  }
};

std::int64_t fetch_window(Stepper& server) {
  server.scheduler.publish();
  return server.scheduler.status().counts.idle_prefill_tokens;
}

class IdleTime : public ::testing::TestWithParam<const char*> {};
INSTANTIATE_TEST_SUITE_P(, IdleTime, every_kind(), kind_name);

TEST_P(IdleTime, PrefillsTheRewrittenPrefix) {
  Stepper server(GetParam(), exact_options(1), 256 * kMiB, {}, true);
  const Turn turn;
  turn.serve(server);
  server.rest();
  EXPECT_EQ(fetch_window(server), 380);
  const Answer& answer = server.serve(ask(turn.next));
  EXPECT_EQ(answer.prefilled(), 10);
  expect_cold(GetParam(), turn.next, answer);
}

TEST(IdlePrefill, YieldWithinAMicroBatchAndGoOnAfterAnotherChat) {
  Stepper server("hybrid", exact_options(1), 256 * kMiB, {}, true);
  const Turn turn;
  turn.serve(server);
  server.step_until([&] { return fetch_window(server) > 0; });
  const std::int64_t before = fetch_window(server);
  EXPECT_LE(before, 128);
  server.serve(ask(noise(20, 9)));
  EXPECT_EQ(fetch_window(server), before);
  server.rest();
  EXPECT_EQ(fetch_window(server), 380);
  const Answer& answer = server.serve(ask(turn.next));
  EXPECT_EQ(answer.prefilled(), 10);
  expect_cold("hybrid", turn.next, answer);
}

TEST(IdlePrefill, AreDroppedWhenTheirConversationGoesOn) {
  Stepper server("hybrid", exact_options(1), 256 * kMiB, {}, true);
  const Turn turn;
  turn.serve(server);
  EXPECT_EQ(server.serve(ask(turn.head + noise(400, 2) + noise(10, 5))).prefilled(), 10);
  server.rest();
  EXPECT_EQ(fetch_window(server), 0);
}

TEST(IdlePrefill, DoNotBringBackAnErasedChat) {
  Stepper server("hybrid", exact_options(1), 256 * kMiB, {}, true);
  const Turn turn;
  turn.serve(server);
  server.scheduler.erase(turn.head + noise(400, 2), {}, 0);
  server.rest();
  EXPECT_EQ(server.serve(ask(turn.next)).prefilled(), length(turn.next));
}

TEST(IdlePrefill, APredictionThatComesAfterAnErasureIsDropped) {
  Stepper server("hybrid", exact_options(1), 256 * kMiB, {}, true);
  const auto expect_late = [&](unsigned seed, const auto& erase) {
    const std::uint64_t before = server.scheduler.erasures({});
    erase();
    server.scheduler.expect({.prompt = noise(100, seed)}, before);
    server.rest();
    return fetch_window(server);
  };
  EXPECT_EQ(expect_late(1, [&] { server.scheduler.count_erasure({}); }), 0);
  EXPECT_EQ(expect_late(2, [&] { server.scheduler.clear(); }), 0);
  EXPECT_EQ(expect_late(3, [&] { server.scheduler.count_erasure({1, 1}); }), 100);
}

TEST(IdlePrefill, RunsInAFullCache) {
  Stepper server("attention", exact_options(1), 2 * kMiB, {}, true);
  for (unsigned chat = 10; chat < 22; ++chat) server.serve(ask(noise(100, chat)));
  const Turn turn;
  turn.serve(server);
  server.rest();
  EXPECT_EQ(server.serve(ask(turn.next)).prefilled(), 10);
}

TEST(IdlePrefill, DoNotRunWhenOffOrAtTheCostOfTheResidentChat) {
  for (const auto& [ram, is_on] : {std::pair{256 * kMiB, false}, {std::size_t{0}, true}}) {
    Stepper server("attention", exact_options(1), ram, {}, is_on);
    const Turn turn;
    turn.serve(server);
    server.rest();
    EXPECT_EQ(fetch_window(server), 0);
    EXPECT_EQ(server.serve(ask(turn.head + noise(400, 2) + noise(10, 5))).prefilled(), 10);
  }
}

TEST(Queue, AWarmRequestOvertakesAColdOneButNotForLong) {
  Stepper server("attention", exact_options(1));
  const Tokens chat = noise(600, 1);
  server.serve(ask(chat));
  const Answer& cold = server.submit(ask(noise(2000, 2)));
  server.serve(ask(chat + noise(5, 3)));
  EXPECT_EQ(cold.done, 0);

  // A client that always has another warm request waiting.
  Answer* warm = &server.submit(ask(chat + noise(5, 4)));
  for (unsigned turn = 5; !cold.finished; ++turn) {
    ASSERT_LT(turn, 5000);
    Answer* next = &server.submit(ask(first(chat, 300) + noise(100, turn)));
    server.finish(*std::exchange(warm, next));
  }
}

TEST(Scopes, ShareNothingInMemory) {
  Stepper server("hybrid");
  const auto in = [](Scope scope) {
    Request request = ask(noise(300, 1));
    request.scope = scope;
    return request;
  };
  Answer& one = server.submit(in({0, 1}));
  Answer& two = server.submit(in({0, 2}));
  EXPECT_EQ(server.finish(one).prefilled(), 300);
  EXPECT_EQ(server.finish(two).prefilled(), 300);
  EXPECT_EQ(two.finished->usage.source.known, 0);
  EXPECT_EQ(server.serve(in({})).prefilled(), 300);
  EXPECT_EQ(server.serve(in({0, 1})).prefilled(), 1);
}

}  // namespace
}  // namespace reprise::scheduler
