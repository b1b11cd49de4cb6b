#include "cli/commands/serve.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <string_view>
#include <thread>

#include "base/error.h"
#include "base/os/heap_trimmer.h"
#include "base/os/system.h"
#include "chat/prompt/prompt_builder.h"
#include "cli/cache_aliases.h"
#include "cli/http_client.h"
#include "cli/log.h"
#include "cli/model_source.h"
#include "cli/number_text.h"
#include "cli/owner_token.h"
#include "cli/placement.h"
#include "engine/model/model.h"
#include "engine/model/model_file.h"
#include "engine/sampling/sampler.h"
#include "engine/vision/projector.h"
#include "scheduler/embeddings.h"
#include "scheduler/engine_client.h"
#include "scheduler/request/adapters.h"
#include "server/server.h"
#include "storage/disk/clear_watch.h"
#include "storage/response_store.h"
#include "storage/tiered_store.h"

namespace reprise::cli {
namespace {

constexpr std::chrono::milliseconds kWatchInterval{250};
// Within the 90 s after which systemd kills a service.
constexpr std::chrono::seconds kLongestStop{80};

// The RAM for the memo of tokenised text: 32 MiB, which is about 7 million tokens. A --cache-ram
// under 256 MiB gets an eighth of its size, so that the memo never outgrows the cache that it
// serves. Remembered replies get half as much.
std::size_t memo_bytes(const Settings& settings) {
  constexpr std::size_t kLeast = 2 * kMiB;
  constexpr std::size_t kMost = 32 * kMiB;
  const std::optional<std::size_t>& cache_bytes = settings.scheduler.ram_bytes;
  return cache_bytes ? std::clamp(*cache_bytes / 8, kLeast, kMost) : kMost;
}

// Whether to print a link with the owner's token in it. Only a terminal gets that, because any
// other stderr ends up in a journal or a file, which other users may be able to read.
bool prints_token(const server::ServerOptions& options) {
  return !options.owner_token.empty() && options.serves_page && stderr_is_terminal();
}

// The sampling for the fields that a request leaves out. Flags override what the model recommends.
Sampling default_sampling(const Settings& settings, Arguments arguments,
                          const engine::Model& model) {
  const auto metadata = [&](const std::string& key) { return model.metadata(key); };
  Sampling sampling = recommended_sampling(settings, arguments, metadata);
  // Building a sampler throws now for a bad grammar or token, which would otherwise fail every
  // request.
  const engine::Sampler trial(model.vocabulary(), sampling, {}, /*context=*/1);
  return sampling;
}

chat::PromptOptions chat_options(const Settings& settings, const engine::Model& model) {
  chat::PromptOptions options = prompt_options(settings, model);
  options.memo_bytes = memo_bytes(settings);
  if (const engine::Projector* projector = model.projector()) {
    options.tokenize_image = [projector](std::string_view file) {
      return projector->prepare(file).tokens;
    };
  }
  return options;
}

server::ModelCard model_card(const Settings& settings, const ModelSource& source,
                             const engine::ModelFacts& facts) {
  return {.name = settings.alias.empty() ? source.name : settings.alias,
          .aliases = settings.aliases,
          .path = source.path.string(),
          .weight_bytes = facts.weight_bytes,
          .parameters = facts.parameters,
          .trained_context = facts.trained_context,
          .embedding_width = facts.embedding_width,
          .vocabulary_type = facts.vocabulary_type};
}

// For the Responses API's stored responses, which take at most a sixteenth of --cache-disk.
storage::ResponseStore::Options response_options(const Settings& settings,
                                                 const ModelSource& source) {
  storage::ResponseStore::Options options{.model = source.name};
  if (settings.disk.bytes != 0U) options.folder = cache_folder(settings);
  if (const auto& budget = settings.disk.bytes)
    options.disk_bytes = std::min<std::size_t>(options.disk_bytes, *budget / 16);
  return options;
}

// Blocks until a stop signal arrives, or `changed_file` returns a file of the model that has
// changed on the disk. Then it starts the timeout for stopping.
void wait_for_stop(const std::function<const std::filesystem::path*()>& changed_file) {
  HeapTrimmer heap;
  while (changed_file() == nullptr && !wait_for_stop_signal(kWatchInterval)) heap.trim_if_due();
  spdlog::info("stopping");
  force_exit_after(kLongestStop);
}

void log_saved(const scheduler::SavedState& saved,
               const std::optional<scheduler::DiskOptions>& disk) {
  const std::string which = fmt::format("{} recent conversation{}", saved.conversations,
                                        saved.conversations == 1 ? "" : "s");
  if (saved.conversations == 0) {
    spdlog::info("there was no conversation to save");
  } else if (!disk) {
    spdlog::info("nothing of {} is saved, as the disk cache is off", which);
  } else if (saved.tokens_on_disk == 0) {
    spdlog::info("nothing of {} could be saved in {}; {} tokens will be prefilled again", which,
                 disk->folder.string(), in_thousands(saved.tokens));
  } else {
    spdlog::info("saved {} in {}: the next start reuses {} of {} tokens", which,
                 disk->folder.string(), in_thousands(saved.tokens_on_disk),
                 in_thousands(saved.tokens));
  }
}

void throw_if_model_changed(const std::filesystem::path* changed) {
  if (changed == nullptr) return;
  throw Error::failed(changed->string() +
                      " has changed while it was served; start again to load it");
}

// Serves a model that only embeds or ranks. Such a model keeps no state between requests, so it
// needs no scheduler and no cache.
void serve_encoder(Settings settings, const ModelSource& source,
                   std::unique_ptr<server::Server> listener) {
  settings.model.path = source.path;
  const engine::Model model(settings.model);
  require_working_devices(settings, model);
  const engine::ModelFacts facts = model.facts();
  if (settings.context == 0) settings.context.reset();
  engine::EngineOptions options =
      scheduler_options(settings, facts.trained_context, usable_cores()).engine;
  options.micro_batch = settings.micro_batch.value_or(options.context);  // an input is one batch
  scheduler::Adapters adapters(model);
  scheduler::Embeddings embeddings(engine::Embedder(model, options, options.context), nullptr);
  const Position longest = embeddings.embedder().longest_input();
  spdlog::info("model: {} ({}); it {} inputs of up to {} tokens", source.name, facts.description,
               embeddings.embedder().ranks() ? "ranks" : "embeds", longest);

  // Moved into a later variable, so that the server is destroyed before the objects that its
  // handlers use.
  const std::unique_ptr<server::Server> server = std::move(listener);
  catch_stop_signals();
  log_token_file(settings.server);
  log_address(settings.server, server->port());
  server->serve({.vocabulary = model.vocabulary(),
                 .adapters = adapters,
                 .context = longest,
                 .embeddings = &embeddings,
                 .model = model_card(settings, source, facts)});
  wait_for_stop([&] { return model.changed_file(); });
  server->send_final_metrics();
  throw_if_model_changed(model.changed_file());
}

// Serves a model that generates text. `listener` is already bound, and answers 503 until the model
// has loaded.
void serve_decoder(const Settings& given, Arguments arguments, const ModelSource& source,
                   std::unique_ptr<server::Server> listener) {
  const Settings settings = place_model(given, source);
  const engine::Model model(settings.model, scheduler_options(settings, 0, usable_cores()).engine);
  require_working_devices(settings, model);
  const engine::ModelFacts facts = model.facts();
  const Sampling sampling = default_sampling(settings, arguments, model);
  storage::NoteCache replies(memo_bytes(settings) / 2);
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
  if (storage::TieredStore* store = scheduler.store()) replies.attach_store(&store->notes());
  record_aliases(settings, source.name);
  storage::ResponseStore responses(response_options(settings, source));

  // Moved into a later variable, so that the server is destroyed before the objects that its
  // handlers use.
  const std::unique_ptr<server::Server> server = std::move(listener);
  catch_stop_signals();
  log_token_file(settings.server);
  log_address(settings.server, server->port());
  server->serve({.vocabulary = model.vocabulary(),
                 .adapters = scheduler.adapters(),
                 .context = scheduler.context(),
                 .chats = &prompt_builder,
                 .engine = &scheduler,
                 .responses = &responses,
                 .embeddings = scheduler.embeddings(),
                 .model = model_card(settings, source, facts),
                 .parallel = scheduler.parallel(),
                 .batch = settings.batch,
                 .follows_editors = settings.follows_editors,
                 .slot_folder = settings.slot_folder,
                 .sampling = sampling,
                 .max_tokens = settings.max_tokens,
                 .drafts = options.engine.draft.kind != engine::DraftKind::kNone,
                 .cache_prompt = settings.cache_prompt,
                 .heartbeat = settings.heartbeat});

  // When `reprise cache clear` has run, drop everything in memory that came from prompts. This
  // polls the disk on a thread of its own, so a disk that hangs cannot delay the response to a stop
  // signal.
  std::jthread clear_watch([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(storage::ClearWatch::kInterval)) {
      if (!scheduler.follow_clear()) continue;
      prompt_builder.forget();
      server->forget_text();
      responses.forget();
      spdlog::info("the cache was cleared from outside");
    }
  });
  wait_for_stop([&] { return scheduler.changed_file(); });
  clear_watch.request_stop();
  log_saved(scheduler.stop_and_save(), options.disk);
  server->send_final_metrics();
  throw_if_model_changed(scheduler.changed_file());
}

}  // namespace

