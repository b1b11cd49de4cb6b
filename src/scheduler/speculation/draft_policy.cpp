#include "scheduler/speculation/draft_policy.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <utility>

namespace reprise::scheduler {
namespace {

Position drafted_by(const DraftOffer& reply) {
  return std::min(reply.room, static_cast<Position>(reply.chances.size()));
}

// Plans for a model without recurrent state, where runs of any lengths can share one batch. Draft
// tokens are added in order of their chance of being accepted, and the fastest of those plans wins.
StepPlan plan_attention(std::span<const DraftOffer> replies, const StepRules& rules, double spent) {
  // Draft tokens that are added together: a draft's first `rules.least`, or one later token.
  struct Piece {
    std::size_t reply;
    Position tokens;
    double chance;  // of being accepted, averaged over its tokens
  };
  std::vector<Piece> pieces;
  std::vector<PlannedRun> runs;
  for (std::size_t i = 0; i < replies.size(); ++i) {
    runs.push_back({i});
    double all_right = 1;
    double sum = 0;
    for (Position count = 1; count <= drafted_by(replies[i]); ++count) {
      all_right *= replies[i].chances[count - 1];
      sum += all_right;
      if (count == rules.least) pieces.push_back({i, count, sum / count});
      if (count > rules.least) pieces.push_back({i, 1, all_right});
    }
  }
  std::ranges::stable_sort(pieces, std::greater(), &Piece::chance);

  const auto plain = static_cast<Position>(replies.size());
  const Position widest = std::min<Position>(plain + rules.room, std::ssize(rules.costs) - 1);
  StepPlan best{{runs}, static_cast<double>(plain), spent + rules.costs[plain]};
  double tokens = plain;
  for (Position width = plain; const Piece& piece : pieces) {
    width += piece.tokens;
    if (width > widest) break;
    runs[piece.reply].drafted += piece.tokens;
    tokens += piece.tokens * piece.chance;
    const double cost = spent + std::max(rules.costs[width], rules.costs[plain]);
    if (tokens / cost > best.speed()) best = {{runs}, tokens, cost};
  }
  return best;
}

// Plans for a model with recurrent state, where the runs of a batch must be equally long. Replies
// share one batch, and any that gain by it get a batch of their own. So a long draft is not cut to
// the others' length, and they are not padded to its length.
class RecurrentPlanner {
 public:
  RecurrentPlanner(std::span<const DraftOffer> replies, const StepRules& rules, double spent)
      : replies_(replies), rules_(rules), spent_(spent) {}

  // Maximises the ratio of tokens to cost by Dinkelbach's method: it finds the plan with the most
  // `tokens - speed * cost` at the best speed so far, and repeats until the speed stops rising.
  StepPlan plan() {
    StepPlan best = plan_at(0, /*drafts=*/false);
    const StepPlan shared = plan_at(best.speed(), /*drafts=*/false);
    if (shared.speed() > best.speed()) best = shared;
    while (true) {
      StepPlan next = plan_at(best.speed(), /*drafts=*/true);
      if (next.speed() <= best.speed()) return best;
      best = std::move(next);
    }
  }

 private:
  // One run, with the tokens that it is expected to generate and its expected cost.
  struct Outcome {
    PlannedRun run;
    double tokens = 1;
    double cost = 0;

    double worth(double speed) const { return tokens - (speed * cost); }
  };

  Position widest() const { return static_cast<Position>(rules_.costs.size()) - 1; }
  double cost_of(Position tokens) const { return rules_.costs[std::min(tokens, widest())]; }

  // The cost of running this many rolled-back tokens again. They lengthen the reply's next run,
  // which then needs a batch of its own in place of its share of a common one.
  double cost_of_pending(Position tokens) const {
    const auto plain = static_cast<Position>(replies_.size());
    return std::max(0.0, cost_of(tokens + 1) - (cost_of(plain) / plain));
  }

  // The reply's run of exactly `width` tokens, or nothing if the rules forbid that. The outcome's
  // cost is only that of a possible rollback, and leaves out the batch's.
  std::optional<Outcome> run_of(std::size_t index, Position width) const {
    const DraftOffer& reply = replies_[index];
    const Position added = width - reply.pending;
    // After a rollback the next run may be one token longer, and it must fit in a batch too.
    if (added < 0 || added > reply.room || (added > 0 && width >= widest())) return std::nullopt;
    Position drafted = std::min(added, drafted_by(reply));
    if (drafted < rules_.least) drafted = 0;
    Outcome outcome{{index, drafted, added - drafted}};
    double all_right = 1;
    for (Position accepted = 0; accepted <= drafted; ++accepted) {
      const double next = accepted < drafted ? reply.chances[accepted] : 0;
      if (added - accepted > rules_.snapshots)
        outcome.cost += all_right * (1 - next) * cost_of_pending(reply.pending + accepted);
      all_right *= next;
      outcome.tokens += all_right;
    }
    return outcome;
  }

