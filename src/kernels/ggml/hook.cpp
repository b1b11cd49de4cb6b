// ggml's CPU back end offers every node to its "extra buffer types" before it runs its own kernel.
// They exist for repacked weights. This file adds one that holds no weights, and only passes nodes
// to the Hook. Registering a separate device instead would split the graph, turn off `-fa auto`,
// and keep large batches from going to a GPU.
#include "kernels/ggml/hook.h"

#include <ggml-cpu/traits.h>

#include <memory>

namespace reprise::kernels {
namespace {

class ExtraBufferType : public ggml::cpu::extra_buffer_type, ggml::cpu::tensor_traits {
 public:
  explicit ExtraBufferType(const Hook& hook) : hook_(hook) {}

  bool supports_op(ggml_backend_dev_t /*device*/, const ggml_tensor* /*node*/) override {
    return false;
  }

  tensor_traits* get_tensor_traits(const ggml_tensor* /*node*/) override { return this; }

  bool work_size(int threads, const ggml_tensor* node, std::size_t& size) override {
    if (!hook_.plan(*node, threads, size)) return false;
    // Leave room for compute_forward() to align the scratch memory.
    size += kCacheLine;
    return true;
  }

  bool compute_forward(ggml_compute_params* params, ggml_tensor* node) override {
    void* scratch = params->wdata;
    std::size_t room = params->wsize;
    std::align(kCacheLine, 0, scratch, room);
    const auto barrier = [](void* pool) { ggml_barrier(static_cast<ggml_threadpool*>(pool)); };
    return hook_.compute(*node, {params->ith, params->nth, static_cast<std::byte*>(scratch),
                                 barrier, params->threadpool});
  }

 private:
  const Hook& hook_;
};

}  // namespace
}  // namespace reprise::kernels

// Like ggml's own buffer types, this one is never destroyed, because a thread may still be
// computing while the process exits.
extern "C" void reprise_add_hook(const reprise::kernels::Hook* hook) {
  static ggml_backend_buffer_type type = *ggml_backend_cpu_buffer_type();
  ggml::cpu::extra_buffer_type* extra = new reprise::kernels::ExtraBufferType(*hook);
  type.context = extra;
  // The hook goes first in the list. It must see every node, and ggml stops at the first entry that
  // takes one.
  auto& types = ggml_backend_cpu_get_extra_buffer_types();
  types.insert(types.begin(), &type);
}
