// A response is stored as a list of items and a text. The items are its `tools`, then each input
// item, then each output item. The text is the response's JSON, with `tools` set to null and
// `output` set to the number of output items.
#include "server/openai/stored_responses.h"

#include <httplib.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <charconv>
#include <format>
#include <set>
#include <utility>

#include "server/http/errors.h"
#include "server/http/request_limits.h"
#include "storage/response_store.h"

namespace reprise::server {
namespace {

using storage::ResponseStore;
using storage::StoredResponse;

std::string unknown_id(const char* kind, const std::string& id) {
  return std::format(
      "no {} has the id {}: it was not stored, was deleted, or has made room for newer ones", kind,
      quoted_for_log(id));
}

// A reference may omit its type, and then has only an id.
bool is_reference(const Field& item) {
  if (item["type"]) return item["type"].json() == "item_reference";
  return item["id"] && !item["role"] && !item["content"];
}

Json user_item(const std::string& text) {
  return {{"role", "user"}, {"content", text}};
}

std::set<std::string> referenced_ids(const Field& input) {
  std::set<std::string> ids;
  if (!input.json().is_array()) return ids;
  require_at_most(input, input.json().size(), kMostMessages, "messages");
  for (const Field& item : input.items()) {
    if (is_reference(item)) ids.insert(item["id"].text());
  }
  return ids;
}

// Appends an item, and advances `history`, the hash of all items so far. An item without an id gets
// one derived from that hash. A history that is sent again then has the same text, so the store
// keeps one copy of it.
void append_item(Json item, Key& history, StoredResponse& stored) {
  history = combine(history, hash(to_text(item)));
  if (!item["id"].is_string()) item["id"] = "item_" + history.hex();
  stored.items.push_back({item["id"].get<std::string>(), to_text(item)});
}

// Logprobs are not stored, because they take a hundred times the space of their text.
void drop_logprobs(Json& item) {
  if (item.at("type") != "message") return;
  for (Json& part : item["content"]) part["logprobs"] = Json::array();
}

struct WholeResponse {
  Json response;
  Json input;
};

WholeResponse load_response(ResponseStore& store, Scope scope, const httplib::Request& request) {
  const std::string& id = request.path_params.at("id");
  const std::optional<StoredResponse> stored = store.get(scope, id);
  if (!stored) throw NotFound(unknown_id("response", id));
  Json response = Json::parse(stored->text);
  const std::size_t first_output = stored->items.size() - response["output"].get<std::size_t>();
  response["tools"] = Json::parse(stored->items.front().text);
  response["output"] = Json::array();
  Json input = Json::array();
  for (std::size_t i = 1; i < stored->items.size(); ++i) {
    (i < first_output ? input : response["output"]).push_back(Json::parse(stored->items[i].text));
  }
  return {std::move(response), std::move(input)};
}

Json get_response(ResponseStore& store, Scope scope, const httplib::Request& request) {
  if (request.get_param_value("stream") == "true")
    throw Error::invalid("stream", "is not supported for a stored response");
  return load_response(store, scope, request).response;
}

Json remove_response(ResponseStore& store, Scope scope, const httplib::Request& request) {
  const std::string& id = request.path_params.at("id");
  if (!store.remove(scope, id)) throw NotFound(unknown_id("response", id));
  return {{"id", id}, {"object", "response"}, {"deleted", true}};
}

// Fills in the members that a request may omit, but that clients expect of a listed item.
Json listed_item(Json item) {
  if (!item["type"].is_string()) item["type"] = "message";
  if (!item["status"].is_string()) item["status"] = "completed";
  if (item["type"] != "message" || !item["content"].is_string()) return item;
  Json part{{"type", "input_text"}, {"text", item["content"]}};
  if (item["role"] == "assistant")
    part.update({{"type", "output_text"}, {"annotations", Json::array()}});
  item["content"] = Json::array({std::move(part)});
  return item;
}

std::ptrdiff_t parse_page_size(const httplib::Request& request) {
  if (!request.has_param("limit")) return 20;
  const std::string text = request.get_param_value("limit");
  const char* end = text.data() + text.size();
  std::ptrdiff_t size = 0;
  if (std::from_chars(text.data(), end, size).ptr != end || size < 1 || size > 100)
    throw Error::invalid("limit", "must be an integer from 1 to 100");
  return size;
}

Json list_input_items(ResponseStore& store, Scope scope, const httplib::Request& request) {
  const std::ptrdiff_t size = parse_page_size(request);
  const std::string order = request.get_param_value("order");
  if (!order.empty() && order != "asc" && order != "desc")
    throw Error::invalid("order", "must be asc or desc");
  Json input = load_response(store, scope, request).input;
  auto& items = input.get_ref<Json::array_t&>();
  if (order != "asc") std::ranges::reverse(items);
  auto next = items.begin();
  if (const std::string after = request.get_param_value("after"); !after.empty()) {
    // Continue after the last item with that id, so that paging ends even if ids repeat.
    const auto is_named = [&](const Json& item) { return item.at("id") == after; };
    next = std::find_if(items.rbegin(), items.rend(), is_named).base();
    if (next == items.begin()) throw Error::invalid("after", "is no input item of this response");
  }
  const auto end = next + std::min(size, items.end() - next);
  Json data = Json::array();
  for (; next != end; ++next) data.push_back(listed_item(std::move(*next)));
  return {{"object", "list"},
          {"first_id", data.empty() ? Json() : data.front()["id"]},
          {"last_id", data.empty() ? Json() : data.back()["id"]},
          {"has_more", end != items.end()},
          {"data", std::move(data)}};
}

}  // namespace

RequestContext with_stored_items(RequestContext call) {
  const Field body = call.body();
  const Field previous = body["previous_response_id"];
  const Field input = body["input"];
  const std::set<std::string> ids = referenced_ids(input);
  if (!previous && ids.empty()) return call;

  ResponseStore& store = call.service.stored_responses();
  Json items = Json::array();
  std::size_t bytes = 0;
  const auto add_stored = [&](const std::string& text) {
    require_at_most(input, bytes += text.size(), kMostBodyBytes, "bytes of stored items");
    call.memory->add_body(text.size());
    items.push_back(Json::parse(text));
  };
  if (previous) {
    const std::optional<StoredResponse> stored = store.get(call.scope, previous.text());
    if (!stored) previous.refuse(unknown_id("response", previous.text()));
    for (std::size_t i = 1; i < stored->items.size(); ++i) add_stored(stored->items[i].text);
  }
  if (input.json().is_string()) {
    items.push_back(user_item(input.text()));
  } else {
    const std::map<std::string, std::string> known = store.items(call.scope, ids);
    for (const Field& item : input.items()) {
      if (!is_reference(item)) {
        items.push_back(item.json());
      } else if (const auto found = known.find(item["id"].text()); found != known.end()) {
        add_stored(found->second);
      } else {
        item["id"].refuse(unknown_id("item", item["id"].text()));
      }
    }
  }
  Json whole = body.json();
  whole["input"] = std::move(items);
  call.memory->add_values(whole);
  call.document = std::make_shared<const Json>(std::move(whole));
  return call;
}

bool store_response(const RequestContext& call, Key conversation, Json response) {
  StoredResponse stored{.items = {{.text = to_text(std::exchange(response["tools"], {}))}}};
  Key history;
  const Field input = call.body()["input"];
  if (input.json().is_string()) {
    append_item(user_item(input.text()), history, stored);
  } else {
    for (const Field& item : input.items()) {
      if (item) append_item(item.json(), history, stored);
    }
  }
  for (Json& item : response["output"]) {
    drop_logprobs(item);
    append_item(std::move(item), history, stored);
  }
  response["output"] = response["output"].size();
  stored.text = to_text(response);
  return call.service.stored_responses().put(
      {.id = response["id"].get<std::string>(),
       .owner = {call.scope, call.tenant()},
       .conversation = conversation,
       .previous = call.body()["previous_response_id"].text_or("")},
      stored);
}

std::vector<StoredResponseRoute> stored_response_routes() {
  std::vector<StoredResponseRoute> routes;
  for (const std::string path : {"/responses/:id", "/v1/responses/:id"}) {
    routes.push_back({.path = path, .run = get_response});
    routes.push_back({.deletes = true, .path = path, .run = remove_response});
    routes.push_back({.path = path + "/input_items", .run = list_input_items});
  }
  return routes;
}

}  // namespace reprise::server
