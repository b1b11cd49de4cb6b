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
#include "storage/note_cache.h"

namespace reprise::chat {

struct Conversation;

// As a `context`, this means that no prompt is too long.
inline constexpr Position kAnyLength = std::numeric_limits<Position>::max();

// All that the server needs to answer one chat request. The server copies the fields up to
// `conversation` into its request to the scheduler, passes the reply's text through `parser`, and
// then calls `remember`. The PromptBuilder must outlive it.
struct Prompt {
  Tokens tokens;
  ImageFiles images;
  Boundaries boundaries;  // where later prompts are likely to fork from this one
  Tokens spelled;         // the control tokens whose text `parser` must see in the reply
  Constraint constraint;  // for Sampling::constraint
  Key conversation;       // the same in every turn; erasing it removes the stored replies
  Key tools_hash;         // of the listed tools, for telling whether they have changed
  ReplyParser parser;     // for the reply to this prompt
  // Stores the reply's tokens, so that a later prompt which contains this reply gets the same
  // tokens (see Replay). Pass every token that the model generated, including the one that ended
  // the reply. Call it once the reply has finished, however it ended, and before the client is
  // told, since the client's next request may come at once.
  std::function<void(TokenView reply)> remember;
  // Predicts the tokens with which the prompt of the user's next turn will begin, up to that user's
  // text, whether or not the client sends this reply's reasoning back. Returns none if the reply
  // has calls, or if that prompt will simply extend this prompt and its reply. Call it after
  // `remember`, with the same tokens. It costs about as much as building two prompts.
  std::function<Tokens(TokenView reply)> next_turn_prefix;
};

// Turns conversations into prompts, and is the entry point of the chat layer. It normalizes the
// messages, renders the chat template, tokenises the result, and makes the reply's grammar and
// parser.
//
// The `serve` command owns one for the model. Any thread but the engine's may call it: looking up
// earlier replies can wait for the disk or the bucket. A call that throws leaves the builder
// usable.
class PromptBuilder {
 public:
  // Throws an Error if the template does not compile. `replies` is where replies and tools are
  // remembered. It and `vocabulary` must outlive the builder.
  PromptBuilder(const engine::Vocabulary& vocabulary, const PromptOptions& options,
                storage::NoteCache& replies);
  ~PromptBuilder();

  // Throws a kInvalid Error if the template refuses the conversation, or for tools or a schema that
  // cannot be served. A prompt that is far longer than `context` may be refused early with
  // kOverflow.
  Prompt prompt(Conversation conversation, Position context = kAnyLength) const;
  // The prompt as text, without replaying earlier replies. Throws a kInvalid Error if the template
  // refuses the conversation.
  std::string text(Conversation conversation) const;
  // The tools that an earlier, answered request of this conversation last offered, if any are
  // known.
  std::vector<Json> earlier_tools(const Conversation& conversation) const;
  // The constraint for a text completion, which uses only the response schema of `options`. Throws
  // for a bad schema as prompt() does.
  Constraint completion_constraint(const Conversation& options) const;

  // Drops the replies, the tools, the schemas and the tokenised text that are remembered in memory.
  void forget() const;
  // Drops from memory one conversation's replies and tools, and all its scope's tokenised text.
  void forget(Scope scope, Key conversation) const;

  bool sees_images() const;
  // Whether the template renders the reasoning that a client sends back, at least in the last
  // reply.
  bool renders_reasoning() const;
  const engine::Vocabulary& vocabulary() const;
  const ReplyFormat& format() const;
  const std::string& template_source() const;

 private:
  struct Parts;
  std::unique_ptr<const Parts> parts_;
};

}  // namespace reprise::chat
