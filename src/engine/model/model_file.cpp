#include "engine/model/model_file.h"

#include <gguf.h>

#include <algorithm>
#include <cstdint>
#include <format>
#include <memory>
#include <regex>

#include "engine/model/library.h"

namespace reprise::engine {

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
    const std::unique_ptr<gguf_context, void (*)(gguf_context*)> file(
        gguf_init_from_file(path.string().c_str(), {.no_alloc = true, .ctx = nullptr}), gguf_free);
    if (!file) return;
    const std::int64_t key = gguf_find_key(file.get(), "general.architecture");
    if (key >= 0 && gguf_get_kv_type(file.get(), key) == GGUF_TYPE_STRING) {
      architecture = gguf_get_val_str(file.get(), key);
    }
    for (std::int64_t i = 0; i < gguf_get_n_tensors(file.get()); ++i) {
      tensors.emplace_back(gguf_get_tensor_name(file.get(), i));
    }
  }
}

bool ModelFile::has_tensor(std::string_view part_of_name) const {
  return std::ranges::any_of(tensors, [&](const std::string& name) {
    return name.find(part_of_name) != std::string::npos;
  });
}

}  // namespace reprise::engine
