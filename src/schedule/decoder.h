// Runs one batch through the model, and hands each job its part of the result.
#pragma once

#include <optional>
#include <vector>

#include "engine/engine.h"
#include "schedule/roster.h"
#include "schedule/status.h"

namespace reprise::schedule {

using Batch = std::vector<Running*>;

// Both calls return how long the model took, or nothing if the batch has to be made up again. Any
// of its jobs may have left the roster by then.
class Decoder {
 public:
  Decoder(engine::Engine& engine, Keeper& keeper, Roster& roster, Counts& counts);

  // The next `count` tokens of a prompt.
  std::optional<double> read(Running& reader, Position count);
  // One step of every reply.
  std::optional<double> write(const Batch& replies);

 private:
  std::optional<double> decode(const Batch& batch, Position count);
  void digest(Running& running, std::size_t run);
  void recover(const Batch& batch, engine::Decoded result);

  engine::Engine& engine_;
  Keeper& keeper_;
  Roster& roster_;
  Counts& counts_;
};

}  // namespace reprise::schedule
