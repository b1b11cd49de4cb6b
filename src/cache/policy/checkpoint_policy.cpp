#include "cache/policy/checkpoint_policy.h"

#include <algorithm>
#include <cmath>

namespace reprise::cache {
namespace {

constexpr double kGridShare = 0.02;  // of prefill's time, for saving checkpoints on the grid

// A rough chance that a later prompt resumes from such a checkpoint.
double chance_of_use(Mark mark) {
  if (mark == Mark::kGrid) return kGridShare;
  if (mark == Mark::kPredicted) return 0.25;
  return mark == Mark::kPromptEnd || mark == Mark::kTurn ? 0.5 : 1;
}

}  // namespace

Marks mark_prompt(Position length, const Boundaries& boundaries, Position known, bool forks) {
  Marks marks;
  const auto add = [&](Position position, Mark mark) {
    if (position > 0 && position < length) marks[position] = std::max(marks[position], mark);
  };
  // State holds no logits, so a repeat resumes below its last token.
  add(boundaries.prompt_end > 0 ? std::min(boundaries.prompt_end, length - 1) : length - 1,
      Mark::kPromptEnd);
  add(boundaries.turn_start, Mark::kTurn);
  add(boundaries.turn_end, Mark::kTurn);
  add(boundaries.system_end, Mark::kSystemEnd);
  if (forks) add(known, Mark::kFork);
  return marks;
}

Marks mark_images(const Marks& marks, TokenView prompt, const ImageFiles& files) {
  Marks moved;
  const auto add = [&](Position position, Mark mark) {
    if (position > 0 && position < length(prompt))
      moved[position] = std::max(moved[position], mark);
  };
  for (const auto& [position, mark] : marks) add(cut_before(prompt, position), mark);
  for (const auto& [end, file] : files)
    add(end, end == files.rbegin()->first ? Mark::kTurn : Mark::kGrid);
  return moved;
}

Position prompt_end(const Marks& marks) {
  const auto end = std::ranges::find(marks, Mark::kPromptEnd, &Marks::value_type::second);
  if (end != marks.end()) return end->first;
  return marks.empty() ? 0 : marks.rbegin()->first;
}

Marks choose_cuts(const Marks& marks, Position resume) {
  Marks cuts;
  Position below = resume;
  for (const auto& [position, mark] : marks) {
    if (position <= resume) continue;
    if (mark == Mark::kFork || position - below > kNearby) {
      cuts[position] = mark;
      below = position;
    } else if (below > resume) {
      cuts[below] = std::max(cuts[below], mark);
    }
  }
  return cuts;
}

bool checkpoint_pays(Mark mark, double seconds, double prefill_seconds) {
  constexpr double kUnnoticedSeconds = 0.05;
  return seconds <= std::max(kUnnoticedSeconds, chance_of_use(mark) * prefill_seconds);
}

Position grid_step(int micro_batch, double save_seconds, double token_seconds) {
  constexpr double kMostBatches = 256;
  if (token_seconds <= 0) return micro_batch;
  const double batches = std::ceil(save_seconds / (kGridShare * token_seconds * micro_batch));
  return micro_batch * static_cast<Position>(std::clamp(batches, 1.0, kMostBatches));
}

Position disk_step(const StateShape& shape, Position at) {
  // Whole states at even steps would write the square of a path's length.
  if (!shape.has_spans())
    return std::max(2 * kSpanTokens, shape.checkpoint_token_bytes > 0 ? at / 3 : 0);
  return std::max(kSpanTokens, static_cast<Position>(shape.checkpoint_bytes / shape.token_bytes));
}

Position disk_spacing(const StateShape& shape, double share_left) {
  const double steps = (kPlentyOfWrites / std::max(share_left, 0.001)) - 1;
  return kNearby + static_cast<Position>(std::clamp(steps * disk_step(shape, 0), 0.0, 1e9));
}

}  // namespace reprise::cache
