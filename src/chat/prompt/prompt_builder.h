#pragma once

#include <functional>
#include <limits>
#include <memory>
#include <string>
#include <vector>

#include "base/boundaries.h"
#include "base/image.h"
#include "base/sampling.h"
#include "base/tokens.h"
#include "chat/json.h"
#include "chat/options.h"
#include "chat/parse/reply_parser.h"
#include "engine/model/vocabulary.h"
#include "storage/metadata_store.h"

namespace reprise::chat {

struct Conversation;

inline constexpr Position kAnyLength = std::numeric_limits<Position>::max();

// A protocol copies the first six fields into its request to the scheduler, passes the reply's
// text through `parser`, and calls `remember`.
struct Prompt {
  Tokens tokens;
  ImageFiles images;
  Boundaries boundaries;
  Tokens spelled;         // the control tokens that `parser` must see in the reply's text
  Constraint constraint;  // for Sampling::constraint
  Key conversation;       // that its replies are remembered under
  Key tools_hash;
  ReplyParser parser;  // for the reply to this prompt; the builder must outlive it
  // Takes every token that the model chose, the ending one too, so that the reply gets them again
  // when it comes back. Call it once the reply has finished, however it ended, and before the
  // client hears so. The prompt_builder must outlive it.
  std::function<void(TokenView reply)> remember;
  // The tokens that the prompt of the user's next turn will begin with, up to that user's text,
  // whether or not the client sends this reply's reasoning back. Empty if the reply has calls, or
  // if that prompt will only go on from this one and its reply. Call it after `remember`, with the
  // same tokens. It costs about as much as two prompts.
  std::function<Tokens(TokenView reply)> next_turn_prefix;
};

// Turns conversations into prompts. Any thread may call it.
class PromptBuilder {
 public:
  // Throws an Error if the template does not compile. `vocabulary` and `replies`, where it
  // remembers them, must outlive the prompt_builder.
  PromptBuilder(const engine::Vocabulary& vocabulary, const PromptOptions& options,
                storage::MetadataStore& replies);
  ~PromptBuilder();

  // Both throw kInvalid if the template refuses the conversation, or an image cannot be read.
  // prompt() also does for tools or a schema that it cannot serve. A prompt that is far longer than
  // `context` may be refused with kOverflow.
  Prompt prompt(Conversation conversation, Position context = kAnyLength) const;
  std::string text(Conversation conversation) const;
  // The tools that `conversation` last offered in a request that got its reply, if it has had one.
  std::vector<Json> earlier_tools(const Conversation& conversation) const;
  // For a completion, which has only the response schema of `options`. It throws as prompt() does.
  Constraint completion_constraint(const Conversation& options) const;

  // Drops the replies, the tools, the schemas and the tokens that it remembers in memory.
  void forget() const;
  // The same for one conversation's replies, and its scope's tokens.
  void forget(Scope scope, Key conversation) const;

  bool sees_images() const;
  bool renders_reasoning() const;  // of a reply that comes back, at least while it is the latest
  const engine::Vocabulary& vocabulary() const;
  const ReplyFormat& format() const;
  const std::string& template_source() const;

 private:
  struct Parts;
  std::unique_ptr<const Parts> parts_;
};

}  // namespace reprise::chat
