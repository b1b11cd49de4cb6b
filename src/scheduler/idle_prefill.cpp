#include "scheduler/idle_prefill.h"

#include <algorithm>
#include <utility>

#include "base/image.h"

namespace reprise::scheduler {
namespace {

using std::chrono::milliseconds;

// A program's next request comes sooner than this, and a person's later. A gap is less urgent, and
// a request that interrupts its filling may have to wait for its state to be loaded again.
constexpr milliseconds kPrefixDelay{500};
constexpr milliseconds kGapDelay{5000};
constexpr milliseconds kLookupPoll{2};
constexpr std::size_t kMostErrands = 8;
constexpr int kMostTries = 4;
constexpr Position kMostGapSteps = 16;             // of the grid, in one errand
constexpr std::size_t kMostRewound = 1024 * kMiB;  // a request may wait while it is loaded again

}  // namespace

IdlePrefill::IdlePrefill(const engine::Engine& engine, const engine::Vocabulary& vocabulary,
                         CacheController& controller, RequestQueue& queue, storage::Disk* disk)
    : engine_(engine),
      vocabulary_(vocabulary),
      controller_(controller),
      queue_(queue),
      disk_(disk) {}

void IdlePrefill::expect(Tokens tokens, Scope scope) {
  if (tokens.empty() || length(tokens) >= engine_.context()) return;
  queue_.end_errand();
  next_.reset();
  const Position own = std::max(1, length(controller_.tree().trie().match(tokens, scope)));
  std::erase_if(todo_, [&](const Errand& old) {
    return old.scope == scope && common_prefix(old.tokens, tokens) >= old.own;
  });
  todo_.push_front({std::move(tokens), scope, own, cache::Mark::kReplyEnd});
  if (todo_.size() > kMostErrands) todo_.pop_back();
}

void IdlePrefill::notice(const RequestState& request) {
  next_.reset();
  scopes_.add({request.caller(), request.scales()});
  may_fill_gap_ = true;
  busy_ = Clock::now();
  std::erase_if(todo_, [&](const Errand& errand) {
    return errand.mark == cache::Mark::kGrid ||
           (errand.scope == request.scope() &&
            common_prefix(errand.tokens, request.prompt()) >= errand.own);
  });
}

void IdlePrefill::forget() {
  queue_.end_errand();
  next_.reset();
  todo_.clear();
}

std::optional<milliseconds> IdlePrefill::step() {
  if (const Running* errand = queue_.errand()) {
    if (errand->fetch || queue_.unread(*errand) > 1) return std::nullopt;
    queue_.end_errand();
    todo_.pop_front();
  }
  if (!queue_.running().empty() || queue_.waiting() > 0) {
    busy_ = Clock::now();
    return std::nullopt;
  }
  if (todo_.empty() && std::exchange(may_fill_gap_, false)) plan_gap();
  if (todo_.empty()) return std::nullopt;

  const bool is_gap = todo_.front().mark == cache::Mark::kGrid;
  const auto wait = busy_ + (is_gap ? kGapDelay : kPrefixDelay) - Clock::now();
  if (wait.count() > 0) return std::chrono::ceil<milliseconds>(wait);
  start();
  return next_ ? kLookupPoll : milliseconds(0);
}

// Filling a gap rewinds the sequence, so a second errand puts it back as it was.
void IdlePrefill::plan_gap() {
  const cache::PrefixCache& tree = controller_.tree();
  for (SequenceId sequence = 0; sequence < engine_.sequences() && todo_.empty(); ++sequence) {
    const std::optional<Position> middle = tree.widest_gap(sequence, controller_.grid());
    if (!middle || !tree.tip(sequence)) continue;
    const cache::Path& path = tree.trie().held_by(sequence);
    Tokens tokens;
    for (const cache::Segment& segment : path) {
      const TokenView own = slice(segment.node->tokens, 0, segment.to - segment.node->start);
      tokens.insert(tokens.end(), own.begin(), own.end());
    }
    const Position below = cache::last_checkpoint(path, *middle).first;
    if (engine_.shape().span_bytes(length(tokens) - below) > kMostRewound) continue;
    const Position end = std::min(
        {*middle, below + (kMostGapSteps * controller_.grid()), next_image(tokens, below)});
    if (end <= below + cache::kNearby) continue;
    const Scope scope = path.back().node->scope;
    todo_.push_back({{tokens.begin(), tokens.begin() + end}, scope});
    todo_.push_back({std::move(tokens), scope});
  }
}

void IdlePrefill::start() {
  Errand& errand = todo_.front();
  if (!next_) {
    const RecentScopes::Parts* parts = scopes_.find(errand.scope);
    if (parts == nullptr) {
      todo_.pop_front();
      return;
    }
    next_ = RequestState::holding(
        {.prompt = errand.tokens, .scope = parts->caller, .scales = parts->scales}, vocabulary_,
        engine_.context());
    if (disk_ != nullptr) next_->lookup = disk_->find_later(errand.tokens, errand.scope);
  }
  if (next_->lookup.valid()) {
    if (next_->lookup.wait_for(milliseconds(0)) != std::future_status::ready) return;
    next_->chain = next_->lookup.get();
  }
  std::unique_ptr<RequestState> job = std::move(next_);
  if (++errand.tries > kMostTries || !queue_.start_errand(std::move(job), errand.mark)) {
    todo_.pop_front();
  }
}

}  // namespace reprise::scheduler
