#include "engine/model/model_file.h"

#include <gguf.h>

#include <algorithm>
#include <cstdint>
#include <format>
#include <fstream>
#include <memory>
#include <regex>

#include "engine/model/library.h"

namespace reprise::engine {
namespace {

using GgufHeader = std::unique_ptr<gguf_context, void (*)(gguf_context*)>;

GgufHeader read_header(const std::filesystem::path& path) {
  route_library_log();
  return {gguf_init_from_file(path.string().c_str(), {.no_alloc = true, .ctx = nullptr}),
          gguf_free};
}

// 0 if the header has no such number.
std::uint32_t count_in(const gguf_context* header, const std::string& key) {
  const std::int64_t id = gguf_find_key(header, key.c_str());
  const bool is_count = id >= 0 && gguf_get_kv_type(header, id) == GGUF_TYPE_UINT32;
  return is_count ? gguf_get_val_u32(header, id) : 0;
}

}  // namespace

std::vector<float> read_tensor(const std::filesystem::path& file, const char* name) {
  const GgufHeader header = read_header(file);
  const std::int64_t id = header ? gguf_find_tensor(header.get(), name) : -1;
  if (id < 0) return {};
  const ggml_type type = gguf_get_tensor_type(header.get(), id);
  const std::size_t size = gguf_get_tensor_size(header.get(), id);
  std::vector<float> stored((size / sizeof(float)) + 1);
  std::ifstream in(file, std::ios::binary);
  in.seekg(static_cast<std::streamoff>(gguf_get_data_offset(header.get()) +
                                       gguf_get_tensor_offset(header.get(), id)));
  if (!in.read(reinterpret_cast<char*>(stored.data()), static_cast<std::streamsize>(size)))
    return {};
  std::vector<float> numbers(size / ggml_type_size(type) * ggml_blck_size(type));
  if (const auto to_float = ggml_get_type_traits(type)->to_float) {
    to_float(stored.data(), numbers.data(), std::ssize(numbers));
    return numbers;
  }
  stored.resize(type == GGML_TYPE_F32 ? numbers.size() : 0);
  return stored;
}

std::vector<std::filesystem::path> shards_of(const std::filesystem::path& first) {
  std::vector files{first};
  const std::string name = first.filename().string();
  if (std::smatch shard;
      std::regex_match(name, shard, std::regex(R"((.*)-00001-of-(\d{5})\.gguf)"))) {
    for (int number = 2; number <= std::stoi(shard[2]); ++number) {
      files.push_back(first.parent_path() /
                      std::format("{}-{:05}-of-{}.gguf", shard.str(1), number, shard.str(2)));
    }
  }
  return files;
}

ModelFile::ModelFile(const std::filesystem::path& first) {
  for (const std::filesystem::path& path : shards_of(first)) {
    if (!is_regular_file(path)) return;
    const GgufHeader file = read_header(path);
    if (!file) return;
    const std::int64_t key = gguf_find_key(file.get(), "general.architecture");
    if (key >= 0 && gguf_get_kv_type(file.get(), key) == GGUF_TYPE_STRING) {
      architecture = gguf_get_val_str(file.get(), key);
    }
    const std::int64_t causal =
        gguf_find_key(file.get(), (architecture + ".attention.causal").c_str());
    if (causal >= 0 && gguf_get_kv_type(file.get(), causal) == GGUF_TYPE_BOOL) {
      is_causal = gguf_get_val_bool(file.get(), causal);
    }
    if (const std::uint32_t used = count_in(file.get(), architecture + ".expert_used_count")) {
      experts_per_use = std::max(count_in(file.get(), architecture + ".expert_count") / used, 1U);
    }
    for (std::int64_t i = 0; i < gguf_get_n_tensors(file.get()); ++i) {
      tensors.push_back(
          {.name = gguf_get_tensor_name(file.get(), i),
           .type = gguf_get_tensor_type(file.get(), i),
           .bytes = gguf_get_tensor_size(file.get(), i),
           .file = path,
           .offset = gguf_get_data_offset(file.get()) + gguf_get_tensor_offset(file.get(), i)});
    }
  }
}

bool ModelFile::is_encoder() const {
  return !is_causal || architecture.find("bert") != std::string::npos ||
         architecture == "gemma-embedding";
}

bool ModelFile::has_tensor(std::string_view part_of_name) const {
  return std::ranges::any_of(tensors, [&](const TensorInFile& tensor) {
    return tensor.name.find(part_of_name) != std::string::npos;
  });
}

// A lookup table is not counted, unless the model has no output matrix and uses the token
// embeddings as that too.
std::uint64_t ModelFile::active_bytes() const {
  const bool has_output = std::ranges::count(tensors, "output.weight", &TensorInFile::name) > 0;
  std::uint64_t bytes = 0;
  for (const TensorInFile& tensor : tensors) {
    if (tensor.is_lookup_table() && (has_output || tensor.name != "token_embd.weight")) continue;
    bytes += tensor.bytes / (tensor.holds_experts() ? experts_per_use : 1);
  }
  return bytes;
}

}  // namespace reprise::engine
