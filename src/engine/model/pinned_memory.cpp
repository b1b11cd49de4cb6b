#include "engine/model/pinned_memory.h"

#include <llama.h>
#include <src/llama-ext.h>

#include <new>

#include "engine/model/model.h"

namespace reprise::engine {

std::function<std::shared_ptr<std::byte>(std::size_t)> pinned_memory(const Model& model) {
  if (!model.options().host_buffers || model.options().gpu_layers == 0 ||
      llama_model_n_devices(model.handle()) == 0) {
    return {};
  }
  auto* type = ggml_backend_dev_host_buffer_type(llama_model_get_device(model.handle(), 0));
  if (type == nullptr) return {};
  return [type](std::size_t bytes) {
    ggml_backend_buffer_t buffer = ggml_backend_buft_alloc_buffer(type, bytes);
    if (buffer == nullptr) throw std::bad_alloc();
    return std::shared_ptr<std::byte>(static_cast<std::byte*>(ggml_backend_buffer_get_base(buffer)),
                                      [buffer](std::byte*) { ggml_backend_buffer_free(buffer); });
  };
}

}  // namespace reprise::engine
