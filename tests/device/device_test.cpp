// The scheduler on a GPU, by counts and by a simulated clock. An RPC device stands for the GPU, so
// libllama really keeps its state outside the process.
#include <netinet/in.h>
#include <spdlog/fmt/fmt.h>
#include <sys/socket.h>
#include <unistd.h>

#include <fstream>

#include "base/os/child_process.h"
#include "base/os/system.h"
#include "engine/model/library.h"
#include "scheduler/stepper.h"
#include "support/temp_folder.h"

namespace reprise::scheduler {
namespace {

bool is_listening(int port) {
  const sockaddr_in address{.sin_family = AF_INET,
                            .sin_port = htons(static_cast<std::uint16_t>(port)),
                            .sin_addr = {htonl(INADDR_LOOPBACK)}};
  const int probe = socket(AF_INET, SOCK_STREAM, 0);
  const bool is_open =
      connect(probe, reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0;
  close(probe);
  return is_open;
}

class Device : public ::testing::Test {
 protected:
  // The device must outlive the models, which are static too. ggml aborts if it cannot connect, so
  // the device is added only once it listens.
  static void SetUpTestSuite() {
    const int port = free_port();
    const std::string address = fmt::format("127.0.0.1:{}", port);
    static ChildProcess device({.program = "./rpc_device", .arguments = {address}});
    while (!device.wait(std::chrono::milliseconds(20))) {
      if (is_listening(port)) return engine::add_rpc_server(address);
    }
    FAIL() << "rpc_device has ended";
  }

  static engine::EngineOptions options(int sequences, int context = 4096) {
    return {.context = context, .sequences = sequences};
  }

  static engine::EngineOptions drafting(engine::EngineOptions options,
                                        std::optional<double> token_cost = std::nullopt) {
    options.draft = {.kind = engine::DraftKind::kNgram, .token_cost = token_cost};
    return options;
  }

  // The grammar leaves a choice at each token, so it is no draft.
  static Request dictating(Tokens prompt, TokenView reply) {
    Request request = ask(std::move(prompt), length(reply));
    request.top_logprobs.reset();
    request.sampling.logit_bias = {{5, -100}};
    request.sampling.grammar = "root ::=";
    for (const Token token : reply)
      request.sampling.grammar += fmt::format(" (<[{}]>|<[5]>)", token);
    return request;
  }

  // A few words are frequent, and now and then some words repeat an earlier phrase.
  static Tokens text_with_phrases(Position count, double share, int longest_phrase) {
    std::mt19937 random(count);
    std::uniform_real_distribution<double> uniform;
    Tokens text = noise(50, 1);
    while (length(text) < count) {
      text.push_back(299 + static_cast<Token>(std::pow(700, uniform(random))));
      if (uniform(random) >= share) continue;
      auto from = random() % text.size();
      for (auto left = 2 + (random() % (longest_phrase - 1)); left > 0; --left)
        text.push_back(text[from++]);
    }
    return first(text, count);
  }

  // A step takes 10 ms.
  static double seconds_to_decode(const char* kind, const engine::EngineOptions& options,
                                  TokenView text, double change_in_steps) {
    Stepper server(kind, options);
    simulated_device() = {.batch = 0.0097, .token = 0.0002, .new_graph = 0.01 * change_in_steps};
    const double start = server.now();
    server.serve(dictating({text.begin(), text.begin() + 300}, text.subspan(300)));
    return server.now() - start;
  }

  TempFolder folder;
  DiskOptions disk{folder.path, 256 * kMiB};
};

TEST_F(Device, APrefillWaitsOnlyToSaveState) {
  for (const char* kind : {"attention", "hybrid"}) {
    Stepper server(kind, options(1, 8448));
    simulated_device() = {.batch = 0.05, .token = 0.0004, .saved_byte = 1e-8};
    server.serve(ask(noise(8192, 1)));
    EXPECT_LE(simulated_device().waits, llama_faults().saves) << kind;
    EXPECT_LT(simulated_device().waits, simulated_device().batches / 2) << kind;
    EXPECT_NEAR(server.scheduler.status().token_seconds, 0.0006, 0.00003) << kind;
  }
}

TEST_F(Device, PrefillBesideAReplyKeepsItsBatchesLongIfEachHasALargeFixedCost) {
  const auto seconds = [](bool beside_a_reply) {
    Stepper server("attention", options(2, 12288));
    if (beside_a_reply) {
      const Answer& reply = server.submit(dictating(noise(10, 1), noise(2000, 2)));
      server.step_until([&] { return !reply.tokens.empty(); });
    }
    const double start = server.now();
    simulated_device() = {.batch = 0.03, .token = 0.0005, .upload = 1.5};
    server.serve(ask(noise(8192, 3)));
    return server.now() - start;
  };
  EXPECT_LT(seconds(true) / seconds(false), 1.4);
}

TEST_F(Device, DraftedStepsOfOneWidthShareAGraphAndCopyNothingToTheHost) {
  engine::EngineOptions chosen = drafting(options(1), 0.01);
  chosen.draft.most_tokens = 4;
  Stepper server("hybrid", chosen);
  const Tokens phrase = noise(100, 1);
  const Answer& answer =
      server.submit(dictating(phrase + first(phrase, 20), slice(phrase, 20, 100)));
  server.step_until([&] { return answer.tokens.size() > 10; });
  simulated_device() = {};
  server.step_until([&] { return answer.tokens.size() > 60; });
  EXPECT_EQ(simulated_device().batches, 10);
  EXPECT_EQ(simulated_device().graphs, 0);
  EXPECT_EQ(simulated_device().copies, 0);
}

TEST_F(Device, DraftsThatAreTakenBackOnTheDeviceLeaveExactState) {
  const Tokens text = text_with_phrases(200, 0.3, 8);
  Stepper server("hybrid", drafting(exact_options(), 0.01));
  std::vector<Answer*> answers;
  for (const Position prompt : {100, 120}) {
    Request request = dictating(first(text, prompt), slice(text, prompt, 200));
    request.top_logprobs = 10000;
    answers.push_back(&server.submit(request));
  }
  for (Answer* answer : answers) server.finish(*answer);
  for (const Answer* answer : answers) {
    const Usage& usage = answer->finished.value().usage;
    EXPECT_GT(usage.accepted, 0);
    EXPECT_GT(usage.drafted, usage.accepted);
    expect_cold("hybrid", first(text, 200 - length(answer->tokens)), *answer);
  }
}

TEST_F(Device, DraftsCostProseNothingAndStillSpeedUpCopyingWhereANewShapeIsDear) {
  const Tokens prose = text_with_phrases(1100, 0.06, 5);
  const Tokens edit = text_with_phrases(1100, 0.1, 80);
  for (const auto& [kind, change] : {std::pair{"attention", 0.5}, {"hybrid", 1.0}}) {
    const double plain = seconds_to_decode(kind, options(1), prose, change);
    const double on_prose = plain / seconds_to_decode(kind, drafting(options(1)), prose, change);
    const double on_edit = plain / seconds_to_decode(kind, drafting(options(1)), edit, change);
    EXPECT_GE(on_prose, 0.98) << kind << ' ' << change;
    EXPECT_GE(on_edit, 1.5) << kind << ' ' << change;
  }
}

TEST_F(Device, SpansThatRepliesHaveInterleavedAreSavedOnlyAfterThem) {
  const Tokens prompt = noise(1000, 1);
  Tokens chat;
  {
    Stepper server("attention", options(2), 256 * kMiB, disk);
    Answer& other = server.submit(ask(noise(10, 2), 300));
    const Answer& answer = server.submit(ask(prompt, 100));
    server.step_until([&] { return other.tokens.size() == 299; });
    ASSERT_TRUE(answer.finished);
    EXPECT_EQ(simulated_device().copies, 0);
    server.rest();
    chat = prompt + answer.tokens;
  }
  EXPECT_EQ(Stepper("attention", options(2), 256 * kMiB, disk).serve(ask(chat)).prefilled(), 1);
}

TEST_F(Device, ASpanOfOneReplyIsSavedWhileItRuns) {
  Stepper server("attention", options(2), 256 * kMiB, disk);
  const Answer& answer = server.submit(ask(noise(1000, 1), 100));
  server.step_until([&] { return answer.tokens.size() == 50; });
  EXPECT_EQ(simulated_device().copies, 4);  // the keys and the values of two layers
}

TEST_F(Device, CheckpointsThatTakeLongerThanTheyCanSpareAreLeftOut) {
  const auto saves = [](double saved_byte) {
    Stepper server("hybrid", options(1));
    simulated_device() = {.token = 0.001, .saved_byte = saved_byte};
    Tokens chat = noise(200, 1);
    for (unsigned turn = 0; turn < 10; ++turn) {
      chat = chat + noise(100, 2 + turn);
      const Answer& answer = server.serve(ask(chat, 5));
      EXPECT_EQ(answer.prefilled(), turn == 0 ? 300 : 101);
      chat = chat + answer.tokens;
    }
    return llama_faults().saves;
  };
  EXPECT_GE(saves(1e-10), 20);
  EXPECT_LE(saves(1e-6), 4);
}

TEST_F(Device, AnIdleNeighbourThatRamCannotHoldLeavesIfTheDiskHasIt) {
  Stepper server("attention", options(2), kMiB, disk);
  simulated_device().batch = 0.1;
  const Tokens neighbour = noise(3000, 1);
  server.serve(ask(neighbour));
  server.rest();
  server.serve(ask(noise(100, 2), 100));
  EXPECT_EQ(server.scheduler.engine().cells().extent(), 199);
  EXPECT_EQ(server.serve(ask(neighbour + noise(5, 3))).prefilled(), 5);
}

TEST_F(Device, EntriesRecordWhatComputedThem) {
  Stepper server("hybrid", options(1), 256 * kMiB, disk);
  server.serve(ask(noise(100, 1)));
  server.stop();
  ASSERT_FALSE(folder.files(".entry").empty());
  for (const auto& file : folder.files(".entry")) {
    std::ifstream in(file, std::ios::binary);
    const Producers kernels = producer::kAvx2Kernels | producer::kAvx512Kernels;
    EXPECT_EQ(storage::read_header(in).producers & ~kernels, producer::kGgmlCpu | producer::kRpc);
  }
}

}  // namespace
}  // namespace reprise::scheduler
