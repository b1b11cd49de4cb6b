#include "engine/engine.h"

#include <gtest/gtest.h>

#include "engine/test_engine.h"

namespace reprise::engine {
namespace {

// A conversation that was prefilled to position 900, with a checkpoint at 600.
class Restoring : public ::testing::TestWithParam<const char*> {
 protected:
  Restoring() {
    llama_faults() = {};
    engine.prefill(0, text, 600);
    checkpoint = engine.checkpoint(0);
    straight = engine.prefill(0, text, 900);
    lower = engine.span(0, 0, 400);
    upper = engine.span(0, 400, 900);
  }

  void restore(SequenceId sequence) {
    engine.begin_restore(sequence, sequence, 0);
    if (engine.shape().has_spans()) {
      engine.load_span(sequence, lower, 0, 400, 400);
      engine.load_span(sequence, upper, 400, 900, 600);
    }
    engine.finish_restore(sequence, 600, checkpoint);
  }

  TestEngine engine{GetParam()};
  Tokens text = noise(1500, 1);
  Blob checkpoint, lower, upper;
  Logits straight;
};

TEST_P(Restoring, FindsWhatTheStateIsMadeOf) {
  const std::string kind = GetParam();
  EXPECT_EQ(engine.shape().has_spans(), kind != "recurrent" && kind != "deepseek4");
  if (kind == "deepseek4") return;  // WholeStates has its sizes
  const bool is_plain = kind == "attention" || kind == "deepseek32";
  EXPECT_EQ(engine.shape().checkpoint_bytes, is_plain ? 0 : checkpoint.size());
}

TEST_P(Restoring, GivesTheSameLogitsFromBytesAndInPlace) {
  engine.rewind(0, 0, 600, checkpoint);
  EXPECT_LT(gap(engine.prefill(0, text, 900), straight), kExact);

  engine.clear(0);
  engine.prefill(0, noise(333, 2), 333);
  restore(1);
  EXPECT_LT(gap(engine.prefill(1, text, 900), straight), kExact);

  text[550] ^= 1;  // a control: one wrong token must exceed the tolerance
  engine.clear(1);
  EXPECT_GT(gap(engine.prefill(1, text, 900), straight), 10 * kExact);
}

TEST_P(Restoring, AForkAndItsSourceBothGoOn) {
  engine.rewind(1, 0, 600, checkpoint);
  EXPECT_EQ(engine.cells().used(),
            (engine.uses_cells() ? 900 : 0) + (engine.shares_cells() ? 0 : 600));
  EXPECT_LT(gap(engine.prefill(1, text, 900), straight), kExact);
  EXPECT_LT(gap(engine.prefill(1, text, 1500), engine.prefill(0, text, 1500)), kExact);
}

TEST_P(Restoring, RefusesToDecodeHalfWay) {
  engine.begin_restore(1, 0, engine.shape().has_spans() ? 600 : 0);
  EXPECT_THROW(engine.step(1, slice(text, 600, 610)), Error);
}

TEST_P(Restoring, RefusesPiecesThatDoNotMeet) {
  if (engine.shape().has_spans()) {
    engine.begin_restore(1, 1, 0);
    EXPECT_THROW(engine.load_span(1, upper, 400, 900, 600), Error);
    engine.begin_restore(1, 0, 400);
    EXPECT_THROW(engine.finish_restore(1, 600, checkpoint), Error);
  }
  if (engine.shape().has_checkpoints()) {
    EXPECT_THROW(engine.rewind(1, 0, 500, checkpoint), Error);
    EXPECT_THROW(engine.rewind(1, 0, 700, checkpoint), Error);
  }
  EXPECT_EQ(engine.length(1), 0);
}

TEST_P(Restoring, AFailedLoadLeavesNothingBehind) {
  engine.clear(0);
  for (int failing = 0; failing < 3; ++failing) {
    llama_faults().load = failing;
    try {
      restore(1);
      break;  // this kind has no more loads
    } catch (const Error&) {
      EXPECT_EQ(engine.length(1), 0);
      EXPECT_EQ(engine.cells().used(), 0);
    }
  }
  llama_faults() = {};
  engine.clear(1);
  engine.prefill(1, text, 600);
  EXPECT_LT(gap(engine.prefill(1, text, 900), straight), kExact);
}

TEST_P(Restoring, AFailedDecodeEmptiesItsSequence) {
  llama_faults().decode = 0;
  EXPECT_EQ(engine.step(0, slice(text, 900, 910)), BatchResult::kFailed);
  EXPECT_EQ(engine.length(0), 0);
  engine.prefill(0, text, 600);
  EXPECT_LT(gap(engine.prefill(0, text, 900), straight), kExact);
}

INSTANTIATE_TEST_SUITE_P(Kinds, Restoring, every_kind(), kind_name);
INSTANTIATE_TEST_SUITE_P(Layouts, Restoring, every_layout(), kind_name);

TEST(Engine, TakesOneMicroBatchACall) {
  TestEngine engine("window");
  const Tokens text = noise(129, 1);
  EXPECT_THROW(engine.step(0, text), Error);
  const std::array unequal{engine::Run{0, 0, slice(text, 0, 5)},
                           engine::Run{1, 0, slice(text, 0, 1)}};
  EXPECT_THROW(engine.run_batch(unequal), Error);
}

TEST(Engine, SavesNeitherStaleWindowCellsNorAWindowInASpan) {
  TestEngine engine("window");
  engine.prefill(0, noise(700, 1), 700);
  constexpr std::size_t kCell =
      2 * 128 * sizeof(float);  // of one layer; three of four have a window
  EXPECT_LT(engine.checkpoint(0).size(), 260 * 3 * kCell);
  EXPECT_LT(engine.span(0, 400, 700).size(), 310 * kCell);
}

TEST(Engine, QuantisedStateComesBackByteForByte) {
  for (const char* kind : {"hybrid", "window"}) {
    TestEngine engine(kind, {.context = 1024,
                             .sequences = 1,
                             .flash_attention = FlashAttention::kOn,
                             .key_type = "q8_0",
                             .value_type = "q4_0"});
    engine.prefill(0, noise(400, 1), 400);
    const Blob span = engine.span(0, 0, 400);
    const Blob checkpoint = engine.checkpoint(0);
    engine.begin_restore(0, 0, 0);
    engine.load_span(0, span, 0, 400, 400);
    engine.finish_restore(0, 400, checkpoint);
    EXPECT_TRUE(engine.span(0, 0, 400) == span) << kind;
    EXPECT_TRUE(engine.checkpoint(0) == checkpoint) << kind;
  }
}

TEST(Engine, RunsOutOfCellsWhenItsMirrorDoes) {
  TestEngine engine("hybrid", exact_options(2, 256));
  const Tokens text = noise(300, 1);
  engine.prefill(0, text, 100);
  engine.rewind(1, 0, 100, engine.checkpoint(0));
  engine.prefill(1, text, 250);
  ASSERT_EQ(engine.cells().free(), 6);
  EXPECT_EQ(engine.step(0, slice(text, 100, 107)), BatchResult::kNoRoom);
  EXPECT_EQ(engine.step(0, slice(text, 100, 106)), BatchResult::kDone);
}

TEST(Engine, KeepsWholeStatesWhenScratchDoesNotFit) {
  llama_faults() = {.most_sequences = 2};
  EXPECT_FALSE(TestEngine("hybrid").shape().has_spans());
  llama_faults() = {};
}

TEST(Engine, KeepsWholeStatesWhenASpanDoesNotSurviveTheProbe) {
  llama_faults() = {};
  ASSERT_TRUE(TestEngine("attention").shape().has_spans());
  llama_faults() = {.tamper = llama_faults().saves - 2};  // the probe's last span
  EXPECT_FALSE(TestEngine("attention").shape().has_spans());
}

TEST(Engine, NamesABadOption) {
  try {
    const TestEngine engine("hybrid", {.context = 256, .key_type = "q3"});
    FAIL();
  } catch (const Error& error) {
    EXPECT_EQ(error.field(), "--cache-type-k");
  }
}

}  // namespace
}  // namespace reprise::engine
