// llama.cpp's own downloader is not used: it checks no hash, and needs a second httplib.
#include "cli/download/hub.h"

#include <fmt/ranges.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <memory>
#include <utility>

#include "base/bytes.h"
#include "base/error.h"
#include "base/os/file_lock.h"
#include "base/os/files.h"
#include "base/os/system.h"
#include "cli/args/values.h"
#include "cli/download/http_client.h"
#include "cli/download/hub_cache.h"
#include "cli/download/progress_bar.h"

namespace reprise::cli {
namespace {

namespace fs = std::filesystem;

fs::path cache_root() {
  constexpr std::pair<const char*, const char*> kPlaces[] = {
      {"LLAMA_CACHE", ""},
      {"HF_HUB_CACHE", ""},
      {"HUGGINGFACE_HUB_CACHE", ""},
      {"HF_HOME", "hub"},
      {"XDG_CACHE_HOME", "huggingface/hub"},
      {kHomeVariable, ".cache/huggingface/hub"}};
  for (const auto& [name, below] : kPlaces) {
    const std::string folder = variable(name);
    if (!folder.empty()) return to_path(folder) / below;
  }
  throw Error::failed("there is no folder for downloads; set HF_HOME");
}

HttpRequest hub_request(const std::string& path, const std::string& token) {
  std::string endpoint = variable("MODEL_ENDPOINT");
  if (endpoint.empty()) endpoint = variable("HF_ENDPOINT");
  if (endpoint.empty()) endpoint = "https://huggingface.co";
  if (!endpoint.ends_with('/')) endpoint += '/';
  if (std::ranges::any_of(token, [](unsigned char c) { return c <= ' ' || c > '~'; })) {
    throw Error::invalid("HF_TOKEN", "holds a space or another character that no token has");
  }
  return {.url = endpoint + path, .bearer = token};
}

Error refusal(const HttpResult& result) {
  if (result.status < 400) return Error::failed(result.failure);
  // The hub hides whether a repository exists from those who may not read it.
  const bool denied = result.status == 401 || result.status == 403 || result.status == 404;
  return Error::failed(
      fmt::format("the hub answered {}{}", result.status,
                  denied ? "; check the name, and HF_TOKEN if it is gated or private" : ""));
}

std::string ask(const std::string& repository, const std::string& question,
                const std::string& token) {
  constexpr std::size_t kLongestAnswer = std::size_t{64} << 20U;
  std::string json;
  const HttpResult result =
      http_get(hub_request("api/models/" + repository + question, token),
               [&](std::string_view piece) { return json.append(piece).size() < kLongestAnswer; });
  if (!result.failure.empty()) throw refusal(result);
  return json;
}

std::uint64_t size_or_zero(const fs::path& path) {
  return fs::exists(path) ? fs::file_size(path) : 0;
}

bool is_whole(const fs::path& path, const HubFile& file) {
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

// One attempt to add the rest of `file` to `partial`.
HttpResult append(HttpRequest request, const HubFile& file, const fs::path& partial,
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

// Tries again for as long as each attempt gets further than those before it.
void download(const HttpRequest& request, const HubFile& file, const fs::path& blob) {
  const fs::path partial = blob.string() + ".incomplete";
  if (size_or_zero(partial) > file.bytes) fs::remove(partial);
  ProgressBar bar(file.path, file.bytes);
  while (!is_whole(partial, file)) {
    const std::uint64_t before = size_or_zero(partial);
    HttpResult result = append(request, file, partial, bar);
    if (result.range_ignored) {
      fs::remove(partial);
      result = append(request, file, partial, bar);
    }
    if (size_or_zero(partial) > before) continue;
    if (result.status >= 400 && result.status != 416) throw refusal(result);
    throw Error::failed(fmt::format("{} stopped at {} of {} bytes; run again to resume. {}",
                                    file.path, size_or_zero(partial), file.bytes, result.failure));
  }
  // The hub names a large file by its SHA-256.
  if (file.blob.size() == 2 * SHA256_DIGEST_LENGTH && sha256_of(partial) != file.blob) {
    fs::remove(partial);
    throw Error::failed(file.path + " arrived damaged: its SHA-256 is wrong; run again");
  }
  fs::rename(partial, blob);
}

ModelFiles fetch_latest(const HubModel& model, const HubCache& cache, const std::string& token,
                        HubWanted wanted) {
  const std::string commit = parse_commit(ask(model.repository, "/revision/main", token));
  const std::vector<HubFile> tree =
      parse_tree(ask(model.repository, "/tree/" + commit + "?recursive=true", token));
  const HubChoice choice = choose_files(tree, model.quant, wanted);
  for (const HubFile& file : choice.all()) {
    const auto is_there = [&] { return is_whole(cache.snapshot(commit, file), file); };
    if (is_there()) continue;
    const FileLock lock(cache.lock(file));
    if (is_there()) continue;
    if (!is_whole(cache.blob(file), file)) {
      const std::string path = model.repository + "/resolve/" + commit + "/" + file.path;
      download(hub_request(escape_path(path), token), file, cache.blob(file));
    }
    cache.link(commit, file);
  }
  cache.set_latest(commit);
  return cache.paths(commit, choice);
}

bool environment_is_offline() {
  const std::string value = variable("HF_HUB_OFFLINE");
  return value == "1" || value == "true" || value == "True" || value == "TRUE";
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
  const bool offline = access.offline || environment_is_offline();
  try {
    if (!offline) return fetch_latest(model, cache, access.token, wanted);
  } catch (const std::runtime_error& error) {  // an Error, or the file system's
    why = error.what();
  }
  std::optional<ModelFiles> cached = cache.find(model.quant, wanted);
  if (!cached) throw Error::failed("cannot get " + model.name() + ": " + why);
  if (!offline) spdlog::warn("using the cached copy of {}: {}", model.name(), why);
  return *cached;
}

}  // namespace reprise::cli
