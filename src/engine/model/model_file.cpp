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

using Header = std::unique_ptr<gguf_context, void (*)(gguf_context*)>;

Header read_header(const std::filesystem::path& path) {
  return {gguf_init_from_file(path.string().c_str(), {.no_alloc = true, .ctx = nullptr}),
          gguf_free};
}

}  // namespace

std::vector<float> read_tensor(const std::filesystem::path& file, const char* name) {
  const Header header = read_header(file);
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
  start_library();
  for (const std::filesystem::path& path : shards_of(first)) {
    if (!is_regular_file(path)) return;
    const Header file = read_header(path);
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
    for (std::int64_t i = 0; i < gguf_get_n_tensors(file.get()); ++i) {
      tensors.emplace_back(gguf_get_tensor_name(file.get(), i));
    }
  }
}

bool ModelFile::is_encoder() const {
  return !is_causal || architecture.find("bert") != std::string::npos ||
         architecture == "gemma-embedding";
}

bool ModelFile::has_tensor(std::string_view part_of_name) const {
  return std::ranges::any_of(tensors, [&](const std::string& name) {
    return name.find(part_of_name) != std::string::npos;
  });
}

}  // namespace reprise::engine
