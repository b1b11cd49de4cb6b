#include "cli/router/load_check.h"

#include <filesystem>

#include "base/error.h"
#include "chat/template/chat_template.h"
#include "cli/model_source.h"
#include "engine/model/model_file.h"

namespace reprise::cli {
namespace {

// Checks the GGUF whose first shard is `first`. An empty path is skipped.
void check_gguf(const std::filesystem::path& first) {
  if (first.empty()) return;
  for (const std::filesystem::path& shard : engine::shards_of(first)) {
    if (!exists(shard)) throw Error::failed("there is no file " + shard.string());
  }
  if (is_other(first)) return;  // reading a pipe would drain it
  const engine::ModelFile file(first);
  if (file.tensors.empty()) throw Error::failed("cannot read " + first.string() + " as a GGUF");
  for (const engine::TensorInFile& tensor : file.tensors) {
    if (tensor.offset + tensor.bytes > file_size(tensor.file))
      throw Error::failed(tensor.file.string() + " is cut short");
  }
}

}  // namespace

void check_loadable(const Settings& settings) {
  const ModelSource source = locate_model(settings);
  for (const auto& path : {source.path, source.projector, source.draft}) check_gguf(path);
  for (const auto& adapter : settings.model.adapters) check_gguf(adapter.path);
  if (settings.chat_template) {
    const chat::ChatTemplate compiled(*settings.chat_template, "", "");
  }
}

}  // namespace reprise::cli
