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
#include "scheduler/request/request.h"
#include "scheduler/request/stop_checker.h"
#include "scheduler/slots/slots.h"
#include "scheduler/speculation/reply_drafter.h"
#include "storage/chain.h"

namespace reprise::engine {
class Vocabulary;
}

namespace reprise::scheduler {

// What the stores were found to have for a request.
struct Lookup {
  std::optional<storage::Chain> on_disk;  // empty if it did not answer
  std::vector<storage::Located> in_bucket;
  Tier farthest = Tier::kRam;  // that its plan may use

  std::future<storage::Chain> again;
  Stopwatch asked;
  std::future<std::vector<storage::Located>> search;  // of the bucket
  bool has_searched = false;
  int faults = 0;
  std::filesystem::path refused;  // the last entry that libllama would not load
};

// One request from arrival to its last event. It knows nothing of sequences, so it can be preempted
// and go on in another one. Built on the caller's thread, then used only on the engine's.
class RequestState {
 public:
  // Throws what EngineClient::submit documents.
  RequestState(Request request, const engine::Vocabulary& vocabulary, Position context);
  // Fails its output, if nothing has ended that.
  ~RequestState();

  // A request that writes nothing. It gets the prompt into a sequence, reports that as Progress,
  // and holds them there until it is cancelled. It fails if it meets an image that is not cached.
  static std::unique_ptr<RequestState> holding(Request request,
                                               const engine::Vocabulary& vocabulary,
                                               Position context);
  bool only_holds() const { return only_holds_; }

  const std::shared_ptr<OutputStream>& output() const { return output_; }
  Timeline& timeline() const { return output_->timeline(); }

  // The prompt, then the reply so far. The last token is never in a sequence before its logits are
  // wanted, so a request always has at least one token to read.
  TokenView tokens() const { return tokens_; }
  TokenView prompt() const { return tokens().first(prompt_length_); }
  Scope scope() const { return scope_with_scales(caller(), scales()); }  // of its state
  Owner owner() const { return {scope(), request_.tenant}; }
  Scope caller() const { return request_.scope; }
  const Scales& scales() const { return request_.scales; }
  // How many of another request's tokens would get their state from this one's prompt.
  Position shares(const RequestState& other) const {
    return scope() == other.scope() ? common_prefix(prompt(), other.tokens()) : 0;
  }
  const Boundaries& boundaries() const { return request_.boundaries; }
  // Whether the cache may supply its state. It always may once the request's own work is in there.
  bool may_reuse() const { return request_.reuse || started_; }
  bool has_started() const { return started_; }
  // How many more tokens it may write.
  Position reply_room() const;

  // How many of them may be drafted. The first never is, since a prompt's end may want a
  // checkpoint.
  Position draft_room() const { return usage_.generated > 0 ? reply_room() - 1 : 0; }
  Tokens forced(Position most) { return sampler_.forced(most); }
  const engine::Vocabulary& vocabulary() const { return vocabulary_; }

  // It is about to read from `resume`, for the first time or again.
  void start(SequenceId sequence, Position resume, const Stopwatch& since);
  // Once started: the one asked for, or else its first sequence if it writes a reply.
  std::optional<int> slot() const { return request_.slot; }
  // Its sequence has read up to `position`.
  void advance(Position position);
  // Chooses the next token, whatever was `drafted` for it. False if that was the last.
  bool sample_token(std::span<const float> logits, std::optional<Token> drafted = std::nullopt);
  void count_drafted(Position count) { usage_.drafted += count; }

  // Sends the last event, after write() has returned false. Prefill takes `token_seconds` a token.
  void finish(double token_seconds);
  // Once its sequence has stopped at `held`.
  PastRequest past_request(Position held) const;
  Slot as_slot(Position held, bool with_images) const;

  ImageFeed images;
  Source source;
  double arrival = 0;  // by the scheduler's clock
  ReplyDrafter drafter;
  Lookup lookup;
  std::vector<storage::Located> imported;  // a slot file to restore it from, in place of the cache
  std::optional<std::int64_t> blocked_at;  // the count of admissions when it first lacked cells
  int failures = 0;                        // decodes that went wrong under it
  bool has_met_non_finite = false;         // logits, and has been started again for that
  bool is_urgent = false;                  // it holds only briefly, and others make way for it
  bool is_idle = false;                    // no client waits for it,
  bool is_predicted = false;               // and none may ever send it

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
  StopChecker answer_;  // has the stop strings instead, if they count only in the answer
  LineLimitChecker lines_;
  std::shared_ptr<OutputStream> output_ = std::make_shared<OutputStream>();
  bool only_holds_;
  bool started_ = false;
  Stopwatch watch_;
  double restore_seconds_ = 0;
  Usage usage_;
  std::optional<FinishReason> ending_;
};

}  // namespace reprise::scheduler
