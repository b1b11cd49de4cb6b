// Where checkpoints go.
#pragma once

#include <cstdint>
#include <map>

#include "base/boundaries.h"
#include "base/image.h"
#include "base/state_shape.h"
#include "base/tokens.h"

namespace reprise::cache {

// Why a checkpoint is where it is, from the least to the most likely to be resumed from.
enum class CheckpointReason : std::uint8_t {
  kGrid,       // no reason but distance, or a reason that later turns have outdated
  kPromptEnd,  // retries and regenerations
  kTurn,       // either end of the latest user message
  kSystemEnd,  // new chats
  kFork,       // a prompt has left its path here
  kReplyEnd,   // the next turn
};

// One that stays likely while its conversation moves on.
inline bool is_landmark(CheckpointReason reason) {
  return reason == CheckpointReason::kSystemEnd || reason == CheckpointReason::kFork;
}

using CheckpointReasons = std::map<Position, CheckpointReason>;

// A checkpoint this close below a boundary serves for it: another would cost a copy and a batch
// cut, and save almost nothing.
inline constexpr Position kNearbyTokens = 24;

// The places in a prompt that deserve a checkpoint. `known` is how much of it the tree has seen,
// and `forks` whether that path goes on in another way.
CheckpointReasons reasons_for_prompt(Position length, const Boundaries& boundaries, Position known,
                                     bool forks);

// The marks moved out of the prompt's images, and one more after each file: another question about
// an image should not encode it again.
CheckpointReasons adjust_for_images(const CheckpointReasons& reasons, TokenView prompt,
                                    const ImageFiles& files);

// Where the marked prompt ends, before its generation header.
Position prompt_end(const CheckpointReasons& reasons);

// Those of `marks` at which a prefill from `resume` should stop and save a checkpoint.
CheckpointReasons choose_checkpoints(const CheckpointReasons& reasons, Position resume);

// Whether a checkpoint that takes `seconds` to save is worth that. A prompt that resumes from it is
// spared `prefill_seconds`, the time to prefill from the checkpoint before.
bool checkpoint_pays(CheckpointReason reason, double seconds, double prefill_seconds);

// The smallest multiple of the micro-batch at which saving takes at most 2% of prefill time.
Position grid_step(int micro_batch, double save_seconds, double token_seconds);

// On disk, checkpoints this far apart take as many bytes as the spans between them.
Position disk_step(const StateShape& shape, Position at);

inline constexpr double kPlentyOfWrites = 0.75;

// The least distance between checkpoints on disk. It is next to nothing while three quarters of the
// day's writes are left, then grows without bound as they run out.
Position disk_spacing(const StateShape& shape, double share_left);

}  // namespace reprise::cache
