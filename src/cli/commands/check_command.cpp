#include "cli/commands/check_command.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <random>

#include "base/error.h"
#include "base/os/system.h"
#include "cli/args/command_line.h"
#include "cli/commands/check_report.h"
#include "cli/log.h"
#include "cli/model_source.h"
#include "cli/placement.h"
#include "cli/values.h"
#include "engine/device/self_test.h"
#include "engine/model/library.h"
#include "engine/model/model.h"

namespace reprise::cli {
namespace {

// Longer than one span of KV (kSpanTokens) and than the usual sliding windows, so that both are
// tested. It takes a minute or two for a 27B model on a CPU.
constexpr Position kDefaultTokens = 1280;
constexpr Position kMostTokens = 1 << 24;

constexpr const char* kCheckUsage =
    R"(Usage: reprise check (FILE.gguf | -hf OWNER/REPO[:QUANT]) [--tokens N] [--json] [FLAG ...]
Checks that your device computes this model as the CPU does, also with drafts and beside another
reply, and that a restored conversation goes on as a fresh one does. It also times saving, restoring
and decoding. The exit status is 2 if a check fails.

  --tokens N   the length of the conversation (1280)
  --json       prints one JSON object
  FLAG         the server's, such as -ngl, -fa, -ctk, -ctv, -ub and -t; -c and -np have no effect
)";

// Returns `count` tokens of made-up prose, which are the same on every run. It is prose because a
// model's logits after random tokens say little about those after real text.
Tokens make_check_text(const engine::Vocabulary& vocabulary, Position count) {
  constexpr std::array kPorts{"Bergen", "Cadiz", "Durban", "Kobe", "Lagos", "Lima", "Perth"};
  constexpr std::array kGoods{"coffee", "copper", "rice", "salt", "timber", "wool"};
  std::minstd_rand random(count);
  Tokens text = vocabulary.tokenize("The harbour's log.\n", {.add_special = true});
  for (int day = 1; length(text) < count; ++day) {
    const std::array random_numbers{random(), random(), random()};
    const std::string line =
        fmt::format("On day {} a ship left for {} with {} tons of {}.\n", day,
                    kPorts[random_numbers[0] % kPorts.size()], random_numbers[1] % 900,
                    kGoods[random_numbers[2] % kGoods.size()]);
    const Tokens more = vocabulary.tokenize(line, {.continues = true});
    text.insert(text.end(), more.begin(), more.end());
  }
  text.resize(count);
  return text;
}

Position take_tokens(CommandWords& words) {
  const std::optional<std::string> text = take_value(words, "--tokens");
  if (!text) return kDefaultTokens;
  return blame_flag("--tokens", [&] { return to_tokens(*text, kFewestCheckTokens, kMostTokens); });
}

// Changes the settings so that no projector is loaded, and so that --fit leaves room for both of
// the check's engines.
Settings for_check(Settings settings, Position tokens) {
  settings.uses_projector = false;
  settings.model.projector.path.clear();
  // Two for each engine, and the second engine's scratch sequence.
  settings.scheduler.engine.sequences = 5;
  settings.context = 2 * (tokens + kMostDecodedTokens);
  return settings;
}

// Compares a cold prefill of `text` with its restored state, and times copies and decode. Each side
// has an engine of its own, so that both conversations get the same cells of their KV pools.
CheckReport measure(const engine::Model& model, engine::EngineOptions options, const Tokens& text) {
  const Position tokens = length(text);
  options.draft = {};
  CheckEngine cold(model, options, tokens + kMostDecodedTokens);
  CheckEngine warm(model, options, tokens + kMostDecodedTokens);
  CheckReport report{.devices = engine::describe_devices(), .tokens = tokens};
  {
    spdlog::info("prefilling {} tokens", tokens);
    const ColdPrefill reference = prefill_cold(cold, text);
    report.prefill_seconds = reference.seconds;
    spdlog::info("comparing them with their restored state");
    report.exactness = compare_warm(warm, reference);
  }
  spdlog::info("timing copies and decoding");
  report.copies = time_copies(cold, warm);
  report.decode = time_decoding(cold, warm, text);
  return report;
}

}  // namespace

int check_command(CommandWords words) {
  if (take_help_switch(words)) {
    std::fputs(kCheckUsage, stdout);
    return EXIT_SUCCESS;
  }
  const bool as_json = take_switch(words, "--json");
  const Position tokens = take_tokens(words);
  const Settings given = for_check(parse_command_line(words), tokens);
  if (!given.names_model()) {
    throw Error::invalid("check", "name a model with -m FILE or -hf OWNER/REPO[:QUANT]");
  }
  start_log(given);

  const ModelSource source = locate_model(given);
  open_devices(given, source);
  const Settings settings = place_model(given, source);
  const engine::Model model(settings.model);
  const engine::ModelFacts facts = model.facts();
  if (tokens > std::max(facts.trained_context, kDefaultTokens)) {
    throw Error::invalid("--tokens",
                         fmt::format("the model was trained for {}", facts.trained_context));
  }
  const auto options = scheduler_options(settings, facts.trained_context, usable_cores());
  const Tokens text = make_check_text(model.vocabulary(), tokens);

  const engine::SelfTest self_test = engine::run_self_test(model, options.engine);
  CheckReport report = measure(model, options.engine, text);
  report.self_test_faults = self_test.faulty_gpus;
  std::ranges::copy(self_test.replaced_kernels, std::back_inserter(report.self_test_faults));
  spdlog::info("comparing the ways in which a reply is served");
  report.serving = compare_serving_paths(model, options, text);
  report.model = fmt::format("{} ({})", source.name, facts.description);
  std::fputs((as_json ? report.json() : report.text()).c_str(), stdout);
  return report.has_passed() ? EXIT_SUCCESS : kExitFoundFault;
}

}  // namespace reprise::cli
