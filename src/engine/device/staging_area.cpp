#include "engine/device/staging_area.h"

#include "engine/device/backends.h"
#include "engine/model/model.h"

namespace reprise::engine {

StagingArea::StagingArea(const Model& model, std::size_t bytes) {
  const std::vector<ggml_backend_dev_t> gpus = gpus_of(model.handle());
  if (!model.options().host_buffers || gpus.empty()) return;
  ggml_backend_buffer_type_t type = ggml_backend_dev_host_buffer_type(gpus.front());
  if (type == nullptr) return;
  ggml_backend_buffer_t buffer = ggml_backend_buft_alloc_buffer(type, bytes);
  if (buffer == nullptr) return;
  memory_ = {static_cast<std::byte*>(ggml_backend_buffer_get_base(buffer)),
             [buffer](std::byte*) { ggml_backend_buffer_free(buffer); }};
  size_ = bytes;
}

}  // namespace reprise::engine
