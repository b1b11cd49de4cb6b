// llama.cpp's own downloader is not used, because it verifies no hash and would link a second copy
// of httplib.
#include "cli/download/hub.h"

#include <fmt/ranges.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <memory>
#include <thread>
#include <utility>

#include "base/bytes.h"
#include "base/error.h"
#include "base/os/file_lock.h"
#include "base/os/files.h"
#include "base/os/system.h"
#include "cli/download/hub_cache.h"
#include "cli/download/progress_bar.h"
#include "cli/http_client.h"
#include "cli/values.h"

namespace reprise::cli {
namespace {

namespace fs = std::filesystem;

bool is_switched_on(const char* name) {
  const std::string value = env_variable(name);
  return value == "1" || value == "true" || value == "True" || value == "TRUE";
}

// The download cache: the first of these variables that is set, with the path that follows it.
fs::path cache_root() {
  constexpr std::pair<const char*, const char*> kPlaces[] = {
      {"LLAMA_CACHE", ""},
      {"HF_HUB_CACHE", ""},
      {"HUGGINGFACE_HUB_CACHE", ""},
      {"HF_HOME", "hub"},
      {"XDG_CACHE_HOME", "huggingface/hub"},
      {kHomeVariable, ".cache/huggingface/hub"}};
  for (const auto& [name, subpath] : kPlaces) {
    const std::string folder = env_variable(name);
    if (!folder.empty()) return to_path(folder) / subpath;
  }
  throw Error::failed("there is no folder for downloads; set HF_HOME");
}

// The token that `hf auth login` saved, or empty.
std::string saved_token() {
  constexpr std::pair<const char*, const char*> kPlaces[] = {
      {"HF_TOKEN_PATH", ""},
      {"HF_HOME", "/token"},
      {"XDG_CACHE_HOME", "/huggingface/token"},
      {kHomeVariable, "/.cache/huggingface/token"}};
  if (is_switched_on("HF_HUB_DISABLE_IMPLICIT_TOKEN")) return "";
  std::string token;
  for (const auto& [name, subpath] : kPlaces) {
    const std::string place = env_variable(name);
    if (place.empty()) continue;
    std::ifstream(to_path(place + subpath)) >> token;
    break;
  }
  return token;
}

HttpRequest hub_request(const std::string& path, const std::string& token) {
  std::string endpoint = first_env_variable({"MODEL_ENDPOINT", "HF_ENDPOINT"});
  if (endpoint.empty()) endpoint = "https://huggingface.co";
  if (!endpoint.ends_with('/')) endpoint += '/';
  if (std::ranges::any_of(token, [](unsigned char c) { return c <= ' ' || c > '~'; })) {
    throw Error::invalid("HF_TOKEN", "holds a space or another character that no token has");
  }
  return {.url = endpoint + path, .bearer = token};
}

Error download_error(const HttpResult& result) {
  if (result.status < 400) return Error::failed(result.failure);
  // The hub does not tell those who lack access whether a repository exists, so these three
  // statuses get the same advice.
  const bool denied = result.status == 401 || result.status == 403 || result.status == 404;
  return Error::failed(fmt::format(
      "the hub answered {}{}", result.status,
      denied
          ? "; check the name, and if it is gated or private, set HF_TOKEN or run `hf auth login`"
          : ""));
}

struct HubPage {
  std::string json;
  std::string next;  // the URL of the next page, or empty on the last
};

HubPage get_page(const HttpRequest& request) {
  constexpr std::size_t kLongestAnswer = std::size_t{64} << 20U;
  std::string json;
  const HttpResult result = http_get(
      request, [&](std::string_view piece) { return json.append(piece).size() < kLongestAnswer; });
  if (!result.failure.empty()) throw download_error(result);
  return {.json = std::move(json), .next = result.next_page};
}

// Lists the GGUF files of the API path `tree`, page by page. A mirror's link to the next page may
// point to the hub itself. Only the query of such a link is used, so the token is never sent to
// another host.
std::vector<HubFile> list_files(const std::string& tree, const std::string& token) {
  constexpr int kMostPages = 1000;
  const std::string endpoint = hub_request("", token).url;
  std::vector<HubFile> files;
  std::string path = tree + "?recursive=true";
  for (int count = 0; count < kMostPages; ++count) {
    const auto [json, next] = get_page(hub_request(path, token));
    std::ranges::move(parse_tree(json), std::back_inserter(files));
    if (next.empty()) return files;
    path = next.starts_with(endpoint) ? next.substr(endpoint.size())
                                      : tree + next.substr(std::min(next.find('?'), next.size()));
  }
  throw Error::failed("the hub's list of files does not end");
}

std::uint64_t size_or_zero(const fs::path& path) {
  return fs::exists(path) ? fs::file_size(path) : 0;
}

bool is_complete(const fs::path& path, const HubFile& file) {
  return fs::exists(path) && fs::file_size(path) == file.bytes;
}

std::string sha256_of(const fs::path& path) {
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> digest(EVP_MD_CTX_new(),
                                                                  EVP_MD_CTX_free);
  EVP_DigestInit(digest.get(), EVP_sha256());
  for_each_chunk(path, kMiB, [&](std::string_view chunk) {
    EVP_DigestUpdate(digest.get(), chunk.data(), chunk.size());
  });
  std::array<unsigned char, SHA256_DIGEST_LENGTH> sum{};
  EVP_DigestFinal(digest.get(), sum.data(), nullptr);
  return fmt::format("{:02x}", fmt::join(sum, ""));
}

// Makes one attempt to append the rest of `file` to `partial`.
HttpResult download_rest(HttpRequest request, const HubFile& file, const fs::path& partial,
                         ProgressBar& bar) {
  std::uint64_t done = request.offset = size_or_zero(partial);
  std::ofstream out(partial, std::ios::binary | std::ios::app);
  HttpResult result = http_get(request, [&](std::string_view piece) {
    done += piece.size();
    if (done > file.bytes) return false;
    bar.show(done);
    return out.write(piece.data(), std::ssize(piece)).good();
  });
  out.close();
  if (!out) throw Error::failed("cannot write " + partial.string() + "; is the disk full?");
  if (done > file.bytes) {
    fs::remove(partial);
    throw Error::failed(file.path + " is longer than the hub's list says");
  }
  return result;
}

// Downloads `file` to `blob`, by way of a partial file that a later run can resume. It retries as
// long as attempts make progress, and throws after several in a row that do not.
void download(const HttpRequest& request, const HubFile& file, const fs::path& blob) {
  constexpr std::chrono::seconds kFirstPause{1};
  constexpr std::chrono::seconds kLastPause{4};
  const fs::path partial = blob.string() + ".incomplete";
  if (size_or_zero(partial) > file.bytes) fs::remove(partial);
  ProgressBar bar(file.path, file.bytes);
  for (std::chrono::seconds pause = kFirstPause; !is_complete(partial, file);) {
    const std::uint64_t before = size_or_zero(partial);
    HttpResult result = download_rest(request, file, partial, bar);
    if (result.range_ignored) {
      fs::remove(partial);
      result = download_rest(request, file, partial, bar);
    }
    if (size_or_zero(partial) > before) {
      pause = kFirstPause;
      continue;
    }
    // 416 means that the server has no bytes beyond those that have arrived, so retrying cannot
    // help.
    if (result.status >= 400 && result.status != 416) throw download_error(result);
    if (result.status == 416 || pause > kLastPause) {
      throw Error::failed(fmt::format("{} stopped at {} of {} bytes; run again to resume. {}",
                                      file.path, size_or_zero(partial), file.bytes,
                                      result.failure));
    }
    spdlog::info("{} has stalled; trying again in {} s", file.path, pause.count());
    std::this_thread::sleep_for(pause);
    pause *= 2;
  }
  // The hub names a large file by its SHA-256. A small one has Git's shorter hash, which is not
  // checked.
  if (file.blob.size() == 2 * SHA256_DIGEST_LENGTH && sha256_of(partial) != file.blob) {
    fs::remove(partial);
    throw Error::failed(file.path + " arrived damaged: its SHA-256 is wrong; run again");
  }
  fs::rename(partial, blob);
}

// Brings the wanted files of the repository's latest commit into the cache, and returns their
// paths.
ModelFiles fetch_latest(const HubModel& model, const HubCache& cache, const std::string& token,
                        HubWanted wanted) {
  const std::string api = "api/models/" + model.repository;
  const std::string commit =
      parse_commit(get_page(hub_request(api + "/revision/main", token)).json);
  const HubChoice choice =
      choose_files(list_files(api + "/tree/" + commit, token), model.quant, wanted);
  for (const HubFile& file : choice.all()) {
    const auto is_there = [&] { return is_complete(cache.snapshot(commit, file), file); };
    if (is_there()) continue;
    const FileLock lock(cache.lock(file));
    if (is_there()) continue;  // another process downloaded it while this one waited
    if (!is_complete(cache.blob(file), file)) {
      const std::string path = model.repository + "/resolve/" + commit + "/" + file.path;
      download(hub_request(escape_path(path), token), file, cache.blob(file));
    }
    cache.link(commit, file);
  }
  cache.set_latest(commit);
  cache.remove_replaced(commit, choice);
  return cache.paths(commit, choice);
}

}  // namespace

std::vector<HubModel> cached_models() try {
  return HubCache::list(cache_root());
} catch (const Error&) {
  return {};
}

ModelFiles fetch_model(const HubModel& model, const HubAccess& access, HubWanted wanted) {
  const HubCache cache(cache_root(), model.repository);
  std::string why = "offline mode is on and it is not in the cache";
  const bool offline = access.offline || is_switched_on("HF_HUB_OFFLINE");
  try {
    if (!offline)
      return fetch_latest(model, cache, access.token.empty() ? saved_token() : access.token,
                          wanted);
  } catch (const std::runtime_error& error) {  // an Error, or the file system's
    why = error.what();
  }
  std::optional<ModelFiles> cached = cache.find(model.quant, wanted);
  if (!cached) throw Error::failed("cannot get " + model.name() + ": " + why);
  if (!offline) spdlog::warn("using the cached copy of {}: {}", model.name(), why);
  return *cached;
}

}  // namespace reprise::cli
