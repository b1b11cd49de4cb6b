#include "simulate/simulated_server.h"

#include <algorithm>
#include <numeric>
#include <stdexcept>
#include <utility>

namespace reprise::simulate {
namespace {

using cache::CheckpointReason;

void check(bool condition, const char* problem) {
  if (!condition) throw std::logic_error(problem);
}

SimulatedServer::States states_of(TokenView tokens, Scope scope) {
  constexpr std::uint64_t kOdd = 0x9e3779b97f4a7c15;
  SimulatedServer::States states(tokens.size());
  std::uint64_t state = scope.high ^ scope.low;
  std::ranges::transform(tokens, states.begin(),
                         [&](Token token) { return state = (state * kOdd) + token + 1; });
  return states;
}

}  // namespace

SimulatedServer::SimulatedServer(const StateShape& state_shape, std::size_t ram_budget,
                                 int sequences)
    : shape(state_shape), budget(ram_budget), tree(shape, sequences), states_(sequences) {}

Position SimulatedServer::serve(TokenView prompt, TokenView reply, const Boundaries& boundaries,
                                SequenceId preferred) {
  Tokens all(prompt.begin(), prompt.end());
  all.insert(all.end(), reply.begin(), reply.end());
  States wanted = states_of(all, scope);

  std::vector<SequenceId> idle(states_.size());
  std::iota(idle.begin(), idle.end(), 0);
  const cache::Plan plan = tree.plan(prompt, idle, scope);
  const SequenceId sequence = plan.continues ? *plan.source : preferred;
  check(plan.shared == 0 || states_[*plan.source].at(plan.shared - 1) == wanted[plan.shared - 1],
        "the source is on another path");
  if (!plan.continues) restore(sequence, prompt, plan, wanted);
  check(tree.held(sequence) == plan.resume, "the sequence does not end where it resumes");
  states_[sequence] = std::move(wanted);

  const cache::CheckpointReasons reasons =
      cache::reasons_for_prompt(length(prompt), boundaries, plan.seen, plan.forks);
  tree.note_request(prompt, reasons, scope);
  cache::CheckpointReasons planned_checkpoints = cache::choose_checkpoints(reasons, plan.resume);
  planned_checkpoints[length(all)] = CheckpointReason::kReplyEnd;
  run_tokens(sequence, all, planned_checkpoints);
  tree.record(all, {scope, tenant}, {.prompt_size = length(prompt), .held = length(all)});
  return plan.resume;
}

void SimulatedServer::release(SequenceId sequence, Position keep, const Pins& pins) {
  const std::vector<cache::Span> orphans = tree.release(sequence, keep);
  trim(pins);
  for (const cache::Span& span : orphans) save(sequence, span);
  states_[sequence].resize(keep);
}

void SimulatedServer::copy_finished_span(SequenceId sequence) {
  while (const auto span =
             tree.add_finished_span(sequence, budget - std::min(budget, tree.bytes()))) {
    save(sequence, *span);
  }
}

void SimulatedServer::trim(const Pins& pins) {
  for (const cache::BlockId id : tree.trim(budget, grid, pins).freed) {
    if (const auto block = ram.extract(id)) ram_bytes_ -= block.mapped().bytes;
  }
}

std::vector<Position> SimulatedServer::checkpoints_on(TokenView path) const {
  const States states = states_of(path, scope);
  std::vector<Position> positions;
  for (const auto& [id, block] : ram) {
    if (block.is_checkpoint && block.to <= length(path) && block.states[0] == states[block.to - 1])
      positions.push_back(block.to);
  }
  std::ranges::sort(positions);
  return positions;
}

void SimulatedServer::restore(SequenceId sequence, TokenView prompt, const cache::Plan& plan,
                              const States& wanted) {
  const Position kept = plan.source == sequence ? plan.shared : 0;
  if (plan.forks) tree.announce_fork(prompt, scope);
  release(sequence, kept, plan.last_ram_block() ? Pins{*plan.last_ram_block()} : Pins{});
  Position loaded = plan.shared;
  for (std::size_t i = 0; i < plan.spans.size(); ++i) {
    const cache::Span& span = plan.spans[i];
    const Position to = i + 1 < plan.spans.size() ? plan.spans[i + 1].from : plan.resume;
    const Block& block = ram.at(span.id);
    check(span.from <= loaded && block.to == span.to &&
              block.states.at(to - span.from - 1) == wanted[to - 1],
          "a span is from another path");
    loaded = to;
  }
  check(!shape.has_spans() || loaded == plan.resume, "a span is missing");
  if (shape.has_checkpoints() && plan.resume > 0) {
    check(ram.at(plan.checkpoint.value()).states[0] == wanted[plan.resume - 1],
          "a checkpoint is from another path");
  }
  tree.set_owner(sequence, {scope, tenant});
  tree.extend(sequence, slice(prompt, kept, plan.resume));
}

void SimulatedServer::run_tokens(SequenceId sequence, TokenView tokens,
                                 const cache::CheckpointReasons& planned_checkpoints) {
  for (const auto& [position, reason] : planned_checkpoints) {
    for (Position at = tree.held(sequence); at < position; at = tree.held(sequence)) {
      const Position to = std::min(position, at + grid);
      tree.extend(sequence, slice(tokens, at, to));
      checkpoint(sequence, to == position ? reason : CheckpointReason::kGrid);
    }
  }
}

void SimulatedServer::save(SequenceId sequence, const cache::Span& span) {
  if (!shape.has_spans() || !tree.is_in_ram(span.id)) return;
  const States& states = states_[sequence];
  check(span.to <= std::ssize(states), "a span to save is not in the sequence");
  put(span.id, {.to = span.to,
                .states = {states.begin() + span.from, states.begin() + span.to},
                .bytes = shape.span_bytes(span.to - span.from)});
}

void SimulatedServer::checkpoint(SequenceId sequence, CheckpointReason reason) {
  if (!shape.has_checkpoints()) return;
  if (reason == CheckpointReason::kGrid && tree.can_skip_grid(sequence, shape.checkpoint_bytes))
    return;
  const auto id = tree.add_checkpoint(sequence, reason, shape.checkpoint_bytes);
  if (!id) return;
  trim({*id});
  if (tree.bytes() > budget) {
    tree.forget(*id);
    return;
  }
  const Position end = tree.held(sequence);
  put(*id, {true, end, {states_[sequence][end - 1]}, shape.checkpoint_bytes});
  ++checkpoints_saved;
}

void SimulatedServer::put(cache::BlockId id, Block block) {
  ram_bytes_ += block.bytes;
  check(ram.emplace(id, std::move(block)).second, "a block is saved twice");
  check(ram_bytes_ <= budget, "the budget is exceeded");
}

}  // namespace reprise::simulate
