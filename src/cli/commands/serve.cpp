#include "cli/commands/serve.h"

#include <spdlog/spdlog.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <string_view>
#include <thread>

#include "base/error.h"
#include "base/os/file_watch.h"
#include "base/os/system.h"
#include "chat/prompt/prompt_builder.h"
#include "cli/download/model_source.h"
#include "cli/owner_token.h"
#include "cli/placement.h"
#include "engine/model/model.h"
#include "engine/sampling/sampler.h"
#include "engine/vision/projector.h"
#include "scheduler/engine_client.h"
#include "server/server.h"
#include "storage/disk/clear.h"

namespace reprise::cli {
namespace {

constexpr std::size_t kReplyBytes = std::size_t{16} << 20U;  // for the replies that are remembered

constexpr std::chrono::milliseconds kWatchInterval{250};
constexpr std::chrono::seconds kLongestStop{80};  // within the 90 that systemd waits

// For a batch, a disk or a lock that never returns. Stored entries survive any exit.
void exit_after(std::chrono::seconds patience) {
  std::thread([patience] {
    std::this_thread::sleep_for(patience);
    std::fputs("reprise: stopping takes too long; some state is not saved\n", stderr);
    std::_Exit(EXIT_FAILURE);
  }).detach();
}

// The flags lie over what the model recommends.
Sampling default_sampling(const Settings& settings, Arguments arguments,
                          const engine::Model& model) {
  const auto metadata = [&](const std::string& key) { return model.metadata(key); };
  Sampling sampling = recommended_sampling(settings, arguments, metadata);
  // Throws now for a bad grammar or token, which would otherwise fail every request.
  const engine::Sampler trial(model.vocabulary(), sampling, {}, /*context=*/1);
  return sampling;
}

chat::PromptOptions chat_options(const Settings& settings, const engine::Model& model) {
  chat::PromptOptions options = prompt_options(settings, model);
  if (const engine::Projector* projector = model.projector()) {
    options.read_image = [projector](std::string_view file) {
      return projector->prepare(file).tokens;
    };
  }
  return options;
}

server::ModelCard model_card(const Settings& settings, const ModelSource& source,
                             const engine::ModelFacts& facts) {
  return {.name = settings.alias.empty() ? source.name : settings.alias,
          .path = source.path.string(),
          .weight_bytes = facts.weight_bytes,
          .parameters = facts.parameters,
          .trained_context = facts.trained_context,
          .embedding_width = facts.embedding_width,
          .vocabulary_type = facts.vocabulary_type};
}

}  // namespace

std::string server_url(const std::string& host, int port) {
  const bool ipv6 = host.find(':') != std::string::npos;
  return fmt::format("http://{}:{}", ipv6 ? "[" + host + "]" : host, port);
}

void serve(const Settings& given, Arguments arguments) {
  bucket_options(given);  // a mistake there is reported before the model loads
  // Bound first, so that a busy port is reported before a long download or load.
  server::ServerOptions http = given.server;
  if (http.keys.empty()) http.owner_token = owner_token(given);
  auto listener = std::make_unique<server::Server>(http);

  open_devices(given);
  for (const std::string& note : given.notes) spdlog::info("{}", note);
  for (const std::string& warning : given.warnings) spdlog::warn("{}", warning);
  const ModelSource source = locate_model(given);
  const Settings settings = place_model(given, source);
  exit_on_truncated_file("reprise: a model's file was cut short, or cannot be read any more\n");
  const engine::Model model(settings.model, scheduler_options(settings, 0, usable_cores()).engine);
  const engine::ModelFacts facts = model.facts();
  const Sampling sampling = default_sampling(settings, arguments, model);
  storage::MetadataStore replies(kReplyBytes);
  const chat::PromptBuilder prompt_builder(model.vocabulary(), chat_options(settings, model),
                                           replies);
  auto options = scheduler_options(settings, facts.trained_context, usable_cores());
  options.saves_slots = !settings.slot_folder.empty();
  if (options.disk) {
    options.disk->model = source.name;
    options.disk->scopes = listener->scopes();
  }
  spdlog::info("model: {} ({}); threads: {} for replies, {} for prompts", source.name,
               facts.description, options.engine.threads, options.engine.batch_threads);
  spdlog::info("the chat template has {}", prompt_builder.format().describe());
  scheduler::EngineClient scheduler(model, options);
  replies.keep_on(scheduler.store());

  // Moved here so that it ends before the things that its handlers use.
  const std::unique_ptr<server::Server> server = std::move(listener);
  catch_stop_signals();
  const std::string address = server_url(settings.server.host, server->port());
  spdlog::info("listening on {}", address);
  if (!http.owner_token.empty() && settings.server.serves_page) {
    spdlog::info("the page, with the text of stored prompts: {}/?token={}", address,
                 http.owner_token);
  }
  server->serve({.prompt_builder = prompt_builder,
                 .scheduler = scheduler,
                 .model = model_card(settings, source, facts),
                 .parallel = scheduler.parallel(),
                 .batch = settings.batch,
                 .slot_folder = settings.slot_folder,
                 .sampling = sampling,
                 .max_tokens = settings.max_tokens,
                 .drafts = options.engine.draft.kind != engine::DraftKind::kNone,
                 .cache_prompt = settings.cache_prompt,
                 .heartbeat = settings.heartbeat});

  // It has a thread of its own, as a disk that hangs must not keep a signal from being heard.
  std::jthread clear_watch([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(storage::ClearWatch::kInterval)) {
      if (!scheduler.follow_clear()) continue;
      prompt_builder.forget();
      server->forget_text();
      spdlog::info("the cache was cleared from outside");
    }
  });
  while (scheduler.changed_file() == nullptr && !wait_for_stop_signal(kWatchInterval)) {
  }
  spdlog::info("stopping");
  exit_after(kLongestStop);
  clear_watch.request_stop();
  scheduler.stop();
  if (const std::filesystem::path* changed = scheduler.changed_file()) {
    throw Error::failed(changed->string() +
                        " has changed while it was served; start again to load it");
  }
}

}  // namespace reprise::cli
