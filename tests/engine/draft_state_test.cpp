// Tests each kind of draft that takes the target's hidden rows as input, and how its state is
// stored.
#include <gtest/gtest.h>

#include <array>
#include <list>

#include "engine/speculation/draft_kind.h"
#include "engine/test_engine.h"

namespace reprise::engine {
namespace {

struct Pairing {
  const char* model;
  const char* draft;  // empty for the model's own MTP layer
  Tokens llama_servers_draft;

  std::string name() const {
    std::string text = std::string(model) + draft;
    std::erase(text, '-');
    return text;
  }
};

void PrintTo(const Pairing& pairing, std::ostream* out) {  // NOLINT(readability-identifier-naming)
  *out << pairing.name();
}

EngineOptions options_for(const Pairing& pairing, bool is_default = false) {
  EngineOptions options = exact_options(2, 1024);
  options.draft = {.kind = DraftKind::kMtp, .is_default = is_default};
  if (*pairing.draft == '\0') return options;
  options.draft.model = std::string("models/") + pairing.draft + ".gguf";
  options.draft.kind = kind_of_file(options.draft.model, DraftKind::kModel).value();
  return options;
}

Tokens guess(Engine& engine, SequenceId sequence, const Tokens& text) {
  std::array drafts{Draft{sequence, slice(text, 0, engine.length(sequence) + 1), 7}};
  engine.propose(drafts);
  return drafts[0].tokens;
}

// A whole sequence, with its spans cut at `cuts`.
struct Stored {
  Stored(TestEngine& engine, SequenceId sequence, std::vector<Position> cuts = {})
      : ends(std::move(cuts)), checkpoint(engine.checkpoint(sequence)) {
    ends.push_back(engine.length(sequence));
    for (Position from = 0; const Position to : ends) {
      spans.push_back(engine.span(sequence, std::exchange(from, to), to));
    }
  }

  void load_into(Engine& engine, SequenceId sequence) const {
    engine.begin_restore(sequence, sequence, 0);
    for (std::size_t i = 0; i < spans.size() && engine.shape().has_spans(); ++i) {
      engine.load_span(sequence, spans[i], engine.length(sequence), ends[i], ends[i]);
    }
    engine.finish_restore(sequence, ends.back(), checkpoint);
  }

