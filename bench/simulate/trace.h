// A trace is a list of requests made of synthetic text. replay() serves it through the real cache,
// with no model.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "base/boundaries.h"
#include "base/state_shape.h"

namespace reprise::simulate {

// A piece of synthetic text. Pieces with the same id have the same tokens, and pieces with
// different ids differ from their first token on.
struct Text {
  std::uint32_t id = 0;
  Position length = 0;
};
using Texts = std::vector<Text>;

// The requests of one workload, as paths in a prefix tree whose nodes are pieces of text.
class Trace {
 public:
  struct Node {
    Text text_run;
    Position to = 0;  // the position at which the text ends
  };
  struct Request {
    std::vector<std::size_t> path;  // the nodes of its prompt and its reply
    Position prompt = 0;            // the prompt's length
    Position known = 0;             // how many leading tokens of the prompt an earlier request had
    Boundaries boundaries;
  };

  // Makes a new piece of text, unlike all earlier ones.
  Text text(Position length) { return {++last_id_, length}; }
  void add(const Texts& prompt, const Texts& reply, const Boundaries& boundaries);

  const std::vector<Node>& nodes() const { return nodes_; }
  const std::vector<Request>& requests() const { return requests_; }
  // The prompt tokens that even a cache of unlimited size has to prefill.
  std::int64_t needed() const;

 private:
  std::vector<Node> nodes_{1};  // the root, and then children after their parents
  std::map<std::pair<std::size_t, std::uint32_t>, std::size_t> children_;
  std::vector<Request> requests_;
  std::uint32_t last_id_ = 0;
};

// The settings of the simulated server, which has one sequence.
struct Setup {
  StateShape shape;
  std::size_t budget = 0;  // bytes of RAM for the cache
  Position grid = 0;       // tokens between routine checkpoints
};

// A token is wasted if it is prefilled although an earlier request had the same prefix.
struct ReplayResult {
  std::int64_t wasted = 0;
  Position worst = 0;  // the most tokens wasted in one request
  int checkpoints_saved = 0;
};

ReplayResult replay(const Trace& trace, const Setup& setup);

}  // namespace reprise::simulate
