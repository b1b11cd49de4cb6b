// What the rarer layouts of memory need beyond the tests that every kind passes.
#include <gtest/gtest.h>

#include "engine/test_engine.h"

namespace reprise::engine {
namespace {

TEST(PooledIndexer, AForkTakesCopiesOfSeveralSpans) {
  for (const char* kind : {"qwen4exp", "glm5-next"}) {
    TestEngine engine(kind, exact_options(2, 2560));
    const Tokens text = noise(1200, 1);
    engine.prefill(0, text, 1101);  // inside a block of keys
    const Blob checkpoint = engine.checkpoint(0);
    const Logits straight = engine.prefill(0, text, 1200);
    engine.rewind(1, 0, 1101, checkpoint);
    EXPECT_LT(gap(engine.prefill(1, text, 1200), straight), kExact) << kind;
    // libllama itself has only the cells left that two whole copies leave.
    engine.prefill(0, text + noise(160, 2), 1360);
    EXPECT_EQ(engine.cells().free(), 0) << kind;
    EXPECT_EQ(engine.step(1, Tokens{400}), BatchResult::kNoRoom) << kind;
  }
}

TEST(WholeStates, AreCostedByTheirLength) {
  EngineOptions options = exact_options(1);
  options.whole_states = true;
  for (const char* kind : {"deepseek4", "hybrid", "window", "attention", "recurrent"}) {
    TestEngine engine(kind, options);
    for (const Position end : {300, 1300}) {
      engine.prefill(0, noise(end, 1), end);
      const auto bytes = static_cast<double>(engine.prepare_checkpoint(0));
      EXPECT_NEAR(engine.shape().checkpoint_bytes_at(end), bytes, bytes / 100) << kind;
    }
  }
}

TEST(CompressedCache, TakesNoScratch) {
  llama_faults() = {};
  const auto state = [](bool whole_states) {
    EngineOptions options = exact_options();
    options.whole_states = whole_states;
    return TestEngine("deepseek4", options).device_use().front().state;
  };
  EXPECT_EQ(state(false), state(true));
}

TEST(CompressedCache, RejectedDraftsLeaveNothingInAQuantisedWindow) {
  const Tokens text = noise(320, 1);
  const EngineOptions plain{
      .context = 512, .sequences = 1, .key_type = "q8_0", .value_type = "q8_0"};
  EngineOptions drafting = plain;
  drafting.draft.kind = DraftKind::kNgram;
  TestEngine expected("deepseek4", plain);
  TestEngine engine("deepseek4", drafting);
  for (TestEngine* each : {&expected, &engine}) each->prefill(0, text, 300);
  const Tokens run = first(Tokens(text.begin() + 300, text.end()), 2) + noise(40, 2);
  ASSERT_EQ(engine.verify(std::array{engine::Run{0, 300, run}}, [](std::size_t) { return 2; }),
            BatchResult::kDone);
  EXPECT_LT(gap(engine.prefill(0, text, 320), expected.prefill(0, text, 320)), 0.05F);
}

TEST(AllLogits, TheLastTokensDoNotDependOnItsBatch) {
  const Tokens text = noise(20, 1);
  TestEngine engine("cogvlm");
  engine.prefill(0, text, 19);
  EXPECT_LT(gap(engine.prefill(0, text, 20), engine.prefill(1, text, 20)), kOtherCuts);
}

// libllama runs it densely without flash attention, or in a context for several sequences.
TEST(BlockSparseAttention, StaysSparseAndComesBackFromSpans) {
  const Tokens text = noise(900, 1);
  const Logits dense = TestEngine("minimax-m3").prefill(0, text, 900);
  TestEngine engine("minimax-m3", {.context = 2048, .sequences = 4, .micro_batch = 128});
  EXPECT_EQ(engine.sequences(), 1);
  engine.prefill(0, text, 600);
  const Blob lower = engine.span(0, 0, 400);
  const Logits straight = engine.prefill(0, text, 900);
  EXPECT_GT(gap(straight, dense), 0.2F);

  const Blob upper = engine.span(0, 400, 900);
  engine.begin_restore(0, 0, 0);
  engine.load_span(0, lower, 0, 400, 400);
  engine.load_span(0, upper, 400, 900, 600);
  engine.finish_restore(0, 600, {});
  EXPECT_LT(gap(engine.prefill(0, text, 900), straight), kExact);
}

}  // namespace
}  // namespace reprise::engine
