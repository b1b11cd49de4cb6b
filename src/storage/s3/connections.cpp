#include "storage/s3/connections.h"

#include <curl/curl.h>

#include <algorithm>
#include <cstring>
#include <format>
#include <istream>
#include <list>
#include <utility>

#include "base/error.h"

namespace reprise::storage {
namespace {

constexpr long kMostConnections = 32;  // for one call of run()
constexpr std::size_t kMostIdle = 24;  // multi handles that are kept between calls
constexpr long kBufferBytes = 512 << 10;
constexpr std::size_t kMostTextBytes = 8 * kMiB;  // bounds what a faulty store can send as text
constexpr int kPollMilliseconds = 50;             // how often the timeout is checked

// One Exchange while libcurl runs it. It adds the bytes that it sends and receives to `moved`, by
// which run_transfers() notices progress.
class CurlTransfer {
 public:
  CurlTransfer(CURLM* multi, Exchange& exchange, std::uint64_t& moved)
      : multi_(multi), exchange_(exchange), moved_(moved) {
    if (!easy_) throw Error::failed("cannot start libcurl");
    exchange.status = 0;
    exchange.filled = 0;
    exchange.text.clear();
  }
  CurlTransfer(const CurlTransfer&) = delete;
  CurlTransfer& operator=(const CurlTransfer&) = delete;
  ~CurlTransfer() { curl_multi_remove_handle(multi_, easy_.get()); }

  void sign(const Credentials& credentials, const std::string& signing,
            const std::string& authorities) {
    set(CURLOPT_AWS_SIGV4, signing.c_str());
    set(CURLOPT_USERNAME, credentials.access_key.c_str());
    set(CURLOPT_PASSWORD, credentials.secret_key.c_str());
    // S3 requires this header, and libcurl signs with its value. The payload need not be hashed,
    // because entries have checksums of their own.
    add_header("x-amz-content-sha256: UNSIGNED-PAYLOAD");
    if (!credentials.session_token.empty())
      add_header("x-amz-security-token: " + credentials.session_token);
    set(CURLOPT_HTTPHEADER, headers_.get());
    if (!authorities.empty()) set(CURLOPT_CAINFO, authorities.c_str());
  }

  void start() {
    set(CURLOPT_URL, exchange_.url.c_str());
    set(CURLOPT_CUSTOMREQUEST, exchange_.method);
    // A connection for each request is quicker than HTTP/2's one connection for all.
    set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_QUICK_EXIT, 1L);  // do not wait for a name server when giving up
    set(CURLOPT_PRIVATE, this);
    set(CURLOPT_BUFFERSIZE, kBufferBytes);
    set(CURLOPT_WRITEFUNCTION, &CurlTransfer::receive);
    set(CURLOPT_WRITEDATA, this);
    std::uint64_t end = exchange_.offset;
    for (const ByteRange part : exchange_.into) end += part.size();
    if (!exchange_.into.empty()) {
      set(CURLOPT_RANGE, std::format("{}-{}", exchange_.offset, end - 1).c_str());
    }
    if (exchange_.body != nullptr) attach_body();
    curl_multi_add_handle(multi_, easy_.get());
  }

  void end(CURLcode code) {
    exchange_.failure = code == CURLE_OK ? "" : curl_easy_strerror(code);
    if (code == CURLE_OK) exchange_.status = status();
    curl_header* etag = nullptr;
    if (curl_easy_header(easy_.get(), "ETag", 0, CURLH_HEADER, -1, &etag) == CURLHE_OK) {
      exchange_.etag = etag->value;
    }
  }

 private:
  template <typename Value>
  void set(CURLoption option, Value value) {
    curl_easy_setopt(easy_.get(), option, value);
  }

  void add_header(const std::string& line) {
    headers_.reset(curl_slist_append(headers_.release(), line.c_str()));
  }

  void attach_body() {
    set(CURLOPT_UPLOAD, 1L);
    set(CURLOPT_INFILESIZE_LARGE, static_cast<curl_off_t>(exchange_.body_bytes));
    set(CURLOPT_UPLOAD_BUFFERSIZE, kBufferBytes);
    set(CURLOPT_READFUNCTION, &CurlTransfer::send);
    set(CURLOPT_READDATA, this);
    set(CURLOPT_SEEKFUNCTION, &CurlTransfer::seek);
    set(CURLOPT_SEEKDATA, this);
  }

  long status() const {
    long status = 0;
    curl_easy_getinfo(easy_.get(), CURLINFO_RESPONSE_CODE, &status);
    return status;
  }

