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
#include "storage/metadata_store.h"

namespace reprise::chat {

// Gives a reply that comes back the tokens that the model wrote.
//
// When a reply ends, it is rendered after its prompt, and a note says where it lies in that text.
// The note is found again by the reply's meaning, and used only if the new prompt's text is the
// same up to the reply's end. So a template that has since dropped the reasoning has its way, and a
// conversation of any length takes no further render.
class Replay {
 public:
  // With a reply's meaning, it gives the key of that reply's note.
  struct History {
    Key key;  // names the conversation before the reply
    ArgumentDefaults defaults;
  };

  struct Recalled {
    History history;       // for the reply that comes next
    Key conversation_key;  // the key for its first reply, which no later turn changes
    std::vector<ReplyNote> notes;
  };

  // A request, as far as it is needed once its reply has ended.
  struct PendingReply {
    History history;
    Key conversation_key;
    ConversationRenderer renderer;
    std::string text;  // what the template made of it
    Tokens spelled;
    ReplyParser parser;
  };

  // Both must outlive it. Any thread may call it.
  Replay(const TemplateCaps& caps, storage::MetadataStore& metadata);

  // Finds the replies in an adapted conversation, and gives their calls the arguments and the
  // ids as the model wrote them.
  Recalled recall(Conversation& conversation, std::span<const Key> tool_hashes) const;
  // Does nothing for a reply that the template does not keep whole.
  void remember(const PendingReply& request, TokenView reply) const;
  // The message that the client got. Empty if it cannot send that back as it is.
  std::optional<Message> parse_reply(const PendingReply& request, TokenView reply) const;

 private:
  std::optional<ReplyNote> apply_note(Key key, std::span<Message> from_reply) const;
  bool has_same_markers(TokenView reply, std::string_view rendered) const;

  const TemplateCaps& caps_;
  storage::MetadataStore& metadata_;
  Key root_;
};

// Those of `notes` that hold for `text`, the escaped render of their conversation.
std::vector<ReplyNote> matching_notes(std::vector<ReplyNote> notes, std::string_view text);

}  // namespace reprise::chat
