#include "server/openai/response_item.h"

#include <format>
#include <span>
#include <string_view>
#include <utility>

#include "base/base64.h"
#include "chat/data_url.h"
#include "server/fields/message_fields.h"
#include "server/fields/tool_fields.h"
#include "server/protocol/reply_json.h"

namespace reprise::server {
namespace {

constexpr std::string_view kPackedPrefix = "reprise1:";

}  // namespace

// The text is packed as a JSON string, so that unpacking gives either valid UTF-8 or nothing.
std::string pack_reasoning(const std::string& text) {
  const std::string quoted = to_text(text);
  return std::string(kPackedPrefix) + to_base64(std::as_bytes(std::span(quoted)));
}

std::string unpack_reasoning(const std::string& packed) try {
  if (!packed.starts_with(kPackedPrefix)) return "";
  const std::string url = "data:;base64," + packed.substr(kPackedPrefix.size());
  const Json text = parse_json(chat::decode_data_url(url), "encrypted_content");
  return text.is_string() ? text.get<std::string>() : "";
} catch (const Error&) {
  return "";
}

// The names that differ between the kinds of item.
struct ResponseItem::Form {
  const char* type;
  const char* id_prefix;
  const char* subject;  // names its text's events, and is its part's `type`
  const char* key;      // the member that holds its text
  bool has_part;        // whether the text is in `content`, and not in the item itself
};

const ResponseItem::Form ResponseItem::kReasoning{"reasoning", "rs_", "reasoning_text", "text",
                                                  true};
const ResponseItem::Form ResponseItem::kSummary{"reasoning", "rs_", "reasoning_summary_text",
                                                "text", true};
const ResponseItem::Form ResponseItem::kMessage{"message", "msg_", "output_text", "text", true};
const ResponseItem::Form ResponseItem::kFunctionCall{"function_call", "fc_",
                                                     "function_call_arguments", "arguments", false};
const ResponseItem::Form ResponseItem::kCustomCall{"custom_tool_call", "ctc_",
                                                   "custom_tool_call_input", "input", false};
const ResponseItem::Form ResponseItem::kSearchCall{"tool_search_call", "tsc_", nullptr, "arguments",
                                                   false};

ResponseItem::ResponseItem(const ContentBlock& block, std::size_t index,
                           const DeclaredTools& declared, bool summarizes)
    : form_(block.kind == ContentBlock::Kind::kReasoning ? &kReasoning : &kMessage),
      index_(index),
      call_id_(block.call_id) {
  if (form_ == &kReasoning && summarizes) form_ = &kSummary;
  if (block.kind == ContentBlock::Kind::kCall) {
    const auto found = declared.find(block.name);
    tool_ = found == declared.end() ? DeclaredTool{.name = block.name} : found->second;
    form_ = tool_.kind == DeclaredTool::Kind::kCustom ? &kCustomCall : &kFunctionCall;
    if (tool_.kind == DeclaredTool::Kind::kSearch) form_ = &kSearchCall;
  }
  id_ = random_id(form_->id_prefix);
}

std::vector<Json> ResponseItem::open_events() const {
  Json item = to_json("", "in_progress");
  if (!form_->has_part) return {item_event("added", std::move(item))};
  item["content"].clear();
  if (form_ == &kSummary) item["summary"].clear();
  item.erase("encrypted_content");
  return {item_event("added", std::move(item)), part_event("added", "")};
}

std::vector<Json> ResponseItem::delta_events(const std::string& text, const Json& logprobs) {
  // These two stream no deltas, since their value is known only once the arguments are complete.
  if (form_ == &kCustomCall || form_ == &kSearchCall) return {};
  Json delta = text_event("delta", "delta", text);
  if (form_ != &kMessage) return {delta};
  delta["logprobs"] = logprobs;
  // `logprobs` is the text of a JSON array. Keep its elements, without the brackets.
  if (const auto& list = logprobs.get_binary(); list.size() > 2) {
    logprobs_.push_back(',');
    logprobs_.insert(logprobs_.end(), list.begin() + 1, list.end() - 1);
  }
  return {delta};
}

std::vector<Json> ResponseItem::close_events(const std::string& text, const char* status) const {
  if (form_ == &kSearchCall) return {item_event("done", to_json(text, status))};
  const std::string value = form_ == &kCustomCall ? custom_input(text) : text;
  std::vector<Json> events;
  if (form_ == &kCustomCall) events.push_back(text_event("delta", "delta", value));
  events.push_back(text_event("done", form_->key, value));
  if (form_ == &kMessage) events.back()["logprobs"] = logprobs();
  if (form_ == &kFunctionCall) events.back()["name"] = tool_.name;
  if (form_->has_part) events.push_back(part_event("done", text));
  events.push_back(item_event("done", to_json(text, status)));
  return events;
}

Json ResponseItem::to_json(const std::string& text, const char* status) const {
  Json item{{"type", form_->type}, {"id", id_}, {"status", status}};
  if (form_ == &kMessage) item["role"] = "assistant";
  if (form_ == &kReasoning || form_ == &kSummary) {
    item["summary"] = form_ == &kSummary ? Json::array({part(kSummary, text)}) : Json::array();
    item["encrypted_content"] = pack_reasoning(text);
  }
  if (form_->has_part) {
    item["content"] = Json::array({part(form_ == &kMessage ? kMessage : kReasoning, text)});
    return item;
  }
  item["call_id"] = call_id_;
  if (form_ == &kSearchCall) {
    item["execution"] = "client";
    item[form_->key] = parse_arguments(text);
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
  Json out = event(form_ == &kSummary ? "reasoning_summary_part" : "content_part", stage);
  out["part"] = part(*form_, text);
  return out;
}

Json ResponseItem::text_event(const char* stage, const char* key, const std::string& text) const {
  Json out = event(form_->subject, stage);
  out[key] = text;
  return out;
}

Json ResponseItem::event(const char* subject, const char* stage) const {
  Json out{{"type", std::format("response.{}.{}", subject, stage)},
           {"item_id", id_},
           {"output_index", index_}};
  if (form_->has_part) out[form_ == &kSummary ? "summary_index" : "content_index"] = 0;
  return out;
}

Json ResponseItem::part(const Form& form, const std::string& text) const {
  Json out{{"type", &form == &kSummary ? "summary_text" : form.subject}, {"text", text}};
  if (&form != &kMessage) return out;
  out["annotations"] = Json::array();
  out["logprobs"] = logprobs();
  return out;
}

Json ResponseItem::logprobs() const {
  if (logprobs_.empty()) return Json::array();
  std::vector<std::uint8_t> list = logprobs_;
  list.front() = '[';
  list.push_back(']');
  return verbatim(std::move(list));
}

}  // namespace reprise::server
