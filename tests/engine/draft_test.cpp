// Verifying, rolling back and the draft's own state, on the real libllama.
#include <gtest/gtest.h>

#include <array>
#include <cmath>

#include "base/os/files.h"
#include "engine/test_engine.h"

namespace reprise::engine {
namespace {

DraftOptions draft_model(const std::string& kind) {
  return {.kind = DraftKind::kModel, .model = "models/" + kind + ".gguf"};
}

EngineOptions with(DraftOptions draft, int sequences) {
  EngineOptions options = exact_options(sequences, 1024);
  options.draft = std::move(draft);
  return options;
}

class Drafting : public TestEngine {
 public:
  Drafting(const std::string& kind, DraftOptions draft, int sequences = 2)
      : TestEngine(kind, with(std::move(draft), sequences)) {}

  // The text's next `kept` tokens, and wrong ones up to `width`.
  void try_out(SequenceId sequence, const Tokens& text, Position kept, Position width) {
    const Position at = length(sequence);
    const Tokens run = Tokens(&text[at], &text[at + kept]) + noise(width - kept, at);
    ASSERT_EQ(verify(std::array{engine::Run{sequence, at, run}}, [&](std::size_t) { return kept; }),
              BatchResult::kDone);
    ASSERT_EQ(length(sequence), rollback().can_cut(width - kept) ? at + kept : at);
    if (length(sequence) == at) prefill(sequence, text, at + kept);
  }

  Tokens guess(SequenceId sequence, const Tokens& text, Position most) {
    std::array drafts{Draft{sequence, slice(text, 0, length(sequence) + 1), most}};
    propose(drafts);
    return drafts[0].tokens;
  }

  struct Saved {
    Position end = 0;
    Blob span;
    Blob checkpoint;
  };

  Saved save(SequenceId sequence) {
    const Position end = length(sequence);
    return {end, span(sequence, 0, end), checkpoint(sequence)};
  }