  std::vector<Position> ends;
  std::vector<Blob> spans;
  Blob checkpoint;
};

class RowDraft : public ::testing::TestWithParam<Pairing> {
 protected:
  Tokens text = noise(700, 1);
};

TEST_P(RowDraft, IsThatOfLlamaServer11434) {
  TestEngine engine(GetParam().model, options_for(GetParam()));
  Tokens prompt;
  for (Token token = 400; token < 500; ++token) prompt.push_back(token);
  const Logits logits = engine.prefill(0, prompt, 100);
  prompt.push_back(static_cast<Token>(std::ranges::max_element(logits) - logits.begin()));
  EXPECT_EQ(guess(engine, 0, prompt), GetParam().llama_servers_draft);
}

// The text is long enough for every window's pool to wrap.
TEST_P(RowDraft, IsTheSameFreshVerifiedRestoredAndForked) {
  TestEngine engine(GetParam().model, options_for(GetParam()));
  TestEngine restored(GetParam().model, options_for(GetParam()));
  for (const Position end : {270, 390, 520}) {
    engine.prefill(0, text, end - 4);
    for (Position at = end - 4; at < end; at += 2) {
      guess(engine, 0, text);
      const Tokens run = Tokens(&text[at], &text[at + 2]) + noise(2, at);
      ASSERT_EQ(engine.verify(std::array{engine::Run{0, at, run}}, [](auto) { return 2; }),
                BatchResult::kDone);
    }
    restored.clear(0);
    restored.clear(1);
    restored.prefill(0, text, end);
    const Tokens expected = guess(restored, 0, text);
    EXPECT_GE(length(expected), 3);
    EXPECT_EQ(guess(engine, 0, text), expected);
    restored.clear(0);
    Stored(engine, 0, {100}).load_into(restored, 1);
    EXPECT_EQ(guess(restored, 1, text), expected);
  }
  engine.clear(0);
  engine.prefill(0, text, 200);
  engine.rewind(1, 0, 200, engine.checkpoint(0));
  std::array both{Draft{0, slice(text, 0, 201), 7}, Draft{1, slice(text, 0, 201), 2}};
  engine.propose(both);
  EXPECT_EQ(both[0].tokens, guess(engine, 0, text));
  EXPECT_EQ(both[1].tokens, first(both[0].tokens, 2));
}

TEST_P(RowDraft, ThatFailsStartsAgainAndLeavesTheModelAlone) {
  TestEngine engine(GetParam().model, options_for(GetParam()));
  engine.prefill(0, text, 30);
  llama_faults() = {.decode = 0};
  guess(engine, 0, text);
  engine.prefill(0, text, 40);
  const Tokens expected = guess(engine, 0, text);
  EXPECT_FALSE(expected.empty());
  Stored(engine, 0, {10, 35}).load_into(engine, 1);
  EXPECT_EQ(guess(engine, 1, text), expected);
  EXPECT_LT(gap(engine.prefill(1, text, 41), TestEngine(GetParam().model).prefill(0, text, 41)),
            kOtherCuts);
}

const auto name_of_pairing = [](const auto& info) { return info.param.name(); };

INSTANTIATE_TEST_SUITE_P(
    Kinds, RowDraft,
    ::testing::Values(Pairing{"mtp", "", {1003, 1174, 432, 890, 84, 433, 1230}},
                      Pairing{"step35", "", {287, 5, 661}},
                      Pairing{"gemma4", "assistant", {1133, 1275, 1050, 679, 679, 679, 679}},
                      Pairing{"hybrid", "dflash", {1342, 1042, 283, 283, 347, 1088, 1088}},
                      Pairing{"attention", "dflash2", {1104, 1070, 167, 167, 645, 645, 167}}),
    name_of_pairing);

class DefaultMtp : public ::testing::TestWithParam<const char*> {};

TEST_P(DefaultMtp, SharesStateWithAServerThatDoesNotDraft) {
  const Tokens text = noise(300, 1);
  TestEngine plain(GetParam(), exact_options(2, 1024));
  TestEngine drafting(GetParam(), options_for({GetParam(), "", {}}, /*is_default=*/true));
  ASSERT_EQ(drafting.drafting().kind, DraftKind::kMtp);
  EXPECT_EQ(drafting.state_settings(), plain.state_settings());
  EXPECT_EQ(std::get<Key>(drafting.state_sources()[1]), std::get<Key>(plain.state_sources()[1]));

  plain.prefill(0, text, 141);
  Stored(plain, 0, {50}).load_into(drafting, 0);
  EXPECT_GE(length(guess(drafting, 0, text)), 3);
  Stored(drafting, 0).load_into(drafting, 0);
  EXPECT_LT(gap(drafting.prefill(0, text, 220), plain.prefill(0, text, 220)), kExact);

  // The middle span has the draft's state for only some of its tokens.
  const Stored mixed(drafting, 0, {100, 170});
  mixed.load_into(drafting, 1);
  mixed.load_into(plain, 1);
  const Logits expected = plain.prefill(0, text, 230);
  EXPECT_LT(gap(plain.prefill(1, text, 230), expected), kExact);
  EXPECT_LT(gap(drafting.prefill(1, text, 230), expected), kExact);
  drafting.prefill(0, text, 230);
  // Without checkpoints the last row is not stored, so one cell differs.
  const Position same = plain.shape().has_checkpoints() ? 3 : 1;
  EXPECT_EQ(first(guess(drafting, 1, text), same), first(guess(drafting, 0, text), same));
}

INSTANTIATE_TEST_SUITE_P(Layouts, DefaultMtp,
                         ::testing::Values("mtp", "step35", "qwen4exp-mtp", "deepseek32-mtp",
                                           "deepseek4-mtp"),
                         kind_name);

TEST(DraftKind, ThatDoesNotSuitTheModelIsRefused) {
  for (const Pairing& pairing : {Pairing{"window", "dflash", {}},
                                 {"deepseek32", "dflash", {}},
                                 {"window", "assistant", {}},
                                 {"hybrid", "", {}}}) {
    EXPECT_THROW(TestEngine(pairing.model, options_for(pairing)), Error) << pairing.name();
  }
  const TestEngine unasked("hybrid", options_for({"hybrid", "", {}}, /*is_default=*/true));
  EXPECT_EQ(unasked.drafting().kind, DraftKind::kNgram);
}

class CheckpointWithin : public ::testing::TestWithParam<Pairing> {};

TEST_P(CheckpointWithin, IsExactAndSoIsWhatFollowsItsBatch) {
  const Tokens text = noise(1000, 1);
  EngineOptions options = options_for(GetParam());
  options.context = 2048;
  if (GetParam().draft == std::string("attention")) options.draft.most_tokens = 3;
  TestEngine engine(GetParam().model, options);
  TestEngine cut(GetParam().model, options);
  const Position lookback = std::min(engine.checkpoint_lookback(), 99);
  ASSERT_GE(lookback, 3);
  for (const auto& [from, tokens_after] : {std::pair{0, 1}, {880, lookback}}) {
    const Position end = from + 100;
    engine.clear(1);
    engine.prefill(0, text, from);
    engine::Run run{
        .from = from, .tokens = slice(text, from, end), .checkpoint_at = end - tokens_after};
    ASSERT_EQ(engine.run_batch({&run, 1}), BatchResult::kDone);
    std::list<Blob> blobs;
    engine.save_checkpoint_within(0,
                                  [&](auto size) { return ByteRange(blobs.emplace_back(size)); });
    engine.rewind(1, 0, end - tokens_after, blobs.back());

    cut.prefill(0, text, end - tokens_after);
    EXPECT_EQ(blobs.back().size(), cut.prepare_checkpoint(0));
    EXPECT_EQ(guess(engine, 1, text), guess(cut, 0, text));
    const Logits expected = cut.prefill(0, text, end + 2);
    EXPECT_LT(gap(engine.prefill(1, text, end + 2), expected), kOtherCuts);
    EXPECT_LT(gap(engine.prefill(0, text, end + 2), expected), kOtherCuts);
    EXPECT_EQ(guess(engine, 0, text), guess(cut, 0, text));
  }
}

INSTANTIATE_TEST_SUITE_P(Layouts, CheckpointWithin,
                         ::testing::Values(Pairing{"mtp", "", {}}, Pairing{"qwen4exp-mtp", "", {}},
                                           Pairing{"step35", "", {}},
                                           Pairing{"gemma4", "assistant", {}},
                                           Pairing{"lfm2", "attention", {}},
                                           Pairing{"dots3note", "attention", {}}),
                         name_of_pairing);

TEST(CheckpointReach, IsNotExceededNorUsedLate) {
  const Tokens text = noise(20, 1);
  const std::array run{engine::Run{.tokens = text, .checkpoint_at = 16}};
  EXPECT_THROW(TestEngine("hybrid").run_batch(run), Error);
  EXPECT_THROW(TestEngine("mtp", options_for({"mtp", "", {}})).run_batch(run), Error);
  TestEngine engine("window");
  ASSERT_EQ(engine.run_batch(run), BatchResult::kDone);
  engine.span(0, 0, 10);
  EXPECT_THROW(engine.save_checkpoint_within(0, {}), Error);
}

}  // namespace
}  // namespace reprise::engine
