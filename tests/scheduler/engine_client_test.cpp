// The scheduler with its thread, and callers on theirs. The TSan build runs these.
#include "scheduler/engine_client.h"

#include <future>

#include "scheduler/stepper.h"
#include "support/temp_folder.h"

namespace reprise::scheduler {
namespace {

constexpr std::chrono::milliseconds kTimeout = std::chrono::minutes(2);

Tokens drain(Reply reply) {
  Tokens tokens;
  while (true) {
    const Event event = reply.next(kTimeout).value();
    if (std::holds_alternative<Finished>(event)) return tokens;
    if (const auto* generated = std::get_if<Generated>(&event))
      tokens.push_back(generated->choice.token);
  }
}

template <typename Call>
std::optional<Error::Kind> error_of(Call call) {
  try {
    call();
  } catch (const Error& error) {
    return error.kind();
  }
  return std::nullopt;
}

TEST(EngineClient, CallersThatComeAndGoGetTheirOwnAnswers) {
  const auto prompt = [](unsigned client) { return noise(150, 0) + noise(20, 10 + client); };
  EngineClient scheduler(tiny_model("hybrid"), {exact_options(3), 8 * kMiB});
  std::vector<std::future<Tokens>> clients;
  clients.reserve(8);
  for (unsigned client = 0; client < 8; ++client) {
    clients.push_back(std::async(std::launch::async, [&, client] {
      scheduler.submit(ask(noise(200, 20 + client), 100)).next(std::chrono::milliseconds(client));
      return drain(scheduler.submit(ask(prompt(client), 6)));
    }));
  }
  Stepper alone("hybrid");
  for (unsigned client = 0; client < 8; ++client) {
    EXPECT_EQ(clients[client].get(), alone.serve(ask(prompt(client), 6)).tokens);
  }
}

TEST(EngineClient, SlotsAndTheDiskWorkBesideOtherCallers) {
  const TempFolder folder;
  const Tokens chat = noise(300, 1);
  EngineClient scheduler(tiny_model("window"),
                         {exact_options(2), 0, DiskOptions{folder.path, 64 * kMiB}});
  Request pinned = ask(chat, 3);
  pinned.slot = 1;
  const Tokens expected = drain(scheduler.submit(pinned));
  auto other = std::async(std::launch::async, [&] {
    for (unsigned turn = 0; turn < 4; ++turn) {
      Request request = ask(noise(100, 10 + turn), 10);
      request.slot = 0;
      drain(scheduler.submit(request));
    }
  });
  EXPECT_EQ(scheduler.save_slot(1, folder.path / "slot").tokens, 302);
  EXPECT_EQ(scheduler.erase_slot(1).tokens, 302);
  EXPECT_EQ(scheduler.restore_slot(1, folder.path / "slot").tokens, 302);
  EXPECT_EQ(drain(scheduler.submit(pinned)), expected);
  other.get();
}

TEST(EngineClient, StoppingEndsRunningAndQueuedRequests) {
  EngineClient scheduler(tiny_model("recurrent"), {exact_options(1, 1 << 20)});
  Reply running = scheduler.submit(ask(noise(1'000'000, 1)));
  Reply queued = scheduler.submit(ask(noise(10, 2)));
  running.next(kTimeout);
  scheduler.stop();
  EXPECT_EQ(error_of([&] { drain(std::move(running)); }), Error::Kind::kUnavailable);
  EXPECT_EQ(error_of([&] { drain(std::move(queued)); }), Error::Kind::kUnavailable);
  EXPECT_EQ(error_of([&] { scheduler.submit(ask({1})); }), Error::Kind::kUnavailable);
}

TEST(EngineClient, SavesOnStopAndNotInItsDestructor) {
  const TempFolder folder;
  const Tokens chat = noise(100, 1);
  const DiskOptions disk{folder.path, 64 * kMiB};
  for (const bool stops : {false, true}) {
    {
      EngineClient scheduler(tiny_model("window"), {exact_options(1), 64 * kMiB, disk});
      drain(scheduler.submit(ask(chat)));
      if (stops) scheduler.stop();
    }
    Stepper next("window", exact_options(1), 64 * kMiB, disk);
    EXPECT_EQ(next.serve(ask(chat)).prefilled(), stops ? 1 : 100);
  }
}

TEST(EngineClient, RefusesABadPromptAtOnceAndGoesOn) {
  EngineClient scheduler(tiny_model("attention"), {exact_options(1, 256)});
  EXPECT_EQ(error_of([&] { scheduler.submit(ask({})); }), Error::Kind::kInvalid);
  EXPECT_EQ(error_of([&] { scheduler.submit(ask({1, -5})); }), Error::Kind::kInvalid);
  EXPECT_EQ(error_of([&] { scheduler.submit(ask(noise(256, 1))); }), Error::Kind::kOverflow);

  Request dead_end = ask({1}, 5);
  dead_end.sampling.grammar = "root ::= <[7]>";
  EXPECT_EQ(error_of([&] { drain(scheduler.submit(dead_end)); }), Error::Kind::kInvalid);
  EXPECT_EQ(drain(scheduler.submit(ask(noise(255, 1), 5))).size(), 1);
  EXPECT_EQ(drain(scheduler.submit(ask({1}, 0))).size(), 0);
}

}  // namespace
}  // namespace reprise::scheduler
