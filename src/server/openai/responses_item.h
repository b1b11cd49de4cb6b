#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "server/fields/conversations.h"
#include "server/protocol/block_writer.h"

namespace reprise::server {

// A block as an item of a response's `output`, and the events that stream it.
class ResponseItem {
 public:
  ResponseItem(const Block& block, std::size_t index, const DeclaredTools& declared);

  std::vector<Json> opened() const;
  std::vector<Json> extended(const std::string& text) const;
  // Each takes the block's whole text.
  std::vector<Json> closed(const std::string& text, const char* status) const;
  Json to_json(const std::string& text, const char* status) const;

 private:
  struct Form;
  static const Form kReasoning, kMessage, kFunctionCall, kCustomCall, kSearchCall;

  Json item_event(const char* stage, Json item) const;
  Json part_event(const char* stage, const std::string& text) const;
  Json text_event(const char* stage, const char* key, const std::string& text) const;
  Json event(const char* subject, const char* stage) const;
  Json part(const std::string& text) const;

  const Form* form_;
  std::size_t index_;
  std::string id_;
  std::string call_id_;
  DeclaredTool tool_;
};

}  // namespace reprise::server
