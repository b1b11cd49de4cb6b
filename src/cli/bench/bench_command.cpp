#include "cli/bench/bench_command.h"

#include <cstdio>
#include <cstdlib>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/os/system.h"
#include "cli/bench/bench_options.h"
#include "cli/bench/bench_report.h"
#include "cli/bench/workloads.h"
#include "cli/log.h"
#include "cli/model_source.h"

namespace reprise::cli {
namespace bench {
namespace {

constexpr const char* kBenchUsage = R"(Usage: reprise bench [MODEL [FLAG ...] | URL] [--against URL]
Measures a server on an agent's loop, an edit deep in its history, conversations that take turns and
a restart. It prints tokens prefilled, time to first token, decode speed and total time.

  reprise bench model.gguf -c 32k                             start Reprise, and measure it
  reprise bench model.gguf --against http://localhost:8080    beside a running llama-server
  reprise bench localhost:8080 --against localhost:11434      a running Reprise, beside Ollama

  MODEL, FLAG            a GGUF or -hf, and the flags of `reprise --help`; the cache starts empty
  URL                    a running server, which is not restarted (that of --host and --port)
  -a NAME, --api-key KEY its model, if it has several, and its key
  --against URL          any OpenAI-compatible server, such as llama-server, Ollama or LM Studio
  --against-model NAME   its model (the one that is named like the first server's, or is loaded)
  --against-key KEY      its key [REPRISE_AGAINST_KEY]
  --seconds N            about how long to run; the work is sized to fit (180)
  --json                 prints one JSON object
)";

// The first server is the running one that the options name, or else `own`.
std::unique_ptr<MeasuredServer> connect_to_first(const BenchOptions& options,
                                                 std::optional<OwnServer>& own) {
  if (own) return std::make_unique<MeasuredServer>(*own);
  return std::make_unique<MeasuredServer>(
      *options.running,
      ModelChoice{.name = options.settings.alias, .flag = "-a", .key_flag = "--api-key"});
}

std::unique_ptr<MeasuredServer> connect_to_second(const BenchOptions& options,
                                                  const MeasuredServer& first) {
  const ModelDescription& model = first.facts().model;
  auto second = std::make_unique<MeasuredServer>(*options.against,
                                                 ModelChoice{.name = options.against_model,
                                                             .like = model.most_specific_name(),
                                                             .flag = "--against-model",
                                                             .key_flag = "--against-key"});
  // Measured twice, one server would find every prompt in its cache the second time.
  if (second->address() == first.address() && second->facts().model.name == model.name)
    throw Error::invalid("--against", "names the same server and model as are measured");
  return second;
}

BenchReport report_on(const std::vector<MeasuredServer*>& servers, const BenchOptions& options) {
  BenchReport report{.results = run_workloads(servers, options.seconds)};
  for (const MeasuredServer* server : servers) {
    BenchReport::Server& line =
        report.servers.emplace_back(BenchReport::Server{.facts = server->facts()});
    if (server->is_own()) {
      line.flags = shown_flags(options.flags);
    } else {
      line.address = server->address();
    }
  }
  return report;
}

BenchReport measure_servers(const BenchOptions& options) {
  std::optional<OwnServer> own;
  std::unique_ptr<MeasuredServer> first;
  std::unique_ptr<MeasuredServer> second;
  const auto measure = [&] {
    if (!options.running) own.emplace(options.settings, options.flags);
    first = connect_to_first(options, own);
    if (!options.against) return report_on({first.get()}, options);
    second = connect_to_second(options, *first);
    return report_on({first.get(), second.get()}, options);
  };
  // Ctrl-C makes the current request throw, so this runs then too.
  const auto clean_up = [&] {
    if (second) second->erase_chats();
    if (first) first->erase_chats();
    if (own) own->stop();
  };
  return run_then_clean_up(measure, clean_up);
}

// Checks that the running servers answer, and then downloads the model if necessary, so a mistyped
// URL is reported before a long download or load. Call it before stop signals are caught, so that
// Ctrl-C ends a download at once.
void check_urls_and_download(const BenchOptions& options) {
  for (const std::optional<ApiClient>& api : {options.running, options.against}) {
    const ApiAnswer answer = api ? api->get("/v1/models") : ApiAnswer{.status = 200};
    if (answer.status != 0) continue;
    const bool may_lack_model = options.running && api->address() == options.running->address();
    throw Error::failed("nothing answers at " + api->address() + ": " + answer.failure +
                        (may_lack_model ? ". To start a server, name a model" : ""));
  }
  if (!options.running && !options.settings.serves_several()) locate_model(options.settings);
}

}  // namespace
}  // namespace bench

int bench_command(CommandWords words) {
  if (take_help_switch(words)) {
    std::fputs(bench::kBenchUsage, stdout);
    return EXIT_SUCCESS;
  }
  const bench::BenchOptions options = bench::parse_options(std::move(words));
  start_log(options.settings);
  bench::check_urls_and_download(options);
  ignore_broken_pipes();
  catch_stop_signals();
  bench::BenchReport report;
  try {
    report = bench::measure_servers(options);
  } catch (const Error&) {
    if (!wait_for_stop_signal({})) throw;
    constexpr int kInterrupted = 130;  // as a shell reports Ctrl-C
    std::fputs("reprise: the benchmark was stopped\n", stderr);
    return kInterrupted;
  }
  report.machine = bench::describe_machine();
  std::fputs((options.as_json ? report.json() : report.text()).c_str(), stdout);
  return EXIT_SUCCESS;
}

}  // namespace reprise::cli
