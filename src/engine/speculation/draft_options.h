// The settings of speculative decoding. A cheap source drafts the next tokens of a reply, and the
// served model, called the target, verifies them in one batch.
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
  // The time that each drafted token adds to a decode step, as a share of the step. If empty, it is
  // measured.
  std::optional<double> token_cost;
  // True if the draft is the model's own MTP layer, and the user did not ask for it. Such a draft
  // shares stored entries with a server that does not draft, and falls back to n-grams if it cannot
  // be used.
  bool is_default = false;

  // The most tokens in one draft, when the tokens of several sources are joined.
  int longest_chain() const { return kind == DraftKind::kNone ? 0 : most_tokens.value_or(48); }
  // Whether the draft has a context of its own.
  bool has_state() const { return kind != DraftKind::kNone && kind != DraftKind::kNgram; }
  // The most tokens in one draft from the source that `kind` names.
  int longest() const {
    if (kind == DraftKind::kNone) return 0;
    // Each MTP token may cost the memory of a recurrent state, so a default draft stays short.
    if (kind == DraftKind::kMtp && is_default) return std::min(most_tokens.value_or(3), 3);
    if (kind == DraftKind::kMtp) return most_tokens.value_or(3);
    return most_tokens.value_or(kind == DraftKind::kNgram ? 48 : 16);
  }
};

}  // namespace reprise::engine