  // Stores received bytes in the exchange's `into`, or else in its `text`. Returns false if there
  // are more than were asked for, which aborts the transfer.
  bool keep(const char* data, std::size_t size) {
    moved_ += size;
    if (exchange_.into.empty() || status() / 100 != 2) {
      return exchange_.text.append(data, size).size() <= kMostTextBytes;
    }
    std::size_t skipped = std::exchange(exchange_.filled, exchange_.filled + size);
    for (const ByteRange part : exchange_.into) {
      const ByteRange free = part.subspan(std::min(skipped, part.size()));
      const std::size_t count = std::min(size, free.size());
      if (count > 0) std::memcpy(free.data(), data, count);
      skipped -= part.size() - free.size();
      data += count;
      size -= count;
    }
    return size == 0;
  }

  // The three callbacks for libcurl.
  static std::size_t receive(char* data, std::size_t /*one*/, std::size_t size, void* self) {
    return static_cast<CurlTransfer*>(self)->keep(data, size) ? size : 0;
  }

  static std::size_t send(char* data, std::size_t /*one*/, std::size_t size, void* self) {
    CurlTransfer& transfer = *static_cast<CurlTransfer*>(self);
    const Exchange& exchange = transfer.exchange_;
    // Other transfers may share the stream, so each read seeks first.
    exchange.body->clear();
    exchange.body->seekg(std::streamoff(exchange.offset + transfer.sent_));
    size = std::min<std::uint64_t>(size, exchange.body_bytes - transfer.sent_);
    const auto count = exchange.body->read(data, std::streamsize(size)).gcount();
    transfer.sent_ += count;
    transfer.moved_ += count;
    return count;
  }

  static int seek(void* self, curl_off_t offset, int /*origin*/) {
    static_cast<CurlTransfer*>(self)->sent_ = offset;
    return CURL_SEEKFUNC_OK;
  }

  CURLM* multi_;
  Exchange& exchange_;
  std::uint64_t& moved_;
  std::uint64_t sent_ = 0;
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers_{nullptr, curl_slist_free_all};
  std::unique_ptr<CURL, void (*)(CURL*)> easy_{curl_easy_init(), curl_easy_cleanup};
};

// Runs all of the handle's transfers to their end. Throws an Error at the timeout.
void run_transfers(CURLM* multi, const Timeout& timeout, std::uint64_t& moved) {
  const std::stop_callback wake(timeout.stop, [multi] { curl_multi_wakeup(multi); });
  auto last_progress = Timeout::Clock::now();
  for (int running = 0; curl_multi_perform(multi, &running) == CURLM_OK;) {
    for (int left = 0; const CURLMsg* message = curl_multi_info_read(multi, &left); ++moved) {
      void* transfer = nullptr;
      curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
      static_cast<CurlTransfer*>(transfer)->end(message->data.result);
    }
    if (running == 0) return;
    const auto now = Timeout::Clock::now();
    if (std::exchange(moved, 0) > 0) last_progress = now;
    if (timeout.stop.stop_requested()) throw Error::failed("it is no longer wanted");
    if (now > timeout.deadline || now > last_progress + timeout.silence) {
      throw Error::failed("the store is too slow");
    }
    curl_multi_poll(multi, nullptr, 0, kPollMilliseconds, nullptr);
  }
  throw Error::failed("libcurl has failed");
}

}  // namespace

Connections::Connections(BucketOptions options, const std::string& region)
    : options_(std::move(options)), signing_("aws:amz:" + region + ":s3") {
  curl_global_init(CURL_GLOBAL_DEFAULT);
}

void Connections::run(std::span<Exchange* const> exchanges, const Timeout& timeout) {
  const Credentials credentials = options_.credentials();
  Multi multi = borrow();
  {
    std::uint64_t moved = 0;
    std::list<CurlTransfer> transfers;
    for (Exchange* exchange : exchanges) {
      CurlTransfer& transfer = transfers.emplace_back(multi.get(), *exchange, moved);
      transfer.sign(credentials, signing_, options_.authorities);
      transfer.start();
    }
    run_transfers(multi.get(), timeout, moved);
  }
  const std::scoped_lock lock(mutex_);
  if (idle_.size() < kMostIdle) idle_.push_back(std::move(multi));
}

Connections::Multi Connections::borrow() {
  if (const std::scoped_lock lock(mutex_); !idle_.empty()) {
    Multi multi = std::move(idle_.back());
    idle_.pop_back();
    return multi;
  }
  Multi multi(curl_multi_init(), curl_multi_cleanup);
  if (!multi) throw Error::failed("cannot start libcurl");
  curl_multi_setopt(multi.get(), CURLMOPT_MAX_TOTAL_CONNECTIONS, kMostConnections);
  curl_multi_setopt(multi.get(), CURLMOPT_MAXCONNECTS, kMostConnections / 2);
  return multi;
}

std::string percent_encoded(std::string_view text) {
  const std::unique_ptr<char, void (*)(void*)> encoded(
      curl_easy_escape(nullptr, std::string(text).c_str(), 0), curl_free);
  return encoded.get();
}

}  // namespace reprise::storage
