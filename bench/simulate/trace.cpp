#include "simulate/trace.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "simulate/simulated_server.h"

namespace reprise::simulate {

void Trace::add(const Texts& prompt, const Texts& reply, const Boundaries& boundaries) {
  Request request{.boundaries = boundaries};
  std::size_t node = 0;
  const auto follow = [&](const Text& text_run) {
    const auto [child, is_new] = children_.try_emplace({node, text_run.id}, nodes_.size());
    if (is_new) nodes_.push_back({text_run, nodes_[node].to + text_run.length});
    node = child->second;
    request.path.push_back(node);
    return !is_new;
  };
  for (const Text& text_run : prompt) {
    if (follow(text_run)) request.known = nodes_[node].to;
  }
  request.prompt = nodes_[node].to;
  for (const Text& text_run : reply) follow(text_run);
  requests_.push_back(std::move(request));
}

std::int64_t Trace::needed() const {
  std::int64_t tokens = 0;
  for (const Request& request : requests_) tokens += request.prompt - request.known;
  return tokens;
}

ReplayResult replay(const Trace& trace, const Setup& setup) {
  std::map<std::uint32_t, Token> first_tokens;
  Token unused = 0;
  for (const auto& [text_run, to] : trace.nodes()) {
    if (first_tokens.emplace(text_run.id, unused).second) unused += text_run.length;
  }
  SimulatedServer server(setup.shape, setup.budget);
  server.grid = setup.grid;
  ReplayResult outcome;
  Tokens all;
  for (const Trace::Request& request : trace.requests()) {
    all.resize(trace.nodes()[request.path.back()].to);
    for (const std::size_t node : request.path) {
      const auto& [text_run, to] = trace.nodes()[node];
      std::iota(all.begin() + to - text_run.length, all.begin() + to, first_tokens[text_run.id]);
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
