#include "storage/s3/s3.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <condition_variable>
#include <format>
#include <sstream>

#include "base/error.h"
#include "storage/entry.h"

namespace reprise::storage {
namespace {

constexpr long kNotFound = 404;
constexpr long kBadRange = 416;

// Returns the text of the next element with this tag, and moves `xml` past that text.
std::optional<std::string_view> next_element(std::string_view& xml, const std::string& tag) {
  const std::size_t open = xml.find('<' + tag + '>');
  const std::size_t close = xml.find("</" + tag + '>', open);
  if (close == std::string_view::npos) return std::nullopt;
  const std::string_view text = xml.substr(0, close).substr(open + tag.size() + 2);
  xml.remove_prefix(close);
  return text;
}

std::string_view element(std::string_view xml, const std::string& tag) {
  return next_element(xml, tag).value_or("");
}

// CompleteMultipartUpload answers 200 before it is done, and may still fail.
bool has_late_error(const Exchange& exchange) {
  return exchange.status == 200 && std::string_view(exchange.method) == "POST" &&
         exchange.text.find("MultipartUploadResult>") == std::string::npos;
}

// Whether the store asks the client to slow down and try again.
bool is_busy(const Exchange* exchange) {
  return exchange->status == 429 || exchange->status == 503 ||
         (exchange->status == 400 && element(exchange->text, "Code") == "RequestTimeout");
}

int most_tries(const Exchange* exchange) {
  if (is_busy(exchange)) return 4;
  return exchange->status == 0 || exchange->status >= 500 || has_late_error(*exchange) ? 2 : 1;
}

// Sleeps, and returns true. Returns false at once if the deadline would pass, or on a stop.
bool pause_for(std::chrono::milliseconds pause, const Timeout& timeout) {
  if (Timeout::Clock::now() + pause > timeout.deadline) return false;
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, timeout.stop, pause, [] { return false; });
  return !timeout.stop.stop_requested();
}

// Throws unless the request succeeded. The store's error code goes into the log, so it is cut to a
// few letters and digits.
void require_success(const Exchange& exchange) {
  if (exchange.status / 100 == 2 && !has_late_error(exchange)) return;
  if (exchange.status == 0) throw Error::failed(exchange.failure);
  std::string code(element(exchange.text, "Code").substr(0, 64));
  std::erase_if(code, [](unsigned char c) { return std::isalnum(c) == 0; });
  throw Error::failed(
      std::format("the store answers a {} with {} {}", exchange.method, exchange.status, code));
}

}  // namespace

S3::Page parse_page(std::string_view xml) {
  if (xml.find("</ListBucketResult>") == std::string_view::npos) {
    throw Error::failed("the store's answer is not a listing");
  }
  S3::Page page{.is_cut = element(xml, "IsTruncated") == "true"};
  while (const auto contents = next_element(xml, "Contents")) {
    const std::string_view key = element(*contents, "Key");
    const std::string_view size = element(*contents, "Size");
    S3::Object& object = page.objects.emplace_back(std::string(key.substr(key.rfind('/') + 1)));
    std::from_chars(size.data(), size.data() + size.size(), object.bytes);
  }
  return page;
}

S3::S3(const BucketOptions& options)
    : address_(address_of(options)),
      part_bytes_(options.part_bytes),
      connections_(options, address_.region) {}

std::vector<S3::Page> S3::list(std::span<const Query> queries, const Timeout& timeout) {
  std::vector<Exchange> exchanges;
  for (const auto& [prefix, after] : queries) {
    // The parameters are sorted and encoded as SigV4 requires, because an older libcurl signs a
    // query as it stands.
    std::string url = std::format("{}/?list-type=2&max-keys={}&prefix={}", address_.base,
                                  kPageObjects, percent_encoded(address_.prefix + prefix));
    if (!after.empty()) url += "&start-after=" + percent_encoded(address_.prefix + after);
    exchanges.push_back({.url = std::move(url)});
  }
  run(exchanges, timeout);
  std::vector<Page> pages;
  for (const Exchange& exchange : exchanges) {
    require_success(exchange);
    pages.push_back(parse_page(exchange.text));
  }
  return pages;
}

