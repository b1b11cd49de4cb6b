#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "server/fields/conversations.h"
#include "server/protocol/block_writer.h"

namespace reprise::server {

// A reasoning item's `encrypted_content` only encodes its text: the client is shown that anyway,
// and any server can read it back. Unpacking another provider's gives nothing.
std::string pack_reasoning(const std::string& text);
std::string unpack_reasoning(const std::string& packed);

// A block as an item of a response's `output`, and the events that stream it.
class ResponseItem {
 public:
  // With `summarizes`, reasoning is also its own summary, and is streamed as that.
  ResponseItem(const ContentBlock& block, std::size_t index, const DeclaredTools& declared,
               bool summarizes);

  std::vector<Json> open_events() const;
  // `logprobs` is a list from probabilities(), for the tokens of `text`.
  std::vector<Json> delta_events(const std::string& text, const Json& logprobs);
  // Each takes the block's whole text.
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
  std::vector<std::uint8_t> logprobs_;  // a message's entries as text, each after a comma
};

}  // namespace reprise::server
