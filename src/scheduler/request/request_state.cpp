#include "scheduler/request/request_state.h"

#include <algorithm>
#include <string>
#include <utility>

#include "base/image.h"
#include "engine/model/vocabulary.h"

namespace reprise::scheduler {
namespace {

Tokens checked_prompt(Tokens prompt, const engine::Vocabulary& vocabulary, Position context,
                      bool takes_images) {
  if (prompt.empty()) throw Error::invalid("prompt", "is empty");
  if (std::cmp_greater_equal(prompt.size(), context)) {
    // Keep this wording: agents recognise it, and compact their history.
    throw Error({.tokens = std::ssize(prompt), .context = context},
                "This model's maximum context length is " + std::to_string(context) +
                    " tokens. However, your request has " + std::to_string(prompt.size()) +
                    " tokens, which leaves no room for a reply.");
  }
  for (const Token token : prompt) {
    if (vocabulary.contains(token) || (takes_images && is_image(token))) continue;
    throw Error::invalid("prompt", "there is no token " + std::to_string(token));
  }
  return prompt;
}

// The Timeline phase under which a request's time is counted in this state.
RequestPhase time_account(Phase phase, WaitReason reason) {
  if (phase == Phase::kRestoring) return RequestPhase::kRestoring;
  if (phase == Phase::kPrefill || phase == Phase::kHolding) return RequestPhase::kPrefill;
  if (phase == Phase::kDecode) return RequestPhase::kDecode;
  if (phase == Phase::kEnded) return RequestPhase::kEnded;
  switch (reason) {
    case WaitReason::kStore:
      return RequestPhase::kStore;
    case WaitReason::kSequence:
      return RequestPhase::kSlot;
    case WaitReason::kCells:
      return RequestPhase::kRoom;
    case WaitReason::kPrefix:
      return RequestPhase::kPrefix;
    case WaitReason::kAdapters:
      return RequestPhase::kAdapters;
    case WaitReason::kNone:
      break;
  }
  return RequestPhase::kBatch;
}

}  // namespace

RequestState::RequestState(Request request, const engine::Vocabulary& vocabulary, Position context)
    : RequestState(std::move(request), vocabulary, context, /*only_holds=*/false) {}

RequestState::RequestState(Request request, const engine::Vocabulary& vocabulary, Position context,
                           bool only_holds)
    : images(std::move(request.images)),
      request_(std::move(request)),
      vocabulary_(vocabulary),
      context_(context),
      prompt_length_(length(request_.prompt)),
      tokens_(checked_prompt(std::move(request_.prompt), vocabulary, context,
                             only_holds || !images.files().empty())),
      sampler_(vocabulary, request_.sampling, tokens_, context),
      text_(request_.answer_in ? std::vector<std::string>() : request_.stops),
      answer_(request_.answer_in ? request_.stops : std::vector<std::string>()),
      lines_(request_.lines),
      only_holds_(only_holds) {
  // Every request has one token left to run. This one's is a dummy that is never run, so the whole
  // prompt enters the sequence.
  if (only_holds) tokens_.push_back(0);
  if (is_image(tokens_.back())) throw Error::invalid("prompt", "must not end with an image");
}

RequestState::~RequestState() {
  if (!ending_) output_->fail(Error(Error::Kind::kUnavailable, "the server dropped the request"));
}

std::unique_ptr<RequestState> RequestState::holding(Request request,
                                                    const engine::Vocabulary& vocabulary,
                                                    Position context) {
  request.max_tokens = 0;
  return std::unique_ptr<RequestState>(
      new RequestState(std::move(request), vocabulary, context, /*only_holds=*/true));
}

void RequestState::enter(Phase phase) {
  phase_ = phase;
  output_->timeline().enter(time_account(phase, WaitReason::kNone));
}

void RequestState::wait_for(WaitReason reason) {
  output_->timeline().hold(time_account(phase_, reason));
}

Position RequestState::reply_room() const {
  return std::min(context_ - length(tokens_),
                  request_.max_tokens.value_or(context_) - usage_.generated);
}

void RequestState::start(SequenceId sequence, Position resume, const Stopwatch& since) {
  if (!only_holds_) request_.slot = request_.slot.value_or(sequence);
  if (!std::exchange(started_, true)) {
    watch_ = since;
    restore_seconds_ = since.seconds();
    usage_.reused = resume;
  }
  const bool has_one_token_left = resume + 1 == length(tokens_);
  if (has_one_token_left && only_holds_) {
    enter(Phase::kHolding);
  } else {
    enter(has_one_token_left && usage_.generated > 0 ? Phase::kDecode : Phase::kPrefill);
  }
  if (usage_.generated > 0) return;
  usage_.reused = std::min(usage_.reused, resume);
  output_->send(Progress{usage_.reused, resume, watch_.seconds(), std::make_shared<Source>(source),
                         request_.slot.value_or(0)});
}

void RequestState::advance(Position position) {
  if (only_holds_ && position + 1 == length(tokens_)) enter(Phase::kHolding);
  if (usage_.generated == 0) output_->send(Progress{usage_.reused, position, watch_.seconds()});
}

bool RequestState::sample_token(std::span<const float> logits, std::optional<Token> drafted) {
  if (reply_room() <= 0) {
    usage_.prompt_seconds = watch_.seconds();
    ending_ = FinishReason::kMaxTokens;
    return false;
  }
  Generated generated{.choice = sampler_.choose(logits, request_.top_logprobs)};
  const Token token = generated.choice.token;
  tokens_.push_back(token);
  generated.was_drafted = token == drafted;
  if (generated.was_drafted) ++usage_.accepted;
  if (++usage_.generated == 1) usage_.prompt_seconds = watch_.seconds();
  if (phase_ == Phase::kPrefill) enter(Phase::kDecode);

  const bool is_silent = vocabulary_.ends_reply(token) || vocabulary_.is_control(token);
  std::optional<std::size_t> last_bytes;
  if (!is_silent || std::ranges::find(request_.spelled, token) != request_.spelled.end()) {
    const std::string_view piece = vocabulary_.piece(token);
    last_bytes = lines_.append(piece, watch_.seconds() - usage_.prompt_seconds);
    generated.text = text_.append(piece.substr(0, last_bytes.value_or(piece.size())));
    if (request_.answer_in) answer_.append(request_.answer_in(generated.text));
  }
  const std::optional<FinishReason> end = ending(token, last_bytes.has_value());
  if (end) generated.text += text_.flush();
  output_->send(std::move(generated));
  ending_ = end;
  return !end;
}

const std::optional<std::string>& RequestState::stop() const {
  return request_.answer_in ? answer_.stop() : text_.stop();
}

std::optional<FinishReason> RequestState::ending(Token token, bool breaks_line_limit) const {
  if (stop()) return FinishReason::kStopString;
  if (vocabulary_.ends_reply(token)) return FinishReason::kEndToken;
  if (breaks_line_limit) return FinishReason::kLineLimit;
  if (usage_.generated == request_.max_tokens) return FinishReason::kMaxTokens;
  if (length(tokens_) >= context_) return FinishReason::kContextFull;
  return std::nullopt;
}

void RequestState::finish(double token_seconds) {
  if (!ending_) return;  // the request has failed, and its output already has the error
  usage_.prefilled = prompt_length_ - usage_.reused;
  usage_.source = source;
  usage_.source.seconds_saved = std::max(0.0, (usage_.reused * token_seconds) - restore_seconds_);
  usage_.reply_seconds = watch_.seconds() - usage_.prompt_seconds;
  enter(Phase::kEnded);
  output_->send(Finished{*ending_, stop().value_or(""), usage_, request_.slot.value_or(0)});
}

PastRequest RequestState::past_request(Position held) const {
  return {.prompt_size = prompt_length_,
          .held = held,
          .is_whole = ending_ && ending_ != FinishReason::kStopString,
          .was_stopped = !ending_,
          .chat = request_.chat,
          .id = request_.id};
}

Slot RequestState::as_slot(Position held, bool with_images) const {
  const ImageFiles& files = images.files();
  return {{tokens_.begin(), tokens_.begin() + held},
          scales(),
          request_.conversation,
          {files.begin(), with_images ? files.upper_bound(held) : files.begin()}};
}

}  // namespace reprise::scheduler
