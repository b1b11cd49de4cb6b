#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "server/fields/conversations.h"
#include "server/protocol/block_writer.h"

namespace reprise::server {

// These convert between reasoning and the `encrypted_content` of a reasoning item. The text is only
// encoded, and not encrypted: the client is shown it anyway, and this way any server can unpack it.
// Unpacking another provider's value gives "".
std::string pack_reasoning(const std::string& text);
std::string unpack_reasoning(const std::string& packed);

// One content block of a reply as an item of the Responses API's `output`, with the events that
// stream it. ResponseWriter owns one for each block, and keeps the block's text.
class ResponseItem {
 public:
  // `index` is the item's position in `output`. With `summarizes`, reasoning also serves as its own
  // summary, and is streamed as summary events.
  ResponseItem(const ContentBlock& block, std::size_t index, const DeclaredTools& declared,
               bool summarizes);

  std::vector<Json> open_events() const;
  // `text` is the newly generated part, and `logprobs` is what probabilities() gives for its
  // tokens.
  std::vector<Json> delta_events(const std::string& text, const Json& logprobs);
  // For these two, `text` is the block's whole text.
  std::vector<Json> close_events(const std::string& text, const char* status) const;
  Json to_json(const std::string& text, const char* status) const;

 private:
  struct Form;
  static const Form kReasoning, kSummary, kMessage, kFunctionCall, kCustomCall, kSearchCall;

  Json item_event(const char* stage, Json item) const;
  Json part_event(const char* stage, const std::string& text) const;
  Json text_event(const char* stage, const char* key, const std::string& text) const;
  Json event(const char* subject, const char* stage) const;
  Json part(const Form& form, const std::string& text) const;
  Json logprobs() const;

  const Form* form_;
  std::size_t index_;
  std::string id_;
  std::string call_id_;
  DeclaredTool tool_;
  std::vector<std::uint8_t> logprobs_;  // a message's logprobs as JSON text, each after a comma
};

}  // namespace reprise::server
