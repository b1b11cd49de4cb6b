#include "server/openai/responses_item.h"

#include <format>
#include <utility>

#include "server/fields/message_fields.h"
#include "server/protocol/reply_json.h"

namespace reprise::server {
namespace {

// A custom tool's text, from the arguments of the function that stands for it.
std::string custom_input(const std::string& arguments) {
  const Json input = read_arguments(arguments).value(kCustomInput, Json(""));
  return input.is_string() ? input.get<std::string>() : to_text(input);
}

}  // namespace

struct ResponseItem::Form {
  const char* type;
  const char* id_prefix;
  const char* subject;  // of its text's events, and the type of its part
  const char* key;      // of its text
  bool has_part;        // the text lies in `content`, and not in the item itself
};

const ResponseItem::Form ResponseItem::kReasoning{"reasoning", "rs_", "reasoning_text", "text",
                                                  true};
const ResponseItem::Form ResponseItem::kMessage{"message", "msg_", "output_text", "text", true};
const ResponseItem::Form ResponseItem::kFunctionCall{"function_call", "fc_",
                                                     "function_call_arguments", "arguments", false};
const ResponseItem::Form ResponseItem::kCustomCall{"custom_tool_call", "ctc_",
                                                   "custom_tool_call_input", "input", false};
const ResponseItem::Form ResponseItem::kSearchCall{"tool_search_call", "tsc_", nullptr, "arguments",
                                                   false};

ResponseItem::ResponseItem(const Block& block, std::size_t index, const DeclaredTools& declared)
    : form_(block.kind == Block::Kind::kReasoning ? &kReasoning : &kMessage),
      index_(index),
      call_id_(block.call_id) {
  if (block.kind == Block::Kind::kCall) {
    const auto found = declared.find(block.name);
    tool_ = found == declared.end() ? DeclaredTool{.name = block.name} : found->second;
    form_ = tool_.kind == DeclaredTool::Kind::kCustom ? &kCustomCall : &kFunctionCall;
    if (tool_.kind == DeclaredTool::Kind::kSearch) form_ = &kSearchCall;
  }
  id_ = random_id(form_->id_prefix);
}

std::vector<Json> ResponseItem::opened() const {
  Json item = to_json("", "in_progress");
  if (!form_->has_part) return {item_event("added", std::move(item))};
  item["content"].clear();
  return {item_event("added", std::move(item)), part_event("added", "")};
}

std::vector<Json> ResponseItem::extended(const std::string& text) const {
  // What these have is known once the arguments are whole.
  if (form_ == &kCustomCall || form_ == &kSearchCall) return {};
  return {text_event("delta", "delta", text)};
}

std::vector<Json> ResponseItem::closed(const std::string& text, const char* status) const {
  if (form_ == &kSearchCall) return {item_event("done", to_json(text, status))};
  const std::string value = form_ == &kCustomCall ? custom_input(text) : text;
  std::vector<Json> events;
  if (form_ == &kCustomCall) events.push_back(text_event("delta", "delta", value));
  events.push_back(text_event("done", form_->key, value));
  if (form_ == &kFunctionCall) events.back()["name"] = tool_.name;
  if (form_->has_part) events.push_back(part_event("done", text));
  events.push_back(item_event("done", to_json(text, status)));
  return events;
}

Json ResponseItem::to_json(const std::string& text, const char* status) const {
  Json item{{"type", form_->type}, {"id", id_}, {"status", status}};
  if (form_ == &kMessage) item["role"] = "assistant";
  if (form_ == &kReasoning) item["summary"] = Json::array();
  if (form_->has_part) {
    item["content"] = Json::array({part(text)});
    return item;
  }
  item["call_id"] = call_id_;
  if (form_ == &kSearchCall) {
    item["execution"] = "client";
    item[form_->key] = read_arguments(text);
    return item;
  }
  item["name"] = tool_.name;
  if (!tool_.space.empty()) item["namespace"] = tool_.space;
  item[form_->key] = form_ == &kCustomCall ? custom_input(text) : text;
  return item;
}

Json ResponseItem::item_event(const char* stage, Json item) const {
  return {{"type", std::format("response.output_item.{}", stage)},
          {"output_index", index_},
          {"item", std::move(item)}};
}

Json ResponseItem::part_event(const char* stage, const std::string& text) const {
  Json out = event("content_part", stage);
  out["part"] = part(text);
  return out;
}

Json ResponseItem::text_event(const char* stage, const char* key, const std::string& text) const {
  Json out = event(form_->subject, stage);
  out[key] = text;
  if (form_ == &kMessage) out["logprobs"] = Json::array();
  return out;
}

Json ResponseItem::event(const char* subject, const char* stage) const {
  Json out{{"type", std::format("response.{}.{}", subject, stage)},
           {"item_id", id_},
           {"output_index", index_}};
  if (form_->has_part) out["content_index"] = 0;
  return out;
}

Json ResponseItem::part(const std::string& text) const {
  Json out{{"type", form_->subject}, {"text", text}};
  if (form_ == &kMessage) out["annotations"] = Json::array();
  return out;
}

}  // namespace reprise::server