  void load(SequenceId sequence, const Saved& saved) {
    begin_restore(sequence, sequence, 0);
    if (shape().has_spans()) load_span(sequence, saved.span, 0, saved.end, saved.end);
    finish_restore(sequence, saved.end, saved.checkpoint);
  }
};

Logits cold(const std::string& kind, const Tokens& text, Position to) {
  return Drafting(kind, {}, 1).prefill(0, text, to);
}

Token likeliest(const Logits& logits) {
  return static_cast<Token>(std::ranges::max_element(logits) - logits.begin());
}

class RollingBack : public ::testing::TestWithParam<const char*> {
 protected:
  Tokens text = noise(400, 1);
};

// The hybrid has snapshots for a draft model and none for n-grams. The widest runs exceed them.
TEST_P(RollingBack, LeavesExactlyTheKeptTokensAlsoInWhatIsSaved) {
  for (DraftOptions draft : {{.kind = DraftKind::kNgram}, draft_model("attention")}) {
    draft.most_tokens = 40;
    Drafting engine(GetParam(), draft);
    engine.prefill(0, text, 270);  // past the window
    for (const auto& [kept, width] : {std::pair{1, 2}, {2, 5}, {7, 9}, {1, 40}, {3, 3}, {2, 4}}) {
      engine.try_out(0, text, kept, width);
    }
    ASSERT_EQ(engine.length(0), 286);
    EXPECT_EQ(engine.cells().used(), engine.uses_cells() ? 286 : 0);
    const Drafting::Saved saved = engine.save(0);
    const Logits expected = cold(GetParam(), text, 288);
    EXPECT_LT(gap(engine.prefill(0, text, 288), expected), kOtherCuts);
    engine.clear(0);
    engine.load(1, saved);
    EXPECT_LT(gap(engine.prefill(1, text, 288), expected), kOtherCuts);
  }
}

TEST_P(RollingBack, AModelDraftsItsOwnGreedyReplyFreshRestoredAndForked) {
  Drafting plain(GetParam(), {});
  text.resize(100);
  while (length(text) < 105) text.push_back(likeliest(plain.prefill(0, text, length(text))));
  const Tokens expected(text.begin() + 100, text.end());

  Drafting engine(GetParam(), draft_model(GetParam()));
  engine.prefill(0, text, 96);
  engine.try_out(0, text, 3, 5);
  EXPECT_EQ(engine.guess(0, text, 5), expected);
  EXPECT_EQ(engine.guess(0, text, 5), expected);  // drafting left nothing behind
  const Drafting::Saved saved = engine.save(0);
  engine.prefill(0, text, 102);
  engine.begin_restore(1, 0, engine.shape().has_spans() ? 99 : 0);
  engine.finish_restore(1, 99, saved.checkpoint);
  EXPECT_EQ(engine.guess(1, text, 5), expected);

  Drafting other(GetParam(), draft_model(GetParam()));
  other.load(1, saved);
  llama_faults() = {};
  EXPECT_EQ(other.guess(1, text, 5), expected);
  EXPECT_EQ(llama_faults().decoded_tokens, 5);
}

TEST_P(RollingBack, ADraftModelOfAnyKindTravelsWithIt) {
  for (const char* kind : {"recurrent", "window"}) {
    Drafting engine(GetParam(), draft_model(kind));
    const Logits expected = engine.prefill(0, text, 40);
    const Tokens drafted = engine.guess(0, text, 4);
    engine.clear(0);
    engine.prefill(0, text, 39);
    engine.load(1, engine.save(0));
    EXPECT_LT(gap(engine.prefill(1, text, 40), expected), kOtherCuts);
    EXPECT_EQ(engine.guess(1, text, 4), drafted);
  }
}

INSTANTIATE_TEST_SUITE_P(Kinds, RollingBack, every_kind(), kind_name);
INSTANTIATE_TEST_SUITE_P(Layouts, RollingBack, every_layout(), kind_name);

TEST(Snapshots, SpareRunningAcceptedTokensAgain) {
  const Tokens text = noise(30, 1);
  for (const auto& [kind, reads] : {std::pair{DraftKind::kMtp, 4}, {DraftKind::kNgram, 6}}) {
    Drafting engine("mtp", {.kind = kind});
    engine.prefill(0, text, 20);
    llama_faults() = {};
    engine.try_out(0, text, 2, 4);
    EXPECT_EQ(llama_faults().decoded_tokens, reads);
  }
}

TEST(Marks, OneCopiesNothingAndLeavesItsNeighboursAlone) {
  const Tokens text = noise(30, 1);
  Drafting engine("hybrid", {.kind = DraftKind::kNgram}, 3);
  for (SequenceId sequence = 0; sequence < 3; ++sequence)
    engine.prefill(sequence, text, 10 + sequence);
  llama_faults() = {};
  for (const SequenceId sequence : {1, 0, 2, 1}) {
    engine.try_out(sequence, text, 2, 4);
    engine.try_out(sequence, text, 3, 3);
  }
  EXPECT_EQ(llama_faults().saves + llama_faults().loads, 0);
  const Logits expected = cold("hybrid", text, 30);
  for (SequenceId sequence = 0; sequence < 3; ++sequence)
    EXPECT_LT(gap(engine.prefill(sequence, text, 30), expected), kOtherCuts);
}

TEST(Snapshots, AreNotTrustedAcrossASplitBatch) {
  Drafting engine("mtp", {.kind = DraftKind::kMtp}, 3);
  const Tokens three = noise(3, 1);
  const Tokens two = noise(2, 1);
  const auto judge = [](std::size_t) { return 1; };
  using engine::Run;
  EXPECT_THROW(engine.verify(std::array{Run{0, 0, three}, Run{1, 0, two}}, judge), Error);
  EXPECT_THROW(Drafting("recurrent", {.kind = DraftKind::kNgram}, 3)
                   .verify(std::array{Run{0, 0, two}, Run{2, 0, two}}, judge),
               Error);
  EXPECT_THROW(engine.run_batch(std::array{Run{2, 0, two}, Run{0, 0, two}}), Error);
}

TEST(Snapshots, DoNotLetALaterCheckpointPass) {
  Drafting engine("hybrid", draft_model("attention"));
  engine.prefill(0, noise(20, 1), 20);
  const Blob later = engine.save(0).checkpoint;
  engine.begin_restore(0, 0, 18);
  EXPECT_THROW(engine.finish_restore(0, 18, later), Error);
}

// This layer's draft is what the model predicted from the row that it is given.
TEST(Mtp, ReadsTheRowOfTheLastKeptTokenAlsoAfterARestore) {
  const Tokens text = noise(60, 1);
  Drafting plain("echo", {});
  Drafting engine("echo", {.kind = DraftKind::kMtp});
  engine.prefill(0, text, 10);
  for (const Position kept : {1, 4, 2, 3}) {
    engine.try_out(0, text, kept, 4);
    const Tokens expected(2, likeliest(plain.prefill(0, text, engine.length(0))));
    engine.load(1, engine.save(0));
    EXPECT_EQ(engine.guess(0, text, 2), expected);
    EXPECT_EQ(engine.guess(1, text, 2), expected);
  }
}

TEST(Mtp, HasTheSameStateHoweverTheTokensCame) {
  const Tokens text = noise(200, 1);
  Drafting engine("mtp", {.kind = DraftKind::kMtp});
  engine.prefill(0, text, 150);
  engine.prefill(1, text, 140);
  while (engine.length(1) < 150) {
    engine.guess(1, text, 3);
    engine.try_out(1, text, 2, 4);
  }
  Drafting restored("mtp", {.kind = DraftKind::kMtp});
  restored.load(0, engine.save(1));
  const Tokens expected = engine.guess(0, text, 40);
  EXPECT_EQ(engine.guess(1, text, 40), expected);
  EXPECT_EQ(restored.guess(0, text, 40), expected);
}

TEST(DraftState, IsNamedInTheSettingsOnlyIfThereIsAny) {
  const Drafting plain("mtp", {});
  EXPECT_EQ(Drafting("mtp", {.kind = DraftKind::kNgram}).state_settings(), plain.state_settings());
  EXPECT_EQ(Drafting("mtp", {.kind = DraftKind::kMtp}).state_settings(),
            plain.state_settings() + " draft=mtp");
  const Drafting drafted("mtp", draft_model("attention"));
  EXPECT_EQ(drafted.state_settings(), plain.state_settings() + " draft=model");
  EXPECT_EQ(std::get<StampedFile>(drafted.state_sources().back()).path.filename(),
            "attention.gguf");
}

TEST(DraftState, HoldsAFillerForEachCellOfAnImage) {
  DraftState state(tiny_model("attention"), with(draft_model("attention"), 1), {.token_bytes = 1});
  state.follow(0, Tokens{400, -5, -6, 401}, {});
  state.catch_up(std::array{0});
  EXPECT_EQ(state.length(0), 4);
}

}  // namespace
}  // namespace reprise::engine
