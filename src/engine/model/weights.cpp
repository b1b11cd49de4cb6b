#include "engine/model/weights.h"

#include <filesystem>
#include <string>

#include "base/error.h"
#include "engine/model/library.h"
#include "engine/model/model_file.h"

namespace reprise::engine {

std::shared_ptr<llama_model> load_weights(const ModelOptions& options, Tensors tensors) {
  const std::string path = options.path.string();
  const auto refuse = [&](const std::string& why) {
    return Error::failed("cannot load the model " + path + ": " + why);
  };
  if (!std::filesystem::is_regular_file(options.path)) throw refuse("there is no such file");

  start_library();
  // libllama loads such a file, and crashes when it builds the layers that are missing.
  if (!options.loads_mtp && ModelFile(options.path).has_only_an_mtp_layer()) {
    throw refuse("it has only an MTP layer: name it with -md");
  }
  // libllama's model keeps pointers into the parameters, so its deleter holds on to them.
  const auto weights = std::make_shared<WeightParams>(options, tensors);
  take_library_error();
  std::shared_ptr<llama_model> model(llama_model_load_from_file(path.c_str(), weights->params),
                                     [weights](llama_model* loaded) { llama_model_free(loaded); });
  if (!model) throw refuse(take_library_error());
  const bool is_dflash = options.is_draft && architecture(model.get()) == "dflash";
  if ((llama_model_has_encoder(model.get()) && !is_dflash) ||
      llama_model_is_diffusion(model.get())) {
    throw refuse("encoder-decoder and diffusion models are not served");
  }
  if (llama_vocab_type(llama_model_get_vocab(model.get())) == LLAMA_VOCAB_TYPE_NONE) {
    throw refuse("it has no tokenizer");
  }
  return model;
}

std::optional<std::string> metadata(const llama_model* model, const std::string& key) {
  const int size = llama_model_meta_val_str(model, key.c_str(), nullptr, 0);
  if (size < 0) return std::nullopt;
  std::string value(size, '\0');
  llama_model_meta_val_str(model, key.c_str(), value.data(), value.size() + 1);
  return value;
}

std::string architecture(const llama_model* model) {
  return metadata(model, "general.architecture").value_or("");
}

}  // namespace reprise::engine
