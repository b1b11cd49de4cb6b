#include "cli/args/settings.h"

#include <algorithm>

#include "base/error.h"
#include "base/os/system.h"
#include "cli/args/aws_credentials.h"
#include "cli/http_client.h"
#include "cli/values.h"

namespace reprise::cli {
namespace {

// The variable and the subfolder that give the cache folder if XDG_CACHE_HOME is unset.
constexpr auto kOwnCache =
    kIsWindows ? std::pair{"LOCALAPPDATA", "reprise"} : std::pair{"HOME", ".cache/reprise"};

}  // namespace

std::filesystem::path cache_folder(const Settings& settings) {
  if (!settings.disk.folder.empty()) return settings.disk.folder;
  for (const auto& [name, subfolder] : {std::pair{"XDG_CACHE_HOME", "reprise"}, kOwnCache}) {
    const std::string folder = env_variable(name);
    if (!folder.empty()) return to_path(folder) / subfolder;
  }
  throw Error::invalid("--cache-dir",
                       std::string("is needed, as ") + kOwnCache.first + " is not set");
}

std::optional<storage::BucketOptions> bucket_options(const Settings& settings) {
  if (settings.bucket_url.empty()) return std::nullopt;
  if (settings.disk.bytes == 0U) {
    throw Error::invalid("--cache-url",
                         "shares what is on the disk, which --cache-disk 0 turns off");
  }
  storage::BucketOptions options{
      .url = settings.bucket_url,
      .endpoint = first_env_variable({"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"}),
      .region = aws_region(),
      .credentials = aws_credentials(),
      .authorities = env_variable("AWS_CA_BUNDLE")};
  if (options.authorities.empty()) options.authorities = default_authorities();
  // Both are called only so that they throw now for a mistake, and not at the first upload.
  storage::address_of(options);
  options.credentials();
  return options;
}

scheduler::SchedulerOptions scheduler_options(const Settings& settings, int trained_context,
                                              int cores) {
  const auto or_cores = [&](int threads) { return threads > 0 ? threads : cores; };

  scheduler::SchedulerOptions options = settings.scheduler;
  engine::EngineOptions& engine = options.engine;
  // The default context is capped, because the KV pool is allocated whole, and many models are
  // trained for more than a machine can hold.
  engine.context = settings.context.value_or(std::min(trained_context, engine::kAgentContext));
  engine.micro_batch = std::min(settings.micro_batch.value_or(engine.micro_batch), settings.batch);
  engine.batch = settings.batch;
  engine.threads = or_cores(settings.threads);
  engine.batch_threads = or_cores(settings.batch_threads.value_or(settings.threads));
  if (settings.disk.bytes != 0U) {
    options.disk = settings.disk;
    options.disk->bucket = bucket_options(settings);
    options.disk->folder = cache_folder(settings);
  }
  return options;
}

chat::PromptOptions prompt_options(const Settings& settings, const engine::Model& model) {
  chat::PromptOptions options = settings.chat;
  options.template_arguments = settings.template_arguments;
  options.template_source =
      settings.chat_template.value_or(model.metadata("tokenizer.chat_template").value_or(""));
  return options;
}

}  // namespace reprise::cli
