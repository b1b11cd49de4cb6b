#include "simulate/baselines.h"

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <limits>
#include <map>
#include <set>
#include <tuple>
#include <utility>
#include <vector>

#include "cache/policy/checkpoint_policy.h"

namespace reprise::simulate {
namespace {

class Lru {
 public:
  Lru(const Trace& trace, const Setup& setup) : trace_(trace), setup_(setup) {}

  std::int64_t run() {
    std::int64_t wasted = 0;
    for (const Trace::Request& request : trace_.requests()) {
      ++now_;
      const Position resume = resume_point(request);
      wasted += request.known - resume;
      swap_in(request, resume);
      run_tokens(request, resume);
    }
    return wasted;
  }

 private:
  // A span that ends at `to`, or a checkpoint there, in one node of the trace.
  struct Piece {
    std::size_t node = 0;
    Position to = 0;
    bool is_checkpoint = false;

    auto operator<=>(const Piece&) const = default;
  };
  // The order of eviction: the time of the last use, and then the tie-break from touch().
  using Rank = std::tuple<int, Position, Piece>;

  Position resume_point(const Trace::Request& request) {
    const Position limit = std::min(request.known, request.prompt - 1);
    Position resume = 0;
    for (const std::size_t node : request.path) {
      for (auto next = used_.lower_bound({node}); next != used_.end() && next->first.node == node;
           ++next) {
        const Piece& piece = next->first;
        if (!setup_.shape.has_checkpoints()) resume = std::min(piece.to, limit);
        if (piece.is_checkpoint && piece.to <= limit) resume = piece.to;
      }
      if (setup_.shape.has_spans() && !used_.contains({node, trace_.nodes()[node].to})) break;
    }
    return resume;
  }

  // The blocks that the request loads still take room in RAM while the previous request's path is
  // saved there.
  void swap_in(const Trace::Request& request, Position resume) {
    const auto parting = std::ranges::mismatch(request.path, resident_).in1;
    const Position shared =
        parting == request.path.begin() ? 0 : trace_.nodes()[*std::prev(parting)].to;
    touch_path(request, resume, {resume});
    trim(std::min(shared, resume));
    resident_ = request.path;
  }

  void run_tokens(const Trace::Request& request, Position resume) {
    const Position end = trace_.nodes()[request.path.back()].to;
    touch_path(request, end, checkpoints(request, resume, end));
    trim(end);
  }

  void touch_path(const Trace::Request& request, Position end, const std::set<Position>& stops) {
    for (const std::size_t node : request.path) {
      const auto& [text_run, to] = trace_.nodes()[node];
      if (to - text_run.length >= end) break;
      for (Position at = to; setup_.shape.has_spans() && at > to - text_run.length;
           at -= kSpanTokens)
        if (at - kSpanTokens < end) touch({node, at});
      if (!setup_.shape.has_checkpoints()) continue;
      for (auto at = stops.upper_bound(to - text_run.length); at != stops.end() && *at <= to; ++at)
        touch({node, *at, true});
    }
  }

  void trim(Position in_engine) {
    const std::size_t room = setup_.budget + (setup_.shape.token_bytes * in_engine);
    for (auto next = order_.begin(); bytes_ > room && next != order_.end();) {
      const auto [used, depth, piece] = *next;
      if (used == now_ && !piece.is_checkpoint) {
        ++next;
        continue;
      }
      next = order_.erase(next);
      used_.erase(piece);
      bytes_ -= size_of(piece);
    }
  }

  // The position that the request resumes from, and those at which it saves checkpoints.
  std::set<Position> checkpoints(const Trace::Request& request, Position resume,
                                 Position end) const {
    if (!setup_.shape.has_checkpoints()) return {};
    cache::CheckpointReasons planned_checkpoints = cache::choose_checkpoints(
        cache::reasons_for_prompt(request.prompt, request.boundaries, request.known, true), resume);
    planned_checkpoints[end] = cache::CheckpointReason::kReplyEnd;
    std::set<Position> stops{resume};
    for (const auto& [position, reason] : planned_checkpoints) {
      while (position - *stops.rbegin() > setup_.grid) stops.insert(*stops.rbegin() + setup_.grid);
      stops.insert(position);
    }
    return stops;
  }

  // Records a use of the piece. Among the pieces of one request, the checkpoints are evicted first,
  // from the path's start on. The spans follow from the path's end back, so that no span is evicted
  // before one that depends on it.
  void touch(const Piece& piece) {
    const Position depth = piece.is_checkpoint ? piece.to + kLowest : -piece.to;
    const auto [entry, is_new] = used_.try_emplace(piece, now_);
    if (is_new) bytes_ += size_of(piece);
    order_.erase({std::exchange(entry->second, now_), depth, piece});
    order_.insert({now_, depth, piece});
  }

  std::size_t size_of(const Piece& piece) const {
    if (piece.is_checkpoint) return setup_.shape.checkpoint_bytes;
    const auto& [text_run, to] = trace_.nodes()[piece.node];
    return setup_.shape.token_bytes * std::min(kSpanTokens, piece.to - (to - text_run.length));
  }

  static constexpr Position kLowest = std::numeric_limits<Position>::min();

  const Trace& trace_;
  Setup setup_;
  std::map<Piece, int> used_;
  std::set<Rank> order_;
  std::vector<std::size_t> resident_;
  std::size_t bytes_ = 0;
  int now_ = 0;
};

}  // namespace

std::int64_t wasted_by_lru(const Trace& trace, const Setup& setup) {
  const std::int64_t with_grid = Lru(trace, setup).run();
  if (!setup.shape.has_checkpoints()) return with_grid;
  const Setup bare{setup.shape, setup.budget, std::numeric_limits<Position>::max()};
  return std::min(with_grid, Lru(trace, bare).run());
}

std::int64_t least_waste(const Trace& trace, const Setup& setup) {
  if (!setup.shape.has_spans()) return 0;
  const auto& requests = trace.requests();
  // For each node, the requests that use it, with the soonest at the back.
  std::vector<std::vector<std::size_t>> uses(trace.nodes().size());
  for (std::size_t i = requests.size(); i-- > 0;) {
    for (const std::size_t node : requests[i].path) uses[node].push_back(i);
  }
  const auto room = static_cast<std::int64_t>(setup.budget / setup.shape.token_bytes);
  std::vector<std::int64_t> due(requests.size());  // tokens kept for each later request
  std::int64_t kept = 0;
  std::int64_t wasted = 0;
  for (std::size_t i = 0; i < requests.size(); ++i) {
    kept -= due[i];
    for (std::size_t last = requests.size() - 1; kept > room; --last) {
      const std::int64_t dropped = std::min(due[last], kept - room);
      due[last] -= dropped;
      kept -= dropped;
      wasted += dropped;
    }
    for (const std::size_t node : requests[i].path) {
      uses[node].pop_back();
      if (uses[node].empty()) continue;
      due[uses[node].back()] += trace.nodes()[node].text_run.length;
      kept += trace.nodes()[node].text_run.length;
    }
  }
  return wasted;
}

}  // namespace reprise::simulate
