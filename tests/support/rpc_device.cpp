// rpc_device HOST:PORT [faulty]
//
// Offers the CPU as a GPU through ggml's RPC back end, so that tests can place a model on several
// devices. With `faulty`, matrix products of 32 tokens or more give zeros, as a broken driver's
// might.
#include <ggml-rpc.h>

#include <cstring>
#include <string_view>

#include "kernels/ggml/hook.h"

namespace {

bool is_spoiled(const ggml_tensor& node) {
  return node.op == GGML_OP_MUL_MAT && node.ne[1] >= 32;
}

constexpr reprise::kernels::Hook kFault{[](const ggml_tensor&, int, std::size_t&) { return false; },
                                        [](const ggml_tensor& node, const reprise::kernels::Team&) {
                                          if (is_spoiled(node))
                                            std::memset(node.data, 0, ggml_nbytes(&node));
                                          return is_spoiled(node);
                                        }};

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) return 1;
  if (argc == 3 && argv[2] == std::string_view("faulty")) reprise_add_hook(&kFault);
  ggml_backend_dev_t cpu = ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU);
  ggml_backend_rpc_start_server(argv[1], nullptr, /*n_threads=*/1, /*n_devices=*/1, &cpu);
  return 1;
}
