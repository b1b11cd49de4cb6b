// The table of flags. Spellings and meanings are llama-server's.
#include "cli/flags.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "base/error.h"
#include "cli/values.h"

namespace reprise::cli {
namespace {

using Text = std::string_view;

constexpr int kAnyInt = std::numeric_limits<int>::min();
constexpr int kMostThreads = 512;   // ggml's limit
constexpr int kMostParallel = 255;  // libllama's limit, less the scratch sequence

void ignore(Settings& /*settings*/, Text /*value*/) {}

void set_alias(Settings& settings, Text value) {
  const std::vector<std::string> names = split(value, ',');
  settings.alias = names.empty() ? "" : names.front();
}

void set_parallel(Settings& settings, Text value) {
  const bool automatic = to_int(value) == -1;
  settings.scheduler.engine.sequences =
      automatic ? engine::EngineOptions{}.sequences : to_int(value, 1, kMostParallel);
}

void set_cache_ram(Settings& settings, Text value) {
  const int mebibytes = to_int(value, -1);
  settings.scheduler.ram_bytes = mebibytes < 0 ? std::numeric_limits<std::size_t>::max() / 2
                                               : static_cast<std::size_t>(mebibytes) << 20U;
}

void set_cache_disk(Settings& settings, Text value) {
  settings.disk.bytes = static_cast<std::size_t>(to_int(value, 0)) << 20U;
}

void set_write_budget(Settings& settings, Text value) {
  constexpr double kMostGibibytes = 1 << 20;
  const double gibibytes = to_float(value);
  if (!(gibibytes >= 0)) throw Error(Error::Kind::kInvalid, "must be 0 or more");
  settings.disk.daily_writes =
      static_cast<std::size_t>(std::min(gibibytes, kMostGibibytes) * (1 << 30));
}

void set_slot_folder(Settings& settings, Text value) {
  settings.slot_folder = to_path(value);
  if (std::filesystem::is_directory(settings.slot_folder)) return;
  throw Error(Error::Kind::kInvalid, "there is no folder " + settings.slot_folder.string());
}

void set_max_tokens(Settings& settings, Text value) {
  const int tokens = to_int(value, -2);
  settings.max_tokens = tokens < 0 ? std::nullopt : std::optional(tokens);
}

void add_dry_breaker(Settings& settings, Text value) {
  std::vector<std::string>& breakers = settings.sampling.dry_sequence_breakers;
  if (!std::exchange(settings.own_dry_breakers, true) || value == "none") breakers.clear();
  if (value != "none") breakers.emplace_back(value);
}

template <float Sampling::* field>
void set_float(Settings& settings, Text value) {
  settings.sampling.*field = to_float(value);
}

template <int Sampling::* field, int least = kAnyInt, int most = std::numeric_limits<int>::max()>
void set_int(Settings& settings, Text value) {
  settings.sampling.*field = to_int(value, least, most);
}

constexpr Flag kGeneral[] = {
    {"-h, --help, --usage", "", "print this help",
     [](Settings& s, Text) { s.command = Command::kHelp; }},
    {"--version", "", "print the version",
     [](Settings& s, Text) { s.command = Command::kVersion; }},
    {"-v, --verbose, --log-verbose", "", "log more, with libllama's own log",
     [](Settings& s, Text) { s.verbose = true; }},
    {"--host", "HOST", "address to listen on (127.0.0.1)",
     [](Settings& s, Text v) { s.server.host = v; }},
    {"--port", "PORT", "port to listen on; 0 takes a free one (8080)",
     [](Settings& s, Text v) { s.server.port = to_int(v, 0, 65535); }},
};

constexpr Flag kAccess[] = {
    {"--api-key", "KEY,...", "keys that requests must carry; each has its own cache",
     [](Settings& s, Text v) { s.server.keys = split(v, ','); }},
    {"--cache-share-keys", "", "let all keys share one cache",
     [](Settings& s, Text) { s.server.keys_share_cache = true; }},
    {"--cors-origins", "ORIGIN,...", "web pages that may call the server, or *",
     [](Settings& s, Text v) { s.server.cors_origins = split(v, ','); }},
    {"--allowed-hosts", "HOST,...", "other names that it answers to on loopback, or *",
     [](Settings& s, Text v) { s.server.allowed_hosts = split(v, ','); }},
    {"--no-webui", "", "serve no page at /",
     [](Settings& s, Text) { s.server.serves_page = false; }},
};

constexpr Flag kModel[] = {
    {"-m, --model", "FILE", "a GGUF file; of a split model, the first",
     [](Settings& s, Text v) { s.model.path = v; }},
    {"-hf, -hfr, --hf-repo", "OWNER/REPO[:QUANT]", "a GGUF from Hugging Face",
     [](Settings& s, Text v) { s.hub_model = to_hub_model(v); }},
    {"--offline", "", "use only what is already downloaded",
     [](Settings& s, Text) { s.offline = true; }},
    {"-a, --alias", "NAME", "the model's name in the API", set_alias},
    {"--chat-template-file", "FILE", "a Jinja template to use in place of the model's",
     [](Settings& s, Text v) { s.chat.template_source = to_file_text(v); }},
    {"--jinja", "", "no effect: templates are always Jinja", ignore},
};

constexpr Flag kChat[] = {
    {"-rea, --reasoning", "[on|off|auto]",
     "whether the model thinks, if a request does not say (auto)",
     [](Settings& s, Text v) { s.chat.thinking = to_switch(v.empty() ? "on" : v); }},
    {"--reasoning-budget", "N", "most tokens of reasoning; -1 is no limit (-1)",
     [](Settings& s, Text v) { s.chat.thinking_budget = to_int(v, -1); }},
    {"--reasoning-format", "FORMAT",
     "deepseek: apart; none: in the content; deepseek-legacy: both (auto)",
     [](Settings& s, Text v) { s.chat.reasoning_format = to_reasoning_format(v); }},
    {"--prefill-assistant", "", "continue a last assistant's message (the default)",
     [](Settings& s, Text) { s.chat.prefill = true; }},
    {"--no-prefill-assistant", "", "take it as a finished turn",
     [](Settings& s, Text) { s.chat.prefill = false; }},
};

constexpr Flag kEngine[] = {
    {"-c, --ctx-size", "N", "tokens of context; 0 is the trained context (that, up to 65536)",
     [](Settings& s, Text v) { s.context = to_int(v, 0); }},
    {"-np, --parallel", "N", "requests that run at once (4)", set_parallel},
    {"-t, --threads", "N", "threads for replies (the usable cores)",
     [](Settings& s, Text v) { s.threads = to_int(v, kAnyInt, kMostThreads); }},
    {"-tb, --threads-batch", "N", "threads for prompts (as --threads)",
     [](Settings& s, Text v) { s.batch_threads = to_int(v, kAnyInt, kMostThreads); }},
    {"-b, --batch-size", "N", "an upper bound on --ubatch-size (2048)",
     [](Settings& s, Text v) { s.batch = to_int(v, 1); }},
    {"-ub, --ubatch-size", "N", "tokens in a micro-batch (512)",
     [](Settings& s, Text v) { s.scheduler.engine.micro_batch = to_int(v, 1); }},
    {"-fa, --flash-attn", "[on|off|auto]", "flash attention; alone it means on (auto)",
     [](Settings& s, Text v) {
       s.scheduler.engine.flash_attention = to_flash_attention(v.empty() ? "on" : v);
     }},
    {"-ngl, --gpu-layers, --n-gpu-layers", "N", "layers on the GPU, or all (all)",
     [](Settings& s, Text v) { s.model.gpu_layers = to_gpu_layers(v); }},
    {"-ctk, --cache-type-k", "TYPE", "type of attention keys, such as q8_0 (f16)",
     [](Settings& s, Text v) { s.scheduler.engine.key_type = to_cache_type(v); }},
    {"-ctv, --cache-type-v", "TYPE", "type of attention values (f16)",
     [](Settings& s, Text v) { s.scheduler.engine.value_type = to_cache_type(v); }},
    {"-kvu, --kv-unified", "", "no effect: requests always share one KV pool", ignore},
};

constexpr Flag kCache[] = {
    {"-cram, --cache-ram", "MIB", "RAM for saved state; -1 is no limit (8192)", set_cache_ram},
    {"--cache-disk", "MIB",
     "disk for saved state; 0 is off (a tenth of the free space, up to 102400)", set_cache_disk},
    {"--cache-dir", "FOLDER", "where it goes ($XDG_CACHE_HOME/reprise or ~/.cache/reprise)",
     [](Settings& s, Text v) { s.disk.folder = to_path(v); }},
    {"--cache-write-budget", "GIB", "most that is written there in a day (100)", set_write_budget},
    {"--slot-save-path", "FOLDER", "where /slots saves and restores conversations",
     set_slot_folder},
};

constexpr Flag kSampling[] = {
    {"-n, --predict, --n-predict", "N", "most tokens in a reply; -1 is no limit (-1)",
     set_max_tokens},
    {"-s, --seed", "N", "random seed; -1 is a new one each time (-1)",
     [](Settings& s, Text v) { s.sampling.seed = to_seed(v); }},
    {"--samplers", "A;B;...", "which samplers run, in order",
     [](Settings& s, Text v) { s.sampling.samplers = to_sampler_names(v); }},
    {"--temp, --temperature", "X", "temperature; 0 is greedy (0.8)",
     [](Settings& s, Text v) { s.sampling.temperature = std::max(to_float(v), 0.0F); }},
    {"--dynatemp-range", "X", "dynamic temperature's range (0)",
     set_float<&Sampling::dynatemp_range>},
    {"--dynatemp-exp", "X", "its exponent (1)", set_float<&Sampling::dynatemp_exponent>},
    {"--top-k", "N", "0 is off (40)", set_int<&Sampling::top_k>},
    {"--top-p", "X", "1 is off (0.95)", set_float<&Sampling::top_p>},
    {"--min-p", "X", "0 is off (0.05)", set_float<&Sampling::min_p>},
    {"--typical, --typical-p", "X", "1 is off (1)", set_float<&Sampling::typical_p>},
    {"--top-nsigma, --top-n-sigma", "X", "-1 is off (-1)", set_float<&Sampling::top_n_sigma>},
    {"--xtc-probability", "X", "0 is off (0)", set_float<&Sampling::xtc_probability>},
    {"--xtc-threshold", "X", "1 is off (0.1)", set_float<&Sampling::xtc_threshold>},
    {"--repeat-last-n", "N", "tokens that the penalties see; -1 is all (64)",
     set_int<&Sampling::repeat_last_n, -1>},
    {"--repeat-penalty", "X", "1 is off (1)", set_float<&Sampling::repeat_penalty>},
    {"--presence-penalty", "X", "0 is off (0)", set_float<&Sampling::presence_penalty>},
    {"--frequency-penalty", "X", "0 is off (0)", set_float<&Sampling::frequency_penalty>},
    {"--dry-multiplier", "X", "0 is off (0)", set_float<&Sampling::dry_multiplier>},
    {"--dry-base", "X", "growth of the DRY penalty (1.75)", set_float<&Sampling::dry_base>},
    {"--dry-allowed-length", "N", "longest repeat that DRY allows (2)",
     set_int<&Sampling::dry_allowed_length>},
    {"--dry-penalty-last-n", "N", "tokens that DRY sees; -1 is all (-1)",
     set_int<&Sampling::dry_penalty_last_n, -1>},
    {"--dry-sequence-breaker", "TEXT", "replaces the default breakers, or none; repeat for more",
     add_dry_breaker},
    {"--mirostat", "N", "version 1 or 2; 0 is off (0)", set_int<&Sampling::mirostat, 0, 2>},
    {"--mirostat-lr", "X", "its learning rate (0.1)", set_float<&Sampling::mirostat_eta>},
    {"--mirostat-ent", "X", "its target entropy (5)", set_float<&Sampling::mirostat_tau>},
    {"--ignore-eos", "", "never choose a token that ends the reply",
     [](Settings& s, Text) { s.sampling.ignore_eos = true; }},
    {"-l, --logit-bias", "TOKEN+BIAS", "as 15043+1 or 15043-inf; repeat for more",
     [](Settings& s, Text v) { s.sampling.logit_bias.push_back(to_logit_bias(v)); }},
    {"--grammar", "GBNF", "a grammar for replies",
     [](Settings& s, Text v) { s.sampling.grammar = v; }},
    {"--grammar-file", "FILE", "the same, from a file",
     [](Settings& s, Text v) { s.sampling.grammar = to_file_text(v); }},
};

}  // namespace

std::vector<FlagGroup> flag_groups() {
  return {{"General", kGeneral},
          {"Access", kAccess},
          {"Model", kModel},
          {"Chats", kChat},
          {"Engine", kEngine},
          {"Cache", kCache},
          {"Sampling, for the fields that a request leaves out", kSampling}};
}

}  // namespace reprise::cli
