#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "base/key.h"
#include "chat/conversation.h"
#include "chat/parse/reply_parser.h"
#include "chat/prompt/canonical_hash.h"
#include "chat/prompt/reply_note.h"
#include "chat/template/conversation_renderer.h"
#include "chat/template/template_caps.h"
#include "storage/note_cache.h"

namespace reprise::chat {

// Gives an earlier reply, when a client sends it back, the very tokens that the model generated.
//
// The cache holds the generated tokens, but rendering and tokenising the returned message need not
// reproduce them. The model may have generated "hel" "lo" where the tokenizer gives "hello", and
// the client may have reordered a call's arguments. The prompt would then fork inside the reply.
//
// When a reply ends, remember() renders it after its prompt, and stores a ReplyNote with its tokens
// and its range in that text. recall() finds the note again by the earlier messages and the reply's
// canonical_hash(). matching_notes() then keeps a note only if the new prompt's text is the same up
// to the reply's end. So a template that has since dropped the reasoning is obeyed, and checking
// any number of replies takes no further render.
//
// PromptBuilder owns it. Any thread but the engine's may call it, since recall() can wait for the
// disk or the bucket. A missing or damaged note only means that the reply is tokenised as text.
class Replay {
 public:
  // What is needed, beside the reply itself, to compute the key of a reply's note.
  struct History {
    Key key;  // a hash of all that precedes the reply: see recall()
    ArgumentDefaults defaults;
  };

  struct Recalled {
    History history;       // for the reply that is about to be generated
    Key conversation_key;  // the history key of the first reply, which no later turn changes
    std::vector<ReplyNote> notes;  // in the order of the replies, and not yet checked
  };

  // What remember() needs to know of the request whose reply has ended.
  struct PendingReply {
    History history;
    Key conversation_key;
    ConversationRenderer renderer;
    std::string text;    // the rendered prompt, still escaped
    Tokens spelled;      // see Prompt::spelled
    ReplyParser parser;  // has parsed nothing yet, and keeps reasoning apart
  };

  // `caps` and `metadata` must outlive this.
  Replay(const TemplateCaps& caps, storage::NoteCache& notes);

  // Looks up the notes of the replies in a normalized conversation. Where it finds one, it restores
  // the arguments and ids of the reply's calls to what the model generated, so that they render as
  // they did in remember(). `tool_hashes` are those of serialize_tools().
  Recalled recall(Conversation& conversation, std::span<const Key> tool_hashes) const;
  // Stores a note for `reply`, unless the template would not render all of it.
  void remember(const PendingReply& request, TokenView reply) const;
  // Returns `reply` as the message that the client received, or nothing if the client could not
  // send that message back unchanged.
  std::optional<Message> parse_reply(const PendingReply& request, TokenView reply) const;

 private:
  std::optional<ReplyNote> apply_note(Key key, std::span<Message> from_reply) const;
  bool has_same_markers(TokenView reply, std::string_view rendered) const;

  const TemplateCaps& caps_;
  storage::NoteCache& notes_;
  Key root_;
};

// Returns those of `notes` whose replies are in `text` at the recorded place, with the same text
// before them. `text` is the escaped render of the new prompt.
std::vector<ReplyNote> matching_notes(std::vector<ReplyNote> notes, std::string_view text);

}  // namespace reprise::chat
