// The disk tier under the scheduler. A Stepper that is destroyed without stop() simulates a crash.
#include <cerrno>

#include "scheduler/stepper.h"
#include "support/file_faults.h"
#include "support/temp_folder.h"

namespace reprise::scheduler {
namespace {

namespace fs = std::filesystem;

class OnDisk : public ::testing::TestWithParam<const char*> {
 protected:
  OnDisk() { file_faults().reset(); }
  ~OnDisk() override { file_faults().reset(); }

  Stepper start(const std::string& kind, int sequences = 1, std::size_t ram = 256 * kMiB) {
    return Stepper(kind, exact_options(sequences), ram, disk);
  }

  // Returns the prompt with the part of the reply that reached the sequence.
  Tokens converse(const std::string& kind, const Tokens& prompt, int reply = 30) {
    Stepper server = start(kind);
    const Tokens generated = server.serve(ask(prompt, reply)).tokens;
    server.stop();
    return prompt + first(generated, reply - 1);
  }

  TempFolder folder;
  DiskOptions disk{folder.path, 256 * kMiB};
};

TEST_P(OnDisk, AChatGoesOnAfterACrashEvenWithoutRam) {
  Tokens chat = noise(1100, 1);
  {
    Stepper server = start(GetParam(), 1, 0);
    chat = chat + server.serve(ask(chat, 30)).tokens + noise(10, 2);
    server.rest();
  }
  Stepper server = start(GetParam(), 1, 0);
  const Answer& answer = server.serve(ask(chat));
  EXPECT_EQ(answer.prefilled(), 11);
  expect_cold(GetParam(), chat, answer);
}

TEST_P(OnDisk, StoppingSavesTheCheckpointForARetryButNotTheGrid) {
  const Tokens prompt = noise(600, 1);
  converse(GetParam(), prompt);
  Stepper server = start(GetParam(), 2);
  const Answer& retry = server.serve(ask(prompt));
  EXPECT_EQ(retry.prefilled(), 1);
  expect_cold(GetParam(), prompt, retry);

  const Tokens edited = first(prompt, 550) + noise(10, 2);
  const Answer& fork = server.serve(ask(edited));
  EXPECT_EQ(fork.prefilled(), std::string(GetParam()) == "attention" ? 10 : 560);
  expect_cold(GetParam(), edited, fork);
}

TEST_P(OnDisk, EachDamagedFileIsACountedMissAndIsWrittenAgain) {
  const Tokens chat = converse(GetParam(), noise(100, 1)) + noise(5, 2);
  const TempFolder intact;
  fs::copy(folder.path, intact.path, fs::copy_options::recursive);
  const std::vector<std::function<void(const fs::path&)>> damages{
      [](const fs::path& file) { flip_byte(file, 20); },
      [](const fs::path& file) { flip_byte(file, static_cast<int>(fs::file_size(file)) - 1); },
      [](const fs::path& file) { fs::resize_file(file, fs::file_size(file) - 1); },
      [](const fs::path& file) { fs::remove(file); }};
  for (const auto& damage : damages) {
    fs::remove_all(folder.path);
    fs::copy(intact.path, folder.path, fs::copy_options::recursive);
    for (const fs::path& file : folder.files(".entry")) damage(file);
    {
      Stepper server = start(GetParam());
      const Answer& answer = server.serve(ask(chat));
      EXPECT_EQ(answer.prefilled(), length(chat));
      EXPECT_GE(server.scheduler.store()->faults(), 1);
      expect_cold(GetParam(), chat, answer);
      server.stop();
    }
    EXPECT_LE(start(GetParam()).serve(ask(chat)).prefilled(), cache::kNearbyTokens);
  }
}

INSTANTIATE_TEST_SUITE_P(Kinds, OnDisk, every_kind(), kind_name);

// The first call fails, then the second, and so on: once by itself, and once with all after it.
TEST_F(OnDisk, EveryFailedFileOperationIsOnlyAMiss) {
  disk.bytes = kMiB;  // the second chat evicts
  const Tokens chat = noise(50, 1);
  const Tokens longer = chat + noise(5, 2);
  const Answer expected = Stepper("window").serve(ask(longer));
  const auto ask_longer = [&] {
    Stepper server("window", exact_options(1, 256), kMiB, disk);
    const Answer answer = server.serve(ask(longer));
    EXPECT_LT(gap(answer, expected), kOtherCuts);
    server.serve(ask(noise(80, 3)));
    server.stop();
    EXPECT_LE(folder.bytes(), kMiB);
    return answer.prefilled();
  };

  for (int failing = 0;; ++failing) {
    SCOPED_TRACE(failing);
    fs::remove_all(folder.path);
    fs::create_directory(folder.path);
    file_faults().stays_broken = failing % 2 == 1;
    file_faults().countdown = failing;
    converse("window", chat, 1);
    const Position prefilled = ask_longer();
    const bool met_no_fault = file_faults().countdown > 0;
    file_faults().reset();
    if (met_no_fault) {
      EXPECT_GT(failing, 100);
      EXPECT_EQ(prefilled, 6);
      break;
    }
    if (failing % 8 < 2) ask_longer();  // what the fault left behind does no harm either
  }
}

TEST_F(OnDisk, AFullOrReadOnlyDiskIsAMissUntilItRecovers) {
  for (const int error : {ENOSPC, EROFS}) {
    const Tokens chat = noise(200, error);
    {
      file_faults().write_errno = error;
      Stepper server = start("window");
      expect_cold("window", chat, server.serve(ask(chat)));
      server.rest();
      EXPECT_GE(server.scheduler.store()->faults(), 1);

      file_faults().reset();
      EXPECT_EQ(server.serve(ask(chat + noise(50, 1))).prefilled(), 50);
      server.stop();
    }
    EXPECT_EQ(start("window").serve(ask(chat + noise(50, 1))).prefilled(), 1);
  }
}

TEST_F(OnDisk, FailedWritesDoNotCountAgainstTheDay) {
  disk.daily_writes = 20 * kMiB;
  Stepper server = start("window", 1, 0);
  file_faults().capacity = 200 << 10;  // room for the index, but not for an entry
  for (unsigned chat = 0; chat < 20; ++chat) {
    server.serve(ask(noise(400, chat)));
    server.rest();
  }
  EXPECT_GE(server.scheduler.store()->faults(), 20);
  EXPECT_GT(server.scheduler.status().share_of_writes_left, 0.95);
}

// Deleting frees no space here, as when a file system snapshot still holds the files.
TEST_F(OnDisk, AFullDiskThatDeletingDoesNotHelpKeepsItsEntries) {
  for (unsigned chat = 0; chat < 8; ++chat) converse("attention", noise(300, chat), 1);
  Stepper server = start("attention", 1, 0);
  file_faults().capacity = 0;
  for (unsigned chat = 10; chat < 18; ++chat) {
    server.serve(ask(noise(300, chat)));
    server.rest();
  }
  EXPECT_GE(folder.files(".entry").size(), 5);
}

TEST_F(OnDisk, NewEntriesReplaceOldOnADiskThatOthersHaveFilled) {
  for (unsigned chat = 0; chat < 8; ++chat) converse("attention", noise(300, chat), 1);
  file_faults().capacity = used_space(folder.path.c_str());
  converse("attention", noise(300, 8), 1);
  Stepper server = start("attention");
  EXPECT_EQ(server.serve(ask(noise(300, 8))).prefilled(), 1);
  EXPECT_EQ(server.serve(ask(noise(300, 7))).prefilled(), 1);
  EXPECT_EQ(server.serve(ask(noise(300, 0))).prefilled(), 300);
}

TEST(Fetch, ALateOneGoesOnWhileItsRestBeatsPrefill) {
  const TestClock clock;
  FetchProgress fetch{.watch = Stopwatch(clock), .timeout = 10, .bytes = 100};
  clock.seconds += 30;
  fetch.last_loaded = 29;
  fetch.bytes_loaded = 50;
  EXPECT_TRUE(fetch.is_too_slow());
  fetch.bytes_loaded = 90;
  EXPECT_FALSE(fetch.is_too_slow());
  clock.seconds += 30;  // it hangs
  EXPECT_TRUE(fetch.is_too_slow());
}

TEST_F(OnDisk, ARestoreThatIsGivenUpIsNotTakenForDamage) {
  const Tokens chat = converse("window", noise(300, 1)) + noise(5, 2);
  Stepper server = start("window");
  file_faults().reads_hang = true;
  Answer& answer = server.submit(ask(chat));
  server.step();
  server.skip(60);
  const Source source = server.finish(answer).finished->usage.source;
  file_faults().reads_hang = false;
  EXPECT_EQ(answer.prefilled(), length(chat));
  EXPECT_TRUE(source.went_without_store);
  EXPECT_FALSE(source.met_damage);
  expect_cold("window", chat, answer);
}

TEST_F(OnDisk, ADamagedIndexIsRebuiltFromTheEntries) {
  const Tokens chat = converse("window", noise(300, 1)) + noise(5, 2);
  flip_byte(folder.path / "state-v1/index", 0);
  Stepper server = start("window");
  EXPECT_EQ(server.serve(ask(chat)).prefilled(), 5);
  EXPECT_EQ(server.scheduler.store()->faults(), 1);
}

TEST_F(OnDisk, FilesThatAreCutShortUnderARunningServerAreMisses) {
  Stepper server = start("window", 1, 0);
  const Tokens chat = noise(200, 1);
  for (const int share : {0, 2}) {
    server.serve(ask(chat));
    server.serve(ask(noise(50, 2)));
    server.rest();
    for (const fs::path& file : folder.files())
      fs::resize_file(file, fs::file_size(file) * share / 4);
    const Answer& answer = server.serve(ask(chat));
    EXPECT_EQ(answer.prefilled(), 200);
    expect_cold("window", chat, answer);
    server.rest();
  }
  server.serve(ask(noise(50, 2)));
  EXPECT_EQ(server.serve(ask(chat)).prefilled(), 1);
}

TEST_F(OnDisk, StoppingKeepsWhereARewrittenTurnOrARetryResumes) {
  const Tokens chat = noise(700, 1);
  {
    Stepper server = start("window");
    Request request = ask(chat, 60);
    request.boundaries = {.turn_end = 300, .prompt_end = 695};
    server.serve(request);
    server.stop();
  }
  Stepper server = start("window");
  EXPECT_EQ(server.serve(ask(first(chat, 300) + noise(10, 2))).prefilled(), 10);
  // A nearby grid checkpoint may replace the one at the prompt's end.
  EXPECT_LE(server.serve(ask(chat)).prefilled(), 5 + cache::kNearbyTokens);
}

TEST_F(OnDisk, ATipIsWrittenOnceItHasBeenQuiet) {
  for (const double quiet : {WriteBack::kQuietSeconds - 1, WriteBack::kQuietSeconds}) {
    Tokens chat = noise(300, static_cast<unsigned>(quiet));
    {
      Stepper server = start("hybrid");
      chat = chat + server.serve(ask(chat, 30)).tokens;
      server.skip(quiet);
      server.scheduler.step();
    }
    EXPECT_EQ(start("hybrid").serve(ask(chat)).prefilled(),
              quiet < WriteBack::kQuietSeconds ? 330 : 1);
  }
}

TEST_F(OnDisk, ABusyToolLoopWritesAndCopiesInProportionToItsKv) {
  Tokens chat = noise(100, 1);
  Position step = 0;
  {
    Stepper server("hybrid", exact_options(1, 8192), 12 * kMiB, disk);
    for (unsigned turn = 0; turn < 36; ++turn) {
      chat = chat + server.serve(ask(chat, 3)).tokens + noise(197, 10 + turn);
      server.skip(5);
      server.wait_for_disk();
    }
    const Status status = server.scheduler.status();
    const auto kv = static_cast<double>(status.shape.span_bytes(length(chat)));
    EXPECT_LT(file_faults().written, 2.5 * kv);
    EXPECT_LT(status.counts.span_bytes_copied, 1.05 * kv);
    EXPECT_EQ(status.counts.plans, 36);
    step = cache::disk_step(status.shape, 0);
  }
  EXPECT_LE(Stepper("hybrid", exact_options(1, 8192), 0, disk).serve(ask(chat)).prefilled(),
            step + 400);
}

TEST_F(OnDisk, AnIdlePrefillIsWrittenOnlyIfNoRequestOutdatesIt) {
  for (const char* kind : {"window", "attention"}) {
    const auto ahead = [](unsigned turn) { return noise(50, 1) + noise(1100, 10 + turn); };
    {
      Stepper server(kind, exact_options(1), 256 * kMiB, disk, /*prefills_when_idle=*/true);
      for (unsigned turn = 0; turn < 2; ++turn) {
        server.serve(ask(noise(100 + turn, 1)));
        server.scheduler.expect({.prompt = ahead(turn)});
        server.step_until([&] { return server.scheduler.engine().length(0) == 1150; });
      }
      server.stop();
    }
    Stepper server = start(kind);
    EXPECT_LE(server.scheduler.store()->find_async(ahead(0), {}).get().covered(), 50);
    EXPECT_EQ(server.serve(ask(ahead(1) + noise(1, 0))).prefilled(), 1);
  }
}

TEST_F(OnDisk, AReplyThatComesOutTheSameAgainKeepsItsTip) {
  Tokens chat = noise(1000, 1);
  {
    Stepper server = start("window");
    server.serve(ask(chat, 60));
    chat = chat + server.serve(ask(chat, 60)).tokens;
    server.stop();
  }
  EXPECT_EQ(start("window").serve(ask(chat)).prefilled(), 1);
}

TEST_F(OnDisk, StoppingTriesAgainWhatAPassingErrorRefused) {
  for (const std::size_t ram : {std::size_t{0}, 256 * kMiB}) {
    const Tokens chat = noise(200, ram > 0 ? 1 : 2);
    {
      Stepper server = start("window", 1, ram);
      file_faults().write_errno = EIO;
      server.serve(ask(chat));
      server.rest();
      file_faults().reset();
      server.stop();
    }
    EXPECT_LE(start("window").serve(ask(chat + noise(1, 3))).prefilled(), 2);
  }
}

TEST_F(OnDisk, ErasingSparesWhatARestoreHasLoaded) {
  const Tokens chat = converse("recurrent", noise(600, 1)) + noise(5, 2);
  Stepper server = start("recurrent");
  server.serve(ask(first(chat, 300)));
  server.serve(ask(noise(20, 3)));
  file_faults().reads_hang = true;
  Answer& restoring = server.submit(ask(chat));
  server.step();
  EXPECT_EQ(server.scheduler.erase(first(chat, 300), {}, 0), 300);
  file_faults().reads_hang = false;
  expect_cold("recurrent", chat, server.finish(restoring));
}

TEST_F(OnDisk, ARequestPassesThroughEachPhaseAndItsTimelineFollows) {
  const Tokens chat = converse("window", noise(300, 1)) + noise(200, 2);
  Stepper server = start("window");
  RequestQueue& queue = server.scheduler.queue();
  server.submit(ask(noise(10, 3), 3));  // it takes the only sequence
  Answer& answer = server.submit(ask(chat, 3));
  const RequestState& request = *queue.waiting().back();
  const auto expect_phase = [&](Phase phase, RequestPhase account) {
    server.step_until([&] { return request.phase() == phase; });
    EXPECT_EQ(answer.output->timeline().times().phase, account);
  };
  expect_phase(Phase::kLookingUp, RequestPhase::kBatch);
  expect_phase(Phase::kQueued, RequestPhase::kSlot);
  expect_phase(Phase::kRestoring, RequestPhase::kRestoring);
  expect_phase(Phase::kPrefill, RequestPhase::kPrefill);
  expect_phase(Phase::kDecode, RequestPhase::kDecode);
  EXPECT_EQ(server.finish(answer).prefilled(), 200);
}

TEST_F(OnDisk, ARestoreFromItIsPlannedOnce) {
  const Tokens chat = converse("window", noise(300, 1)) + noise(5, 2);
  Stepper server = start("window");
  EXPECT_EQ(server.serve(ask(chat)).finished->usage.source.tier, Tier::kDisk);
  EXPECT_EQ(server.scheduler.status().counts.plans, 1);
}

TEST_F(OnDisk, TheEngineDropsWhatAFrozenDiskCannotTake) {
  Stepper server = start("hybrid", 1, 0);
  file_faults().writes_hang = true;
  for (unsigned chat = 0; chat < 12; ++chat)
    EXPECT_TRUE(server.serve(ask(noise(100, chat), 30)).finished);
  EXPECT_GT(server.scheduler.status().counts.blocks_dropped, 0);
  EXPECT_LT(server.scheduler.store()->queued_bytes(), kTransitAllowance);
  file_faults().writes_hang = false;
}

TEST_F(OnDisk, EveryFailedCallThatPassesDeletesNothing) {
  const Tokens chat = converse("window", noise(60, 1)) + noise(5, 2);
  const TempFolder intact;
  fs::copy(folder.path, intact.path, fs::copy_options::recursive);
  const std::vector<fs::path> entries = folder.files(".entry");
  for (const bool has_index : {true, false}) {
    for (int failing = 0; file_faults().countdown < 0; ++failing) {
      fs::remove_all(folder.path);
      fs::copy(intact.path, folder.path, fs::copy_options::recursive);
      if (!has_index) fs::remove(folder.path / "state-v1/index");
      file_faults().countdown = failing;
      Stepper("window", exact_options(1, 256), kMiB, disk).serve(ask(chat));
      for (const fs::path& entry : entries) ASSERT_TRUE(fs::exists(entry)) << failing;
    }
    file_faults().reset();
  }
}

TEST_F(OnDisk, WhatAnotherEngineSavedIsNamedAndPrefilledAgainInIdleTime) {
  const Tokens chat = noise(400, 1);
  {
    const Stepper server("window");
    std::vector<StateSource> sources = server.scheduler.engine().state_sources();
    sources.at(1) = Key{7, 7};
    storage::ModelFingerprint other(sources, server.scheduler.engine().state_settings());
    storage::TieredStore store({folder.path, 256 * kMiB}, other);
    store.write({.path = first(chat, 100)});
    store.write({.from = 100, .path = chat});
  }
  const Tokens next = chat + noise(5, 2);
  EXPECT_EQ(start("window").serve(ask(next)).finished->usage.source.outdated, 400);
  for (const int idle_tokens : {400, 0}) {
    Stepper server("window", exact_options(1), 256 * kMiB, disk, /*prefills_when_idle=*/true);
    server.rest();
    EXPECT_EQ(server.scheduler.status().counts.idle_prefill_tokens, idle_tokens);
    const Answer& answer = server.serve(ask(next));
    EXPECT_EQ(answer.prefilled(), 5);
    expect_cold("window", next, answer);
  }
}

TEST_F(OnDisk, AShortTurnThatSharesTheLastReplysCheckpointCanBeRetried) {
  Tokens chat = noise(60, 1);
  {
    Stepper server = start("window");
    chat = chat + server.serve(ask(chat, 40)).tokens + noise(10, 2);
    server.serve(ask(chat, 40));
    server.stop();
  }
  EXPECT_EQ(start("window").serve(ask(chat)).prefilled(), 11);
}

TEST_F(OnDisk, AQueuedRequestFindsWhatWasWrittenWhileItWaited) {
  Stepper server = start("window", 1, 0);
  server.submit(ask(noise(300, 1)));
  server.submit(ask(noise(300, 2)));
  const Answer& again = server.serve(ask(noise(300, 1)));
  EXPECT_EQ(again.prefilled(), 1);
  expect_cold("window", noise(300, 1), again);
}

TEST_F(OnDisk, ASpanThatASmallPoolCannotLoadIsNotTakenForDamaged) {
  const Tokens chat = converse("attention", noise(1000, 1), 1);
  {
    Stepper small("attention", exact_options(1, 512), kMiB, disk);
    EXPECT_EQ(small.serve(ask(first(chat, 400))).prefilled(), 400);
    small.stop();
  }
  Stepper server("attention", exact_options(1, 1024), 0, disk);
  server.serve(ask(first(chat, 900) + noise(50, 2)));
  const Answer& answer = server.serve(ask(chat));
  EXPECT_EQ(answer.prefilled(), 1);
  expect_cold("attention", chat, answer);
}

TEST_F(OnDisk, OtherSettingsMiss) {
  const Tokens chat = converse("attention", noise(100, 1));
  engine::EngineOptions options = exact_options(1);
  options.flash_attention = engine::FlashAttention::kOn;
  Stepper server("attention", options, kMiB, disk);
  EXPECT_EQ(server.serve(ask(chat)).prefilled(), length(chat));
  EXPECT_EQ(server.scheduler.store()->faults(), 0);
}

TEST_F(OnDisk, AToolLoopWritesEachTokenOnce) {
  Stepper server = start("attention", 2);
  Tokens chat = noise(1500, 1);
  for (unsigned turn = 0; turn < 10; ++turn) {
    chat = chat + server.serve(ask(chat, 3)).tokens + noise(97, 10 + turn);
    server.serve(ask(noise(20, 100)));  // a side request
  }
  server.stop();
  const std::size_t kv = server.scheduler.engine().shape().span_bytes(2402 + 20);
  EXPECT_NEAR(folder.bytes(".entry"), kv, 0.01 * kv);
  EXPECT_LT(file_faults().written, 1.6 * kv);  // the index's share is large only at these sizes
}

TEST_F(OnDisk, CheckpointsSpreadOutAsTheWriteBudgetRunsLow) {
  const auto checkpoints_written = [&](std::size_t daily_writes) {
    fs::remove_all(folder.path);
    disk.daily_writes = daily_writes;
    file_faults().reset();
    Stepper server = start("window", 1, 0);
    Tokens chat;
    for (unsigned turn = 0; turn < 12; ++turn) {
      chat = chat + noise(260, turn);
      server.serve(ask(chat));
      server.rest();
    }
    EXPECT_LE(file_faults().written, daily_writes);
    const storage::Chain chain = server.scheduler.store()->find_async(chat, {}).get();
    EXPECT_GE(chain.covered(), length(chat) - kSpanTokens);
    return chain.checkpoints.size();
  };
  EXPECT_EQ(checkpoints_written(1000 * kMiB), 12);
  EXPECT_LE(checkpoints_written(11 * kMiB), 7);  // all twelve would leave no room for the spans
}

TEST_F(OnDisk, WhatRamDropsComesBackFromTheDisk) {
  Stepper server = start("window", 1, 2 * kMiB);
  for (unsigned chat = 0; chat < 3; ++chat) server.serve(ask(noise(400, chat), 30));
  server.rest();
  const Answer& retry = server.serve(ask(noise(400, 0)));
  EXPECT_LE(retry.prefilled(), 1 + cache::kNearbyTokens);
  expect_cold("window", noise(400, 0), retry);
}

TEST_F(OnDisk, ASlowReadStallsNobodyElseAndCanBeCancelled) {
  const Tokens stored = converse("window", noise(300, 1)) + noise(5, 2);
  Stepper server = start("window", 2);
  file_faults().reads_hang = true;
  Answer& waiting = server.submit(ask(stored));
  EXPECT_EQ(server.serve(ask(noise(200, 3), 20)).tokens.size(), 20);
  EXPECT_EQ(waiting.done, 0);

  waiting.output->cancel();
  EXPECT_TRUE(server.serve(ask(noise(20, 4))).finished);
  file_faults().reads_hang = false;
  const Answer& retry = server.serve(ask(stored));
  EXPECT_EQ(retry.prefilled(), 5);
  expect_cold("window", stored, retry);
}

TEST_F(OnDisk, TwoServersShareOneFolderAndItsBudget) {
  disk.bytes = 6 * kMiB;
  Stepper one = start("window", 1, 0);
  Stepper other = start("window", 1, 0);
  for (unsigned chat = 0; chat < 5; ++chat) {
    Answer& a = one.submit(ask(noise(200, 0) + noise(100, 10 + chat)));
    Answer& b = other.submit(ask(noise(200, 0) + noise(100, 20 + chat)));
    while (!a.finished || !b.finished) {
      one.step();
      other.step();
    }
    one.rest();
    other.rest();
    EXPECT_LE(folder.bytes(), 6 * kMiB);
  }
  const Tokens others = noise(200, 0) + noise(100, 24);
  const Answer& answer = one.serve(ask(others));
  EXPECT_EQ(answer.prefilled(), 1);
  expect_cold("window", others, answer);
}

}  // namespace
}  // namespace reprise::scheduler
