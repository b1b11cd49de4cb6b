#include "server/explain/explainer.h"

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>

#include "base/utf8.h"
#include "chat/prompt/prompt_builder.h"
#include "server/explain/advice.h"

namespace reprise::server {
namespace {

using Part = PromptLocation::Part;

constexpr std::size_t kExcerptBytes = 160;
// A loss of at most this many tokens is too small to be named as the cause of a miss.
constexpr Position kNegligibleTokens = 64;

// Spells the first few of `tokens`, in whole UTF-8 characters. If the first character begins in the
// preceding tokens, `before`, those bytes are included.
std::string excerpt(const engine::Vocabulary& vocabulary, TokenView before, TokenView tokens) {
  std::string text = vocabulary.spell(before.last(std::min(length(before), 3)));
  text.erase(0, whole_characters(text));
  text += vocabulary.spell(tokens.first(std::min(length(tokens), kExcerptTokens)));
  text.resize(std::min(text.size(), kExcerptBytes));
  text.resize(whole_characters(text));
  return text;
}

// Sets `fork.field` and `fork.message` to where the fork lies in the client's own request. The
// field names are those of OpenAI's Chat Completions, whatever the protocol.
void name_fork_location(const PromptLocation& location, const Outline& chat, Fork& fork) {
  if (!location.is_in_message()) {
    fork.field = location.part == Part::kTools ? "tools" : "template";
    return;
  }
  const MessageOrigin& origin = chat.origins[location.message];
  if (!origin.first) {
    fork.field = "system";
  } else if (location.part == Part::kContent) {
    fork.field = "content";
    fork.message = origin.content.value_or(*origin.first);
  } else if (location.part == Part::kCall) {
    fork.field = "tool_calls";
    fork.message =
        location.call < origin.calls.size() ? origin.calls[location.call] : *origin.first;
  } else {
    fork.field = location.part == Part::kRole ? "role" : "reasoning_content";
    fork.message = origin.reasoning.value_or(*origin.first);
  }
}

Fork describe(const EarlierPath& path, const PromptLocation& location,
              const ExplainedRequest& request, const engine::Vocabulary& vocabulary) {
  const TokenView before = slice(request.prompt, 0, path.shared);
  Fork fork{.token = path.shared,
            .field = "prompt",
            .was = excerpt(vocabulary, before, path.other_branch),
            .now = excerpt(vocabulary, before, TokenView(request.prompt).subspan(path.shared))};
  if (request.chat) name_fork_location(location, *request.chat, fork);
  return fork;
}

// Chooses the cause to report. A failure of the cache takes precedence over `found`, which says
// what changed in the prompt.
Cause cause_of(const MissReason& found, const ExplainedRequest& request,
               const scheduler::Usage& usage) {
  if (!request.reuse) return Cause::kDisabled;
  if (usage.source.met_damage) return Cause::kDamaged;
  if (usage.source.outdated > std::max(usage.source.known, usage.reused + kNegligibleTokens))
    return Cause::kEngineChanged;
  // `lost` counts the tokens that were cached once and are in no tier now. `gap` also counts those
  // that are still stored but were not reused, for example because their checkpoint is gone.
  const Position lost = usage.source.precedent->seen - usage.source.known;
  const Position gap = usage.source.precedent->seen - usage.reused;
  const bool was_evicted =
      found.had_checkpoint ? lost > 1 || gap > kNegligibleTokens : lost > kNegligibleTokens;
  // A slow or silent store is blamed only if it might have had more of this prompt.
  const bool may_be_stored = was_evicted || found.cause == Cause::kNew ||
                             found.cause == Cause::kUnknown ||
                             usage.source.known > usage.reused + kNegligibleTokens;
  if (usage.source.went_without_store && may_be_stored) return Cause::kUnavailable;
  return was_evicted ? Cause::kEvicted : found.cause;
}

}  // namespace

Explainer::Explainer(const RequestContext& call, const scheduler::Request& request,
                     std::optional<Outline> chat)
    : prompt_builder_(call.service.prompt_builder()),
      shape_(call.records.shape),
      is_owner_(call.is_owner),
      request_{.prompt = request.prompt, .reuse = request.reuse, .chat = std::move(chat)} {}

Explanation Explainer::explain(const scheduler::Usage& usage) const {
  const scheduler::Source& source = usage.source;
  const MissReason found =
      request_.reuse ? find_miss_reason(request_, source, prompt_builder_) : MissReason();
  const Position seen = std::max({source.known, source.precedent->seen, source.outdated});
  Explanation out{.reused = usage.reused,
                  .prefilled = usage.prefilled,
                  .prefilled_again = std::clamp(seen - usage.reused, 0, usage.prefilled),
                  .tier = source.tier,
                  .cause = cause_of(found, request_, usage),
                  .continues = found.continues,
                  .tools_kept = request_.chat && request_.chat->has_kept_tools,
                  .seconds_saved = source.seconds_saved};
  if (found.fork)
    out.fork = describe(*found.fork, found.location, request_, prompt_builder_.vocabulary());
  if (out.fork && found.append_position)
    out.fork->cost = std::clamp(*found.append_position - usage.reused, 0, usage.prefilled);
  // Only an owner sees the earlier prompt's text, since repeated requests could otherwise extract a
  // whole stored prompt. Other callers still learn how far their own prompt matches.
  out.hides_earlier_text = !is_owner_;
  out.advice = advise(out.cause, request_, found, *source.precedent, prompt_builder_, shape_);
  const bool may_be_unsaved = out.cause == Cause::kNew || out.cause == Cause::kUnknown ||
                              out.cause == Cause::kEvicted ||
                              out.prefilled_again > kNegligibleTokens;
  if (source.is_writing_limited && may_be_unsaved && out.cause != Cause::kDisabled) {
    out.advice += out.advice.empty() ? "" : " ";
    out.advice +=
        "The day's --cache-write-budget limits what is saved to the disk; raise it if "
        "this prompt was seen before.";
  }
  return out;
}

}  // namespace reprise::server
