// Requests as runs of tokens, and their replay through the real tree.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "base/boundaries.h"
#include "base/state_shape.h"

namespace reprise::simulate {

// A run of tokens that is the same wherever its id appears, and unlike any other from the first on.
struct Text {
  std::uint32_t id = 0;
  Position length = 0;
};
using Texts = std::vector<Text>;

// The requests of one workload, as paths in a tree of blocks.
class Trace {
 public:
  struct Node {
    Text text_run;
    Position to = 0;
  };
  struct Request {
    std::vector<std::size_t> path;  // the nodes of its prompt and its reply
    Position prompt = 0;
    Position known = 0;  // how much of the prompt an earlier path has
    Boundaries boundaries;
  };

  // A block that nothing has had before.
  Text text(Position length) { return {++last_id_, length}; }
  void add(const Texts& prompt, const Texts& reply, const Boundaries& boundaries);

  const std::vector<Node>& nodes() const { return nodes_; }
  const std::vector<Request>& requests() const { return requests_; }
  // The tokens that even an endless cache reads.
  std::int64_t needed() const;

 private:
  std::vector<Node> nodes_{1};  // the root, and then children after their parents
  std::map<std::pair<std::size_t, std::uint32_t>, std::size_t> children_;
  std::vector<Request> requests_;
  std::uint32_t last_id_ = 0;
};

// A server with one sequence.
struct Setup {
  StateShape shape;
  std::size_t budget = 0;
  Position grid = 0;
};

// A token is wasted if it is read although an earlier path had it.
struct ReplayResult {
  std::int64_t wasted = 0;
  Position worst = 0;  // in one request
  int checkpoints_saved = 0;
};

ReplayResult replay(const Trace& trace, const Setup& setup);

}  // namespace reprise::simulate