std::vector<std::optional<std::string>> S3::read(std::span<const Range> ranges,
                                                 const Timeout& timeout) {
  std::vector<Exchange> exchanges;
  for (const Range& range : ranges) {
    exchanges.push_back({.url = url_of(range.key), .offset = range.offset, .into = range.into});
  }
  run(exchanges, timeout);
  std::vector<std::optional<std::string>> faults;
  for (const Exchange& exchange : exchanges) {
    if (exchange.status != kNotFound && exchange.status != kBadRange) require_success(exchange);
    std::size_t wanted = 0;
    for (const ByteRange part : exchange.into) wanted += part.size();
    std::optional<std::string>& fault = faults.emplace_back();
    if (exchange.filled < wanted) fault = exchange.status == kNotFound ? kMissing : kCutShort;
  }
  return faults;
}

std::vector<std::string> S3::get(std::span<const std::string> keys, const Timeout& timeout) {
  std::vector<Exchange> exchanges;
  for (const std::string& key : keys) exchanges.push_back({.url = url_of(key)});
  run(exchanges, timeout);
  std::vector<std::string> values;
  for (Exchange& exchange : exchanges) {
    if (exchange.status != kNotFound) require_success(exchange);
    values.push_back(exchange.status == kNotFound ? "" : std::move(exchange.text));
  }
  return values;
}

void S3::put(std::span<const Upload> uploads, const Timeout& timeout) {
  std::vector<Exchange> exchanges;
  for (const auto& [key, body, bytes] : uploads) {
    if (bytes > part_bytes_) continue;
    exchanges.push_back(
        {.method = "PUT", .url = url_of(key), .body = body.get(), .body_bytes = bytes});
  }
  run(exchanges, timeout);
  std::ranges::for_each(exchanges, require_success);
  for (const Upload& upload : uploads) {
    if (upload.bytes > part_bytes_) put_in_parts(upload, timeout);
  }
}

// A multipart upload: start it, send all parts in parallel, and then list them to complete it.
void S3::put_in_parts(const Upload& upload, const Timeout& timeout) {
  const std::string url = url_of(upload.key);
  const std::string id =
      "uploadId=" + percent_encoded(element(post(url + "?uploads=", "", timeout), "UploadId"));
  try {
    std::vector<Exchange> parts;
    for (std::uint64_t at = 0; at < upload.bytes; at += part_bytes_) {
      parts.push_back({.method = "PUT",
                       .url = std::format("{}?partNumber={}&{}", url, parts.size() + 1, id),
                       .offset = at,
                       .body = upload.body.get(),
                       .body_bytes = std::min(part_bytes_, upload.bytes - at)});
    }
    run(parts, timeout);
    std::string list = "<CompleteMultipartUpload>";
    for (int number = 0; const Exchange& part : parts) {
      require_success(part);
      list += std::format("<Part><PartNumber>{}</PartNumber><ETag>{}</ETag></Part>", ++number,
                          part.etag);
    }
    post(url + '?' + id, list + "</CompleteMultipartUpload>", timeout);
  } catch (const Error&) {
    // The store keeps the parts until the upload is aborted. The abort gets a timeout of its own,
    // because the caller's may be what has run out.
    try {
      remove(upload.key + '?' + id, {.deadline = Timeout::Clock::now() + std::chrono::seconds(2)});
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the first error says more
    }
    throw;
  }
}

std::string S3::post(std::string url, const std::string& text, const Timeout& timeout) {
  std::istringstream body(text);
  Exchange one{.method = "POST", .url = std::move(url), .body = &body, .body_bytes = text.size()};
  run({&one, 1}, timeout);
  require_success(one);
  return std::move(one.text);
}

void S3::remove(const std::string& key, const Timeout& timeout) {
  std::vector<Exchange> exchanges{{.method = "DELETE", .url = url_of(key)}};
  run(exchanges, timeout);
  if (exchanges[0].status != kNotFound) require_success(exchanges[0]);
}

std::string S3::url_of(const std::string& key) const {
  std::string url = address_.base + '/';
  for (const char c : address_.prefix) url += c == '/' ? "/" : percent_encoded({&c, 1});
  return url + key;
}

// Runs the exchanges, and retries those that may succeed another time. A large restore makes
// hundreds of requests, and even a healthy store fails one now and then.
void S3::run(std::span<Exchange> exchanges, const Timeout& timeout) {
  std::vector<Exchange*> unfinished;
  unfinished.reserve(exchanges.size());
  for (Exchange& exchange : exchanges) unfinished.push_back(&exchange);
  for (int tries = 1; !unfinished.empty(); ++tries) {
    connections_.run(unfinished, timeout);
    std::erase_if(unfinished, [&](const Exchange* one) { return tries >= most_tries(one); });
    const std::chrono::milliseconds pause(50 << tries);
    if (std::ranges::any_of(unfinished, is_busy) && !pause_for(pause, timeout)) return;
  }
}

}  // namespace reprise::storage
