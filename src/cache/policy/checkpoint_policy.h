// Pure functions that decide where to save checkpoints. A checkpoint is the recurrent or
// sliding-window state at one position. That state cannot be rewound, so a model that has it can
// resume a cached prompt only at a checkpoint.
#pragma once

#include <cstdint>
#include <map>

#include "base/boundaries.h"
#include "base/image.h"
#include "base/state_shape.h"
#include "base/tokens.h"

namespace reprise::cache {

// Why a checkpoint is saved at its position, from the least to the most likely to be resumed from.
enum class CheckpointReason : std::uint8_t {
  kGrid,       // a routine one at a regular distance, or one whose reason later turns outdated
  kPromptEnd,  // the prompt's end, where a retry or a regeneration resumes
  kTurn,       // either end of the latest user message, where an edit or a rewrite forks
  kSystemEnd,  // the end of the system prompt, where a new chat resumes
  kFork,       // an earlier prompt left a cached path here
  kReplyEnd,   // the reply's end, where the next turn resumes
};

// A landmark is a checkpoint that stays useful after its conversation has moved on.
inline bool is_landmark(CheckpointReason reason) {
  return reason == CheckpointReason::kSystemEnd || reason == CheckpointReason::kFork;
}

using CheckpointReasons = std::map<Position, CheckpointReason>;

// A checkpoint at most this many tokens before a position serves for that position too. A second
// one would cost a copy and a split batch, and would save almost no prefill.
inline constexpr Position kNearbyTokens = 24;

// The positions in a prompt of `length` tokens that deserve a checkpoint. `known` is how many of
// its leading tokens the tree has. `forks` is whether the tree continues there with other tokens.
CheckpointReasons reasons_for_prompt(Position length, const Boundaries& boundaries, Position known,
                                     bool forks);

// Moves each position that lies inside an image to the image's start. It also adds a position after
// each image file, so that another question about the image does not encode it again.
CheckpointReasons adjust_for_images(const CheckpointReasons& reasons, TokenView prompt,
                                    const ImageFiles& files);

// Where the prompt with these reasons ends, before its generation header.
Position prompt_end(const CheckpointReasons& reasons);

// The positions among `reasons` at which a prefill from `resume` should save a checkpoint. One
// within kNearbyTokens after the previous checkpoint, or after `resume`, is merged into that,
// unless it is a fork.
CheckpointReasons choose_checkpoints(const CheckpointReasons& reasons, Position resume);

// Whether a checkpoint is worth the `seconds` that it takes to save. `prefill_seconds` is the time
// to prefill from the previous checkpoint, which a prompt that resumes from this one is spared.
bool checkpoint_pays(CheckpointReason reason, double seconds, double prefill_seconds);

// The distance between grid checkpoints. It is the smallest multiple of the micro-batch at which
// saving them takes at most 2% of the prefill's time, up to 256 micro-batches.
Position grid_step(int micro_batch, double save_seconds, double token_seconds);

// How many tokens a busy conversation advances between routine checkpoints on the disk, near the
// position `at`. At this distance the checkpoints take as many bytes as the spans between them.
// After a crash about this many tokens are prefilled again: 2,400 on Qwen3.6-27B.
Position disk_step(const StateShape& shape, Position at);

// While this share of the disk's daily write budget is left, no checkpoint is skipped to save it.
inline constexpr double kPlentyOfWrites = 0.75;

// The least distance between any two checkpoints on the disk. `share_left` is the unspent share of
// the daily write budget. The distance is kNearbyTokens down to kPlentyOfWrites, and then grows
// steeply as the budget runs out.
Position disk_spacing(const StateShape& shape, double share_left);

}  // namespace reprise::cache
