// The rows of the flag table (see flags.h) for chat templates, reasoning and default sampling.
#include <nlohmann/json.hpp>

#include <algorithm>
#include <limits>
#include <utility>

#include "base/error.h"
#include "chat/json.h"
#include "chat/keyword.h"
#include "cli/args/flags.h"
#include "cli/args/settings.h"
#include "cli/values.h"

namespace reprise::cli {
namespace {

using chat::Json;

// --chat-template takes Jinja source, or the name of a template that is built into llama.cpp. Of
// those names only chatml works, and an empty source stands for it. The others give a warning.
void set_template(Settings& settings, Text source) {
  const bool is_jinja = source.find("{{") != Text::npos || source.find("{%") != Text::npos;
  if (is_jinja || source == "chatml") {
    settings.chat_template = is_jinja ? source : "";
    return;
  }
  if (std::ranges::count(engine::builtin_template_names(), source) == 0) {
    throw expected("Jinja or a template's name; a file goes in --chat-template-file", source);
  }
  settings.chat_template.reset();
  settings.warnings.push_back(
      "--chat-template " + std::string(source) +
      " has no effect: only chatml is built in, so the model's own is used");
}

// The file is Jinja source, or a model's tokenizer_config.json. In the latter, chat_template is one
// template or a list of named ones, of which "tool_use" is preferred to "default".
void set_template_file(Settings& settings, Text path) {
  settings.chat_template = read_text_file(path);
  const Json config = Json::parse(*settings.chat_template, nullptr, /*allow_exceptions=*/false);
  if (!config.is_object()) return;
  const Json& given = chat::keyword(config, "chat_template");
  const Json* source = &given;
  for (const char* name : {"default", "tool_use"}) {
    for (const Json& one : given) {
      if (chat::keyword(one, "name") == name) source = &chat::keyword(one, "template");
    }
  }
  if (!source->is_string()) {
    throw Error(Error::Kind::kInvalid,
                "this JSON has no chat_template; give the model's chat_template.jinja");
  }
  settings.chat_template = source->get<std::string>();
}

// Merges `arguments` into the template's variables. enable_thinking is moved to its own setting,
// because a request's reasoning fields must be able to override it.
void add_template_arguments(Settings& settings, const Json& arguments) {
  Json all = Json::parse(settings.template_arguments);
  all.update(arguments);
  if (const auto thinking = all.find("enable_thinking"); thinking != all.end()) {
    if (!thinking->is_boolean())
      throw expected("true or false for enable_thinking", thinking->dump());
    settings.chat.thinking = thinking->get<bool>();
    all.erase(thinking);
  }
  settings.template_arguments = all.dump();
}

void add_template_json(Settings& settings, Text value) {
  const Json arguments = Json::parse(value, nullptr, /*allow_exceptions=*/false);
  if (!arguments.is_object()) throw expected(R"(a JSON object such as '{"name": true}')", value);
  add_template_arguments(settings, arguments);
}

void set_effort(Settings& settings, Text value) {
  if (value == "default") return;
  const auto is_plain = [](unsigned char c) { return c > ' ' && c <= '~'; };
  if (!std::ranges::all_of(value, is_plain)) throw expected("a level such as high", value);
  add_template_arguments(settings, {{"reasoning_effort", value}});
}

void set_preserve_reasoning(Settings& settings, Text value) {
  add_template_arguments(settings, {{"preserve_reasoning", to_bool(value)}});
}

void set_sampler_letters(Settings& settings, Text letters) {
  settings.sampling.samplers.clear();
  for (const char& letter : letters) {
    settings.sampling.samplers.emplace_back(to_choice<Text>({&letter, 1}, {{"e", "penalties"},
                                                                           {"d", "dry"},
                                                                           {"s", "top_n_sigma"},
                                                                           {"k", "top_k"},
                                                                           {"y", "typ_p"},
                                                                           {"p", "top_p"},
                                                                           {"m", "min_p"},
                                                                           {"x", "xtc"},
                                                                           {"t", "temperature"},
                                                                           {"i", "infill"},
                                                                           {"a", "adaptive_p"}}));
  }
}

// llama-server's -1 (no limit) and -2 (until the context is full) both mean no limit here.
void set_max_tokens(Settings& settings, Text value) {
  const int tokens = to_tokens(value, -2);
  settings.max_tokens = tokens < 0 ? std::nullopt : std::optional(tokens);
}

// The first use of the flag replaces the default breakers, and later uses add to it.
void add_dry_breaker(Settings& settings, Text value) {
  std::vector<std::string>& breakers = settings.sampling.dry_sequence_breakers;
  if (!std::exchange(settings.has_own_dry_breakers, true) || value == "none") breakers.clear();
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

constexpr Flag kChat[] = {
    {"--chat-template-file", "FILE", "CHAT_TEMPLATE_FILE",
     "a Jinja template to use in place of the model's", set_template_file},
    {"--chat-template", "JINJA", "CHAT_TEMPLATE", "the same as text, or chatml", set_template},
    {"--jinja | --no-jinja", "", "JINJA", "--no-jinja gives a warning: templates are always Jinja",
     [](Settings& s, Text v) {
       if (!to_bool(v))
         s.warnings.emplace_back(
             "--no-jinja has no effect: the model's own Jinja template is used");
     }},
    {"--chat-template-kwargs", "JSON", "CHAT_TEMPLATE_KWARGS, LLAMA_CHAT_TEMPLATE_KWARGS",
     "the template's variables, where a request does not set them", add_template_json},
    {"-rea, --reasoning", "[on|off|auto]", "REASONING",
     "whether the model thinks, if a request does not say (auto)",
     [](Settings& s, Text v) {
       if (const auto on = to_switch(v)) s.chat.thinking = on;
     }},
    {"--reasoning-effort", "LEVEL", "REASONING_EFFORT", "how hard, such as low (the template's)",
     set_effort},
    {"--reasoning-budget", "N", "THINK_BUDGET", "most tokens of reasoning; -1 is no limit (-1)",
     [](Settings& s, Text v) { s.chat.thinking_budget = to_tokens(v, -1); }},
    {"--reasoning-budget-message", "TEXT", "THINK_BUDGET_MESSAGE",
     "what reasoning ends with when it reaches that",
     [](Settings& s, Text v) { s.chat.budget_message = v; }},
    {"--reasoning-format", "FORMAT", "THINK",
     "deepseek: apart; none: in the content; deepseek-legacy: both (auto)",
     [](Settings& s, Text v) { s.chat.reasoning_format = to_reasoning_format(v); }},
    {"--reasoning-preserve | --no-reasoning-preserve", "", "REASONING_PRESERVE",
     "keep earlier turns' reasoning, if the template can (on)", set_preserve_reasoning},
    {"--prefill-assistant | --no-prefill-assistant", "", "PREFILL_ASSISTANT",
     "continue a last assistant's message (on)",
     [](Settings& s, Text v) { s.chat.continues_assistant = to_bool(v); }},
};

constexpr Flag kSampling[] = {
    {"-n, --predict, --n-predict", "N", "N_PREDICT", "most tokens in a reply; -1 is no limit (-1)",
     set_max_tokens},
    {"-s, --seed", "N", "", "random seed; -1 is a new one each time (-1)",
     [](Settings& s, Text v) { s.sampling.seed = to_seed(v); }},
    {"--samplers", "A;B;...", "", "which samplers run, in order",
     [](Settings& s, Text v) { s.sampling.samplers = to_sampler_names(v); }},
    {"--sampler-seq, --sampling-seq", "LETTERS", "", "the same, in letters (edskypmxt)",
     set_sampler_letters},
    {"--temp, --temperature", "X", "TEMPERATURE", "temperature; 0 is greedy (0.8)",
     [](Settings& s, Text v) { s.sampling.temperature = std::max(to_float(v), 0.0F); }},
    {"--dynatemp-range", "X", "", "dynamic temperature's range (0)",
     set_float<&Sampling::dynatemp_range>},
    {"--dynatemp-exp", "X", "", "its exponent (1)", set_float<&Sampling::dynatemp_exponent>},
    {"--top-k", "N", "TOP_K", "0 is off (40)", set_int<&Sampling::top_k>},
    {"--top-p", "X", "TOP_P", "1 is off (0.95)", set_float<&Sampling::top_p>},
    {"--min-p", "X", "MIN_P", "0 is off (0.05)", set_float<&Sampling::min_p>},
    {"--typical, --typical-p", "X", "", "1 is off (1)", set_float<&Sampling::typical_p>},
    {"--top-nsigma, --top-n-sigma", "X", "", "-1 is off (-1)", set_float<&Sampling::top_n_sigma>},
    {"--xtc-probability", "X", "", "0 is off (0)", set_float<&Sampling::xtc_probability>},
    {"--xtc-threshold", "X", "", "1 is off (0.1)", set_float<&Sampling::xtc_threshold>},
    {"--repeat-last-n", "N", "", "tokens that the penalties see; -1 is all (64)",
     [](Settings& s, Text v) { s.sampling.repeat_last_n = to_tokens(v, -1); }},
    {"--repeat-penalty", "X", "REPEAT_PENALTY", "1 is off (1)",
     set_float<&Sampling::repeat_penalty>},
    {"--presence-penalty", "X", "PRESENCE_PENALTY", "0 is off (0)",
     set_float<&Sampling::presence_penalty>},
    {"--frequency-penalty", "X", "FREQUENCY_PENALTY", "0 is off (0)",
     set_float<&Sampling::frequency_penalty>},
    {"--dry-multiplier", "X", "", "0 is off (0)", set_float<&Sampling::dry_multiplier>},
    {"--dry-base", "X", "", "growth of the DRY penalty (1.75)", set_float<&Sampling::dry_base>},
    {"--dry-allowed-length", "N", "", "longest repeat that DRY allows (2)",
     set_int<&Sampling::dry_allowed_length>},
    {"--dry-penalty-last-n", "N", "", "tokens that DRY sees; -1 is all (64)",
     [](Settings& s, Text v) { s.sampling.dry_penalty_last_n = to_tokens(v, -1); }},
    {"--dry-sequence-breaker", "TEXT", "",
     "replaces the default breakers, or none; repeat for more", add_dry_breaker},
    {"-e, --escape | --no-escape", "", "", R"(take \n, \r and \t in a breaker as escapes (on))",
     [](Settings& s, Text v) { s.parses_escapes = to_bool(v); }},
    {"--mirostat", "N", "", "version 1 or 2; 0 is off (0)", set_int<&Sampling::mirostat, 0, 2>},
    {"--mirostat-lr", "X", "", "its learning rate (0.1)", set_float<&Sampling::mirostat_eta>},
    {"--mirostat-ent", "X", "", "its target entropy (5)", set_float<&Sampling::mirostat_tau>},
    {"--ignore-eos", "", "", "never choose a token that ends the reply",
     [](Settings& s, Text) { s.sampling.ignore_eos = true; }},
    {"-l, --logit-bias", "TOKEN+BIAS", "", "as 15043+1 or 15043-inf; repeat for more",
     [](Settings& s, Text v) { s.sampling.logit_bias.push_back(to_logit_bias(v)); }},
    {"--grammar", "GBNF", "", "a grammar for replies",
     [](Settings& s, Text v) { s.sampling.grammar = v; }},
    {"--grammar-file", "FILE", "", "the same, from a file",
     [](Settings& s, Text v) { s.sampling.grammar = read_text_file(v); }},
};

}  // namespace

std::vector<FlagGroup> reply_flags() {
  return {{"Chats", kChat}, {"Sampling, for the fields that a request leaves out", kSampling}};
}

}  // namespace reprise::cli
