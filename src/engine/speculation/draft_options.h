// How replies are drafted, to be verified several tokens at a time.
#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace reprise::engine {

enum class DraftKind : std::uint8_t {
  kNone,
  kNgram,   // what followed the same tokens earlier in the conversation
  kModel,   // a small model with the same vocabulary
  kMtp,     // the model's own multi-token prediction layer, or Gemma 4's assistant
  kDflash,  // a small model that guesses a whole block from the model's hidden rows
};

struct DraftOptions {
  DraftKind kind = DraftKind::kNone;
  std::filesystem::path model;  // for kModel; for kMtp, if the layer has its own file
  int gpu_layers = -1;          // of that model; negative is all of them
  std::optional<std::vector<std::string>> devices;  // of that model; unset takes the target's
  std::optional<int> most_tokens;                   // in one draft; empty takes the kind's own
  int least_tokens = 0;                             // a shorter draft is not verified
  std::optional<float> least_probability;           // a draft ends before a less likely token
  // What each drafted token adds to a step, as a share of it. Empty measures that.
  std::optional<double> token_cost;
  // The MTP layer that came with the model, which nobody asked for. It shares stored entries with a
  // server that does not draft, and gives way to lookup if it cannot be used.
  bool is_default = false;

  // Of a draft from all sources together.
  int longest_chain() const { return kind == DraftKind::kNone ? 0 : most_tokens.value_or(48); }
  bool has_state() const { return kind != DraftKind::kNone && kind != DraftKind::kNgram; }
  int longest() const {
    if (kind == DraftKind::kNone) return 0;
    // Each of the layer's tokens may cost a recurrent state, which nobody asked to spend.
    if (kind == DraftKind::kMtp && is_default) return std::min(most_tokens.value_or(3), 3);
    if (kind == DraftKind::kMtp) return most_tokens.value_or(3);
    return most_tokens.value_or(kind == DraftKind::kNgram ? 48 : 16);
  }
};

}  // namespace reprise::engine
