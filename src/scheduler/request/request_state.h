#pragma once

#include <filesystem>
#include <future>
#include <memory>
#include <optional>
#include <span>

#include "base/stopwatch.h"
#include "cache/policy/checkpoint_policy.h"
#include "engine/sampling/sampler.h"
#include "scheduler/request/image_feed.h"
#include "scheduler/request/output_stream.h"
#include "scheduler/request/phase.h"
#include "scheduler/request/request.h"
#include "scheduler/request/stop_checker.h"
#include "scheduler/slots/slots.h"
#include "scheduler/speculation/reply_drafter.h"
#include "storage/chain.h"

namespace reprise::engine {
class Vocabulary;
}

namespace reprise::scheduler {

// What the disk and the bucket have for one request, and the questions to them that are still open.
// StoreLoader keeps it up to date.
struct Lookup {
  std::optional<storage::Chain> on_disk;  // empty until the disk has answered
  std::vector<storage::Located> in_bucket;
  Tier farthest = Tier::kRam;  // the farthest tier that the request's plan may use

  bool has_asked_disk = false;
  bool has_asked_bucket = false;
  std::future<storage::Chain> disk_answer;                   // valid while the question is open
  std::future<std::vector<storage::Located>> bucket_answer;  // valid while the question is open
  Stopwatch since_asked;                                     // since the disk was asked
  // TieredStore::index_damages() when the first question was asked, until that is answered.
  std::optional<int> index_damages_before;
  bool counts_as_use = false;  // the disk has yet to be told that a client used the entries

  int fetch_faults = 0;  // rises with each failed fetch; at a limit the request stops fetching
  std::filesystem::path refused;  // the last entry that libllama would not load

  // Forgets what the stores have, and keeps the request from asking them again.
  void stop_using_stores() { *this = {.has_asked_disk = true, .has_asked_bucket = true}; }
};

// One request from its arrival to its last event: its phase, tokens, sampler and output. It knows
// nothing about sequences, so it can be preempted and continue in another one.
//
// It is built on the caller's thread. After that RequestQueue owns it, and only the engine's thread
// calls it.
class RequestState {
 public:
  // Throws what EngineClient::submit documents.
  RequestState(Request request, const engine::Vocabulary& vocabulary, Position context);
  // Fails the request's output, unless the reply has ended. So no caller waits for ever.
  ~RequestState();

  // Makes a request that generates nothing, for a slot action or an idle prefill. It brings the
  // prompt into a sequence, reports that as Progress, and stays in Phase::kHolding until it is
  // cancelled. It fails at an image that is neither cached nor among its files.
  static std::unique_ptr<RequestState> holding(Request request,
                                               const engine::Vocabulary& vocabulary,
                                               Position context);
  bool only_holds() const { return only_holds_; }

  Phase phase() const { return phase_; }
  // Changes the phase. Only this and wait_for() update the output's Timeline, so that it always
  // agrees with the phase.
  void enter(Phase phase);
  // Says why the request, which must be looking up or queued, still waits.
  void wait_for(WaitReason reason);

  const std::shared_ptr<OutputStream>& output() const { return output_; }

  // The prompt, followed by the reply so far. The last token enters a sequence only in the batch
  // that computes its logits, so a request always has at least one token left to run.
  TokenView tokens() const { return tokens_; }
  TokenView prompt() const { return tokens().first(prompt_length_); }
  // The scope under which its state is cached: the caller's, combined with the adapters' scales.
  Scope scope() const { return scope_with_scales(caller(), scales()); }
  Owner owner() const { return {scope(), request_.tenant}; }
  Scope caller() const { return request_.scope; }
  const Scales& scales() const { return request_.scales; }
  // How many of the other request's tokens could take their state from this request's prompt.
  Position shares(const RequestState& other) const {
    return scope() == other.scope() ? common_prefix(prompt(), other.tokens()) : 0;
  }
  const Boundaries& boundaries() const { return request_.boundaries; }
  // Whether the cache may supply its state. That is so even for a request that forbids reuse once
  // it has been preempted, because the cache then holds the request's own work.
  bool may_reuse() const { return request_.reuse || started_; }
  // Whether start() has ever been called. It stays true when the request is preempted.
  bool has_started() const { return started_; }
  // How many more tokens it may generate.
  Position reply_room() const;
  // How many draft tokens its next step may verify. Nothing is drafted in the step that samples the
  // first token, because the end of the prompt may need a checkpoint.
  Position draft_room() const { return usage_.generated > 0 ? reply_room() - 1 : 0; }
  // Computes the next tokens that the grammar leaves no choice about, at most `most` of them.
  Tokens compute_forced_tokens(Position most) { return sampler_.forced(most); }
  const engine::Vocabulary& vocabulary() const { return vocabulary_; }

  // Leaves Phase::kRestoring: the sequence holds `resume` tokens and is ready to run. It is called
  // again after each preemption. `since` has run since the request left the queue.
  void start(SequenceId sequence, Position resume, const Stopwatch& since);
  // The slot that the caller asked for. Otherwise, once a request with a reply has started, it is
  // the number of its first sequence.
  std::optional<int> slot() const { return request_.slot; }
  // Reports that the request's sequence now holds `position` tokens.
  void advance(Position position);
  // Samples the next token and sends it. `drafted` only counts for the statistics, and does not
  // affect the choice. Returns false if the reply has ended. Throws what the sampler throws.
  bool sample_token(std::span<const float> logits, std::optional<Token> drafted = std::nullopt);
  void count_drafted(Position count) { usage_.drafted += count; }

  // Sends the last event, after sample_token() has returned false. `token_seconds` is the time to
  // prefill one token, for the report of the time saved.
  void finish(double token_seconds);
  // These two describe the request after its sequence has stopped at `held` tokens.
  PastRequest past_request(Position held) const;
  Slot as_slot(Position held, bool with_images) const;

  ImageFeed images;
  Source source;
  double arrival = 0;  // by the scheduler's clock
  ReplyDrafter drafter;
  Lookup lookup;
  std::vector<storage::Located> imported;  // a slot file's entries, to use in place of the cache
  std::optional<std::int64_t> blocked_at;  // the count of admissions when it first lacked cells
  int failures = 0;                        // batches with this request in them that have failed
  bool has_met_non_finite = false;         // it has been restarted once for NaN logits
  bool is_urgent = false;                  // it holds a prefix for an erase, and may preempt others
  bool is_idle = false;                    // it is an idle prefill, so no client waits for it
  bool is_predicted = false;               // it is an idle prefill of a prompt that may never come

 private:
  RequestState(Request request, const engine::Vocabulary& vocabulary, Position context,
               bool only_holds);

  const std::optional<std::string>& stop() const;
  std::optional<FinishReason> ending(Token token, bool breaks_line_limit) const;

  Request request_;
  const engine::Vocabulary& vocabulary_;
  Position context_;
  Position prompt_length_;
  Tokens tokens_;
  engine::Sampler sampler_;
  StopChecker text_;
  StopChecker answer_;  // has the stop strings in place of `text_`, if Request::answer_in is set
  LineLimitChecker lines_;
  std::shared_ptr<OutputStream> output_ = std::make_shared<OutputStream>();
  bool only_holds_;
  Phase phase_ = Phase::kLookingUp;
  bool started_ = false;
  Stopwatch watch_;  // since it first left the queue
  double restore_seconds_ = 0;
  Usage usage_;
  std::optional<FinishReason> ending_;
};

}  // namespace reprise::scheduler