  // The reply's best run in a batch of its own, with at most `room` draft tokens.
  Outcome alone(std::size_t index, double speed, Position room) const {
    const Position pending = replies_[index].pending;
    Outcome best{{index}, 1, cost_of(pending)};
    for (Position added = 1; added <= std::min(room, drafted_by(replies_[index])); ++added) {
      std::optional<Outcome> run = run_of(index, pending + added);
      if (!run || run->run.padding > 0) continue;
      run->cost += std::max(cost_of(pending + added), cost_of(pending));
      if (run->worth(speed) > best.worth(speed)) best = *run;
    }
    return best;
  }

  // Makes a plan in which `runs` share a batch, and each other reply runs alone as `all` has it.
  // Returns nothing if the plan's drafts and padding exceed the room.
  std::optional<StepPlan> assemble(std::span<const Outcome> runs, Position width,
                                   std::vector<Outcome> all) const {
    const Position tokens = width * static_cast<Position>(runs.size());
    StepPlan plan{.batches = {{}}, .cost = spent_};
    plan.cost += std::max(cost_of(tokens), cost_of(static_cast<Position>(runs.size())));
    std::vector<bool> shares(all.size());
    for (const Outcome& run : runs) {
      all[run.run.reply] = run;
      shares[run.run.reply] = true;
    }
    Position added = 0;
    for (const auto& [run, generated, cost] : all) {
      (shares[run.reply] ? plan.batches.front() : plan.batches.emplace_back()).push_back(run);
      plan.tokens += generated;
      plan.cost += cost;
      added += run.drafted + run.padding;
    }
    if (runs.empty()) plan.batches.erase(plan.batches.begin());
    return added <= rules_.room ? std::optional(std::move(plan)) : std::nullopt;
  }

  // Searches for the plan with the most `tokens - speed * cost`. It tries each width for the shared
  // batch, and fills that with the replies that gain most by sharing.
  StepPlan plan_at(double speed, bool drafts) const {
    std::vector<Outcome> own;
    Position longest = 1;
    Position pending = 0;
    Position room = drafts ? rules_.room : 0;
    for (std::size_t i = 0; i < replies_.size(); ++i) {
      own.push_back(alone(i, speed, room));
      room -= own.back().run.drafted;
      pending += replies_[i].pending;
      longest = std::max(longest, replies_[i].pending + (drafts ? drafted_by(replies_[i]) : 0));
    }
    StepPlan best = assemble({}, 0, own).value();
    const auto worth = [&](const StepPlan& plan) { return plan.tokens - (speed * plan.cost); };
    const auto gain = [&](const Outcome& run) {
      return run.worth(speed) - own[run.run.reply].worth(speed);
    };
    for (Position width = 1; width <= longest && replies_.size() > 1; ++width) {
      std::vector<Outcome> runs;
      for (std::size_t i = 0; i < replies_.size(); ++i) {
        if (const auto run = run_of(i, width)) runs.push_back(*run);
      }
      std::ranges::stable_sort(runs, std::greater(), gain);
      const std::size_t fitting = std::min(widest(), rules_.room + pending) / width;
      for (std::size_t count = std::min(runs.size(), fitting); count > 1; --count) {
        std::optional<StepPlan> plan = assemble(std::span(runs).first(count), width, own);
        if (plan && worth(*plan) > worth(best)) best = std::move(*plan);
        // Stop once the run that gains least still gains more than it can add to the batch's cost.
        // Leaving out more runs cannot help then.
        if (plan && gain(runs[count - 1]) >= speed * cost_of(width)) break;
      }
    }
    return best;
  }

  std::span<const DraftOffer> replies_;
  const StepRules& rules_;
  double spent_;
};

}  // namespace

StepPlan plan_step(std::span<const DraftOffer> replies, const StepRules& rules, double spent) {
  return rules.is_recurrent ? RecurrentPlanner(replies, rules, spent).plan()
                            : plan_attention(replies, rules, spent);
}

Position plan_model_draft(std::span<const DraftOffer> replies,
                          std::span<const std::vector<double>> model_chances,
                          const StepRules& rules, std::span<const double> costs) {
  std::vector<DraftOffer> helped(replies.begin(), replies.end());
  Position best = 0;
  double best_speed = plan_step(replies, rules).speed();
  for (std::size_t count = 1; count < costs.size(); ++count) {
    for (std::size_t i = 0; i < helped.size(); ++i) {
      if (model_chances[i].size() < count) continue;
      std::vector<double>& chances = helped[i].chances;
      chances.resize(std::max(chances.size(), count));
      chances[count - 1] = std::max(chances[count - 1], model_chances[i][count - 1]);
    }
    const double speed = plan_step(helped, rules, costs[count]).speed();
    if (speed > best_speed) std::tie(best, best_speed) = std::pair(count, speed);
  }
  return best;
}

}  // namespace reprise::scheduler