void force_exit_after(std::chrono::seconds timeout) {
  std::thread([timeout] {
    std::this_thread::sleep_for(timeout);
    std::fputs("reprise: stopping takes too long; some state is not saved\n", stderr);
    std::_Exit(EXIT_FAILURE);
  }).detach();
}

void log_token_file(const server::ServerOptions& options) {
  if (options.token_file.empty() || prints_token(options)) return;
  spdlog::info("the owner's token is in {}", options.token_file);
}

void log_address(const server::ServerOptions& options, int port) {
  if (!options.socket.empty()) return;
  const std::string address = server_url(options.host, port);
  spdlog::info("listening on {}", address);
  if (prints_token(options)) {
    log_secret("the page, with the text of stored prompts: " + address +
               "/?token=" + options.owner_token);
  }
}

void serve(Settings given, Arguments arguments) {
  bucket_options(given);  // called only to report a mistake before the model loads
  // The port is bound first, so that a busy one is reported before a long download or load. A
  // server behind a router listens on a socket, and has been given the router's token.
  server::ServerOptions& http = given.server;
  if (http.socket.empty()) set_owner_token(given, http);
  auto listener = std::make_unique<server::Server>(http);

  for (const std::string& note : given.notes) spdlog::info("{}", note);
  for (const std::string& warning : given.warnings) spdlog::warn("{}", warning);
  const ModelSource source = locate_model(given);
  open_devices(given, source);
  exit_on_truncated_file("reprise: a model's file was cut short, or cannot be read any more\n");
  if (engine::ModelFile(source.path).is_encoder()) {
    serve_encoder(given, source, std::move(listener));
  } else {
    serve_decoder(given, arguments, source, std::move(listener));
  }
}

}  // namespace reprise::cli
