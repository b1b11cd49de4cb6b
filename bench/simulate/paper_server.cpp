#include "simulate/paper_server.h"

#include <algorithm>
#include <numeric>
#include <stdexcept>
#include <utility>

namespace reprise::simulate {
namespace {

using cache::Mark;

void check(bool condition, const char* problem) {
  if (!condition) throw std::logic_error(problem);
}

PaperServer::States states_of(TokenView tokens, Scope scope) {
  constexpr std::uint64_t kOdd = 0x9e3779b97f4a7c15;
  PaperServer::States states(tokens.size());
  std::uint64_t state = scope.high ^ scope.low;
  std::ranges::transform(tokens, states.begin(),
                         [&](Token token) { return state = (state * kOdd) + token + 1; });
  return states;
}

}  // namespace

PaperServer::PaperServer(const StateShape& state_shape, std::size_t ram_budget, int sequences)
    : shape(state_shape), budget(ram_budget), tree(shape, sequences), states_(sequences) {}

Position PaperServer::serve(TokenView prompt, TokenView reply, const Boundaries& boundaries,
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

  const cache::Marks marks = tree.mark(prompt, boundaries, plan.seen, plan.forks, scope);
  tree.visit(prompt, marks, scope);
  cache::Marks cuts = cache::choose_cuts(marks, plan.resume);
  cuts[length(all)] = Mark::kReplyEnd;
  read(sequence, all, cuts);
  tree.record(all, {scope, tenant}, {.prompt_size = length(prompt), .held = length(all)});
  return plan.resume;
}

void PaperServer::release(SequenceId sequence, Position keep, const Pins& pins) {
  const std::vector<cache::Span> orphans = tree.release(sequence, keep);
  trim(pins);
  for (const cache::Span& span : orphans) save(sequence, span);
  states_[sequence].resize(keep);
}

void PaperServer::copy_ahead(SequenceId sequence) {
  while (const auto span = tree.copy_ahead(sequence, budget - std::min(budget, tree.bytes()))) {
    save(sequence, *span);
  }
}

void PaperServer::trim(const Pins& pins) {
  for (const cache::BlockId id : tree.trim(budget, grid, pins).freed) {
    if (const auto block = ram.extract(id)) ram_bytes_ -= block.mapped().bytes;
  }
}

std::vector<Position> PaperServer::checkpoints_on(TokenView path) const {
  const States states = states_of(path, scope);
  std::vector<Position> positions;
  for (const auto& [id, block] : ram) {
    if (block.is_checkpoint && block.to <= length(path) && block.states[0] == states[block.to - 1])
      positions.push_back(block.to);
  }
  std::ranges::sort(positions);
  return positions;
}

void PaperServer::restore(SequenceId sequence, TokenView prompt, const cache::Plan& plan,
                          const States& wanted) {
  const Position kept = plan.source == sequence ? plan.shared : 0;
  if (plan.forks) tree.announce_fork(prompt, scope);
  release(sequence, kept, plan.top() ? Pins{*plan.top()} : Pins{});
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

void PaperServer::read(SequenceId sequence, TokenView tokens, const cache::Marks& cuts) {
  for (const auto& [position, mark] : cuts) {
    for (Position at = tree.held(sequence); at < position; at = tree.held(sequence)) {
      const Position to = std::min(position, at + grid);
      tree.extend(sequence, slice(tokens, at, to));
      checkpoint(sequence, to == position ? mark : Mark::kGrid);
    }
  }
}

void PaperServer::save(SequenceId sequence, const cache::Span& span) {
  if (!shape.has_spans() || !tree.is_in_ram(span.id)) return;
  const States& states = states_[sequence];
  check(span.to <= std::ssize(states), "a span to save is not in the sequence");
  put(span.id, {.to = span.to,
                .states = {states.begin() + span.from, states.begin() + span.to},
                .bytes = shape.span_bytes(span.to - span.from)});
}

void PaperServer::checkpoint(SequenceId sequence, Mark mark) {
  if (!shape.has_checkpoints()) return;
  if (mark == Mark::kGrid && tree.can_skip_grid(sequence, shape.checkpoint_bytes)) return;
  const auto id = tree.add_checkpoint(sequence, mark, shape.checkpoint_bytes);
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

void PaperServer::put(cache::BlockId id, Block block) {
  ram_bytes_ += block.bytes;
  check(ram.emplace(id, std::move(block)).second, "a block is saved twice");
  check(ram_bytes_ <= budget, "the budget is exceeded");
}

}  // namespace reprise::simulate
