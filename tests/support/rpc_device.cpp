// Offers the CPU as a GPU at HOST:PORT, so that tests can place a model on several.
#include <ggml-rpc.h>

int main(int argc, char** argv) {
  if (argc != 2) return 1;
  ggml_backend_dev_t cpu = ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU);
  ggml_backend_rpc_start_server(argv[1], nullptr, /*n_threads=*/1, /*n_devices=*/1, &cpu);
  return 1;
}
