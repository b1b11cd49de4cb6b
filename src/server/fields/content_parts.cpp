#include "server/fields/content_parts.h"

#include <algorithm>
#include <array>
#include <format>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include "base/error.h"
#include "chat/data_url.h"
#include "chat/text.h"

namespace reprise::server {
namespace {

// Returns the string at the JSON pointer `pointer`, or "" if there is none.
std::string text_at(const Field& part, const char* pointer) {
  const Json::json_pointer place(pointer);
  const bool is_there = part.json().contains(place) && part.json().at(place).is_string();
  return is_there ? part.json().at(place).get<std::string>() : "";
}

// Whether `data` is the base64 of a PNG, JPEG, GIF, WebP or BMP, without a `data:` prefix. It
// checks the magic bytes, because a file's path can be valid base64 too.
bool is_bare_image(std::string_view data) {
  const auto opens_with = [&](const char* start) {
    return chat::trim_start(data).starts_with(start);
  };
  return std::ranges::any_of(
      std::array{"iVBORw0KGg", "/9j/", "_9j_", "R0lGOD", "UklGR", "Qk0", "Qk1", "Qk2", "Qk3"},
      opens_with);
}

// Returns the URL of an image or a file, with inline data as a data URL. It is empty if the part
// has neither, as when it gives only a file's id.
std::string parse_url(const Field& part) {
  for (const char* pointer : {"/source/data", "/file/file_data", "/file_data"}) {
    const std::string data = text_at(part, pointer);
    if (!data.empty()) return chat::is_data_url(data) ? data : "data:;base64," + data;
  }
  const std::string url =
      text_at(part, "/image_url/url") + text_at(part, "/image_url") + text_at(part, "/source/url");
  return is_bare_image(url) ? "data:;base64," + url : url;
}

std::string left_out(const std::string& what) {
  return std::format("[{} left out: {}]", what, chat::kOnlyText);
}

// Adds an image, and a notice in the text at its position. A model with vision is shown the image
// in place of that notice.
void add_image(const Field& part, chat::Message& message) {
  const std::string note = left_out(part["type"].text());
  if (message.role != chat::Role::kUser && message.role != chat::Role::kTool) {
    add_text(note, message);
    return;
  }
  auto url = std::make_shared<const std::string>(parse_url(part));
  const Key key = hash(*url);
  message.images.push_back({.url = std::move(url),
                            .key = key,
                            .field = part.name(),
                            .stand_in = (message.content.empty() ? "" : "\n") + note,
                            .at = message.content.size()});
  message.content += message.images.back().stand_in;
}

bool is_text_file(const std::string& bytes) {
  using Handler = Json::error_handler_t;
  const Json text = bytes;
  // The two handlers give the same result exactly if the bytes are valid UTF-8.
  return bytes.find('\0') == std::string::npos &&
         text.dump(-1, ' ', false, Handler::ignore) == text.dump(-1, ' ', false, Handler::replace);
}

// Returns the content of a data URL that holds a text file, and otherwise nothing.
std::optional<std::string> text_in(const std::string& url) {
  constexpr std::string_view kPdf = "JVBER";  // "%PDF" in base64; a PDF can be all ASCII
  if (!chat::is_data_url(url) || url.compare(url.find(',') + 1, kPdf.size(), kPdf) == 0) return {};
  try {
    std::string bytes = chat::decode_data_url(url);
    if (is_text_file(bytes)) return bytes;
    return {};
  } catch (const Error&) {
    return {};
  }
}

// Returns the part's type, followed by any title, file name or URL that it has.
std::string heading_of(const Field& part) {
  std::string heading = part["type"].text();
  for (const char* pointer :
       {"/title", "/filename", "/file/filename", "/source", "/source/url", "/file_url"}) {
    const std::string name = text_at(part, pointer);
    if (!name.empty() && !chat::is_data_url(name)) heading += ' ' + name;
  }
  return heading;
}

// Adds Anthropic's `document`, or OpenAI's `file` or `input_file`. A text file is shown inline, an
// image is added as one, and anything else becomes a notice.
void add_document(const Field& part, chat::Message& message) {
  const std::string source = text_at(part, "/source/type");
  const std::string url = source == "text" ? "" : parse_url(part);
  const std::optional<std::string> text =
      source == "text" ? part["source"]["data"].text() : text_in(url);
  if (!text && url.starts_with("data:image/")) {
    add_image(part, message);
  } else if (!text && source != "content") {
    add_text(left_out(heading_of(part)), message);
  } else {
    add_text('[' + heading_of(part) + ']', message);
    if (part["context"]) add_text(part["context"].text(), message);
    if (text) {
      add_text(*text, message);
    } else {
      add_content(part["source"]["content"], message);
    }
  }
}

// Adds a reasoning part. It is parsed as content, because Mistral nests further parts in it.
void add_thinking(const Field& part, chat::Message& message) {
  const std::string text = parse_content(part.first_of({"thinking", "text", "content", "summary"}));
  if (message.role == chat::Role::kAssistant) {
    message.reasoning += text;
  } else {
    add_text(text, message);
  }
}

// Whether a member means nothing to a model, or changes from one request to the next.
bool is_opaque(const std::string& key, const Json& value) {
  constexpr std::size_t kLongestWord = 512;  // a longer word is taken for an encoded file
  if (value.is_string()) {
    const auto& text = value.get_ref<const std::string&>();
    const bool is_one_word = text.find_first_of(chat::kWhitespace) == std::string::npos;
    if (is_one_word && text.size() > kLongestWord) return true;
  }
  return value.is_null() || key == "cache_control" || key == "signature" ||
         key.starts_with("encrypted_") || key.starts_with("internal_");
}

Json without_opaque(const Json& value) {
  if (value.is_primitive()) return value;
  Json kept = value.is_array() ? Json::array() : Json::object();
  for (const auto& [key, item] : value.items()) {
    if (is_opaque(key, item)) continue;
    if (value.is_array()) {
      kept.push_back(without_opaque(item));
    } else {
      // emplace_back() avoids the linear search of the keys that operator[] would make.
      kept.get_ref<Json::object_t&>().emplace_back(key, without_opaque(item));
    }
  }
  return kept;
}

bool is_one_of(std::string_view type, std::initializer_list<std::string_view> types) {
  return std::ranges::find(types, type) != types.end();
}

}  // namespace

void add_content(const Field& field, chat::Message& message) {
  // The result of a provider's own tool is often one object.
  if (field.json().is_string() || (field.json().is_object() && message.role == chat::Role::kTool)) {
    add_part(field, message);
    return;
  }
  if (field && !field.json().is_array()) field.refuse("must be a string or an array of parts");
  for (const Field& part : field.items()) add_part(part, message);
}

void add_part(const Field& part, chat::Message& message) {
  if (part.json().is_string()) {
    add_text(part.text(), message);
    return;
  }
  const std::string type = part["type"].text_or("");
  if (type.empty() && message.role == chat::Role::kTool && !part["text"]) {
    add_text(to_text(visible_members(part)), message);
  } else if (is_one_of(type, {"", "text", "input_text", "output_text"}) ||
             (type.ends_with("_text") && part["text"])) {
    add_text(part["text"].text(), message);
  } else if (type == "refusal") {
    add_text(part["refusal"].text(), message);
  } else if (is_one_of(type, {"image", "image_url", "input_image", "computer_screenshot"})) {
    add_image(part, message);
  } else if (is_one_of(type, {"document", "file", "input_file"})) {
    add_document(part, message);
  } else if (type == "search_result") {
    add_text('[' + heading_of(part) + ']', message);
    add_content(part["content"], message);
  } else if (type == "thinking" || type == "reasoning") {
    add_thinking(part, message);
  } else if (chat::contains(type, "audio") || chat::contains(type, "video")) {
    add_text(left_out(type), message);
  } else if (type != "redacted_thinking") {
    add_text(describe_part(part), message);
  }
}

// A line break separates two texts, but llama-server puts none beside an image. So a break after an
// image counts as part of the image's notice, and disappears with it.
void add_text(const std::string& text, chat::Message& message) {
  if (!message.images.empty()) {
    chat::Image& last = message.images.back();
    if (last.at + last.stand_in.size() == message.content.size()) last.stand_in += '\n';
  }
  if (!message.content.empty()) message.content += '\n';
  message.content += text;
}

std::string parse_content(const Field& field) {
  chat::Message message{.role = chat::Role::kSystem};
  add_content(field, message);
  return std::move(message.content);
}

Json visible_members(const Field& part) {
  Json members = without_opaque(part.object());
  for (const char* key : {"type", "id", "call_id", "tool_use_id"}) members.erase(key);
  return members;
}

std::string describe_part(const Field& part) {
  const std::string type = part["type"].text();
  const Json members = visible_members(part);
  return members.empty() ? left_out(type) : std::format("[{} {}]", type, to_text(members));
}

}  // namespace reprise::server
