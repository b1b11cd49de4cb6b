#include "simulate/trace.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "simulate/paper_server.h"

namespace reprise::simulate {

void Trace::add(const Blocks& prompt, const Blocks& reply, const Boundaries& boundaries) {
  Request request{.boundaries = boundaries};
  std::size_t node = 0;
  const auto follow = [&](const Block& block) {
    const auto [child, is_new] = children_.try_emplace({node, block.id}, nodes_.size());
    if (is_new) nodes_.push_back({block, nodes_[node].to + block.length});
    node = child->second;
    request.path.push_back(node);
    return !is_new;
  };
  for (const Block& block : prompt) {
    if (follow(block)) request.known = nodes_[node].to;
  }
  request.prompt = nodes_[node].to;
  for (const Block& block : reply) follow(block);
  requests_.push_back(std::move(request));
}

std::int64_t Trace::needed() const {
  std::int64_t tokens = 0;
  for (const Request& request : requests_) tokens += request.prompt - request.known;
  return tokens;
}

Outcome replay(const Trace& trace, const Setup& setup) {
  std::map<std::uint32_t, Token> first_tokens;
  Token unused = 0;
  for (const auto& [block, to] : trace.nodes()) {
    if (first_tokens.emplace(block.id, unused).second) unused += block.length;
  }
  PaperServer server(setup.shape, setup.budget);
  server.grid = setup.grid;
  Outcome outcome;
  Tokens all;
  for (const Trace::Request& request : trace.requests()) {
    all.resize(trace.nodes()[request.path.back()].to);
    for (const std::size_t node : request.path) {
      const auto& [block, to] = trace.nodes()[node];
      std::iota(all.begin() + to - block.length, all.begin() + to, first_tokens[block.id]);
    }
    const Position resume = server.serve(
        slice(all, 0, request.prompt), slice(all, request.prompt, length(all)), request.boundaries);
    outcome.wasted += request.known - resume;
    outcome.worst = std::max(outcome.worst, request.known - resume);
  }
  outcome.checkpoints_saved = server.checkpoints_saved;
  return outcome;
}

}  // namespace reprise::simulate
