#include "cache/policy/checkpoint_policy.h"

#include <algorithm>
#include <cmath>

namespace reprise::cache {
namespace {

constexpr double kGridShare = 0.02;  // the share of prefill time that grid checkpoints may take

// A rough chance that a later prompt resumes from a checkpoint with this reason.
double chance_of_use(CheckpointReason reason) {
  if (reason == CheckpointReason::kGrid) return kGridShare;
  return reason == CheckpointReason::kPromptEnd || reason == CheckpointReason::kTurn ? 0.5 : 1;
}

}  // namespace

CheckpointReasons reasons_for_prompt(Position length, const Boundaries& boundaries, Position known,
                                     bool forks) {
  CheckpointReasons reasons;
  const auto add = [&](Position position, CheckpointReason reason) {
    if (position > 0 && position < length) reasons[position] = std::max(reasons[position], reason);
  };
  // Saved state has no logits, so a repeated prompt must resume before its last token.
  add(boundaries.prompt_end > 0 ? std::min(boundaries.prompt_end, length - 1) : length - 1,
      CheckpointReason::kPromptEnd);
  add(boundaries.turn_start, CheckpointReason::kTurn);
  add(boundaries.turn_end, CheckpointReason::kTurn);
  add(boundaries.system_end, CheckpointReason::kSystemEnd);
  if (forks) add(known, CheckpointReason::kFork);
  return reasons;
}

CheckpointReasons adjust_for_images(const CheckpointReasons& reasons, TokenView prompt,
                                    const ImageFiles& files) {
  CheckpointReasons moved;
  const auto add = [&](Position position, CheckpointReason reason) {
    if (position > 0 && position < length(prompt))
      moved[position] = std::max(moved[position], reason);
  };
  for (const auto& [position, reason] : reasons) add(cut_before(prompt, position), reason);
  for (const auto& [end, file] : files)
    add(end, end == files.rbegin()->first ? CheckpointReason::kTurn : CheckpointReason::kGrid);
  return moved;
}

Position prompt_end(const CheckpointReasons& reasons) {
  const auto end = std::ranges::find(reasons, CheckpointReason::kPromptEnd,
                                     &CheckpointReasons::value_type::second);
  if (end != reasons.end()) return end->first;
  return reasons.empty() ? 0 : reasons.rbegin()->first;
}

CheckpointReasons choose_checkpoints(const CheckpointReasons& reasons, Position resume) {
  CheckpointReasons planned_checkpoints;
  Position previous = resume;
  for (const auto& [position, reason] : reasons) {
    if (position <= resume) continue;
    if (reason == CheckpointReason::kFork || position - previous > kNearbyTokens) {
      planned_checkpoints[position] = reason;
      previous = position;
    } else if (previous > resume) {
      planned_checkpoints[previous] = std::max(planned_checkpoints[previous], reason);
    }
  }
  return planned_checkpoints;
}

bool checkpoint_pays(CheckpointReason reason, double seconds, double prefill_seconds) {
  constexpr double kUnnoticedSeconds = 0.05;
  return seconds <= std::max(kUnnoticedSeconds, chance_of_use(reason) * prefill_seconds);
}

Position grid_step(int micro_batch, double save_seconds, double token_seconds) {
  constexpr double kMostBatches = 256;
  if (token_seconds <= 0) return micro_batch;
  const double batches = std::ceil(save_seconds / (kGridShare * token_seconds * micro_batch));
  return micro_batch * static_cast<Position>(std::clamp(batches, 1.0, kMostBatches));
}

Position disk_step(const StateShape& shape, Position at) {
  // If each checkpoint holds the whole sequence, the step grows with the position. With even steps,
  // the bytes written would grow as the square of the path's length.
  if (!shape.has_spans())
    return std::max(2 * kSpanTokens, shape.checkpoint_token_bytes > 0 ? at / 3 : 0);
  return std::max(kSpanTokens, static_cast<Position>(shape.checkpoint_bytes / shape.token_bytes));
}

Position disk_spacing(const StateShape& shape, double share_left) {
  const double steps = (kPlentyOfWrites / std::max(share_left, 0.001)) - 1;
  return kNearbyTokens + static_cast<Position>(std::clamp(steps * disk_step(shape, 0), 0.0, 1e9));
}

}  // namespace reprise::cache
