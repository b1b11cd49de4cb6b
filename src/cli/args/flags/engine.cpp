// The rows of the flag table (see flags.h) for the context, batches, RoPE and speculative decoding.
#include <string>

#include "base/error.h"
#include "cli/args/flags.h"
#include "cli/args/settings.h"
#include "cli/values.h"

namespace reprise::cli {
namespace {

using engine::RopeOptions;

constexpr int kMostThreads = 512;  // ggml's limit
// Libllama's limit on sequences, less the one that the engine keeps as scratch space.
constexpr int kMostParallel = 255;

// As in llama-server, -1 asks for the default.
void set_parallel(Settings& settings, Text value) {
  const bool automatic = to_int(value) == -1;
  settings.scheduler.engine.sequences =
      automatic ? engine::EngineOptions{}.sequences : to_int(value, 1, kMostParallel);
}

void set_pooling(Settings& settings, Text value) {
  using enum engine::Pooling;
  settings.scheduler.engine.pooling = to_choice<engine::Pooling>(
      value, {{"none", kNone}, {"mean", kMean}, {"cls", kFirst}, {"last", kLast}, {"rank", kRank}});
}

void set_rope_scaling(Settings& settings, Text value) {
  using enum engine::RopeScaling;
  settings.scheduler.engine.rope.scaling = to_choice<engine::RopeScaling>(
      value, {{"none", kNone}, {"linear", kLinear}, {"yarn", kYarn}});
}

void set_rope_scale(Settings& settings, Text value) {
  if (to_float(value) <= 0) throw expected("a number above 0", value);
  settings.scheduler.engine.rope.frequency_scale = 1 / to_float(value);
}

template <float RopeOptions::* field>
void set_frequency(Settings& settings, Text value) {
  if (to_float(value) < 0) throw expected("a number from 0 up", value);
  settings.scheduler.engine.rope.*field = to_float(value);
}

template <float RopeOptions::* field>
void set_yarn(Settings& settings, Text value) {
  settings.scheduler.engine.rope.*field = to_float(value);
}

// Adds the kinds in one --spec-type to those given so far, and "none" clears them. All of
// llama-server's ngram-* types map to Reprise's one n-gram lookup.
void add_draft_kinds(Settings& settings, Text value) {
  using enum engine::DraftKind;
  settings.may_use_mtp = false;
  for (const std::string& name : to_list(value)) {
    if (name == "draft-eagle3" || name == "draft-dspark") {
      settings.unsupported_draft_kind = name;
      continue;
    }
    const auto kind = to_choice<engine::DraftKind>(name, {{"none", kNone},
                                                          {"draft-simple", kModel},
                                                          {"draft-mtp", kMtp},
                                                          {"draft-dflash", kDflash},
                                                          {"ngram-simple", kNgram},
                                                          {"ngram-map-k", kNgram},
                                                          {"ngram-map-k4v", kNgram},
                                                          {"ngram-mod", kNgram},
                                                          {"ngram-cache", kNgram}});
    if (kind == kNone) {
      settings.draft_kinds.clear();
      settings.unsupported_draft_kind.clear();
    } else {
      settings.draft_kinds.insert(kind);
    }
  }
}

constexpr Flag kEngine[] = {
    {"-c, --ctx-size", "N", "CTX_SIZE",
     "tokens of context; 0 is the trained context (as much of that as fits)",
     [](Settings& s, Text v) { s.context = to_tokens(v, 0); }},
    {"-np, --parallel", "N", "N_PARALLEL", "requests that run at once (4)", set_parallel},
    {"-t, --threads", "N", "THREADS", "threads for replies (the performance cores)",
     [](Settings& s, Text v) { s.threads = to_int(v, kAnyInt, kMostThreads); }},
    {"-tb, --threads-batch", "N", "", "threads for prompts (as --threads)",
     [](Settings& s, Text v) { s.batch_threads = to_int(v, kAnyInt, kMostThreads); }},
    {"-b, --batch-size", "N", "BATCH",
     "prompt tokens that several GPUs work on at once, and a bound on -ub (2048)",
     [](Settings& s, Text v) { s.batch = to_tokens(v, 1); }},
    {"-ub, --ubatch-size", "N", "UBATCH",
     "tokens in a micro-batch (512, or 2048 with weights in RAM beside a GPU)",
     [](Settings& s, Text v) { s.micro_batch = to_tokens(v, 1); }},
    {"-fa, --flash-attn", "[on|off|auto]", "FLASH_ATTN", "flash attention (auto)",
     [](Settings& s, Text v) { s.scheduler.engine.flash_attention = to_flash_attention(v); }},
    {"-ctk, --cache-type-k", "TYPE", "CACHE_TYPE_K", "type of attention keys, such as q8_0 (f16)",
     [](Settings& s, Text v) { s.scheduler.engine.key_type = to_cache_type(v); }},
    {"-ctv, --cache-type-v", "TYPE", "CACHE_TYPE_V", "type of attention values (f16)",
     [](Settings& s, Text v) { s.scheduler.engine.value_type = to_cache_type(v); }},
    {"--swa-full", "", "SWA_FULL",
     "size sliding windows for the whole context; the cache works without it",
     [](Settings& s, Text) { s.scheduler.engine.full_window = true; }},
    {"--embedding, --embeddings", "", "EMBEDDINGS", "serve embeddings too",
     [](Settings& s, Text) { s.scheduler.engine.embeddings = true; }},
    {"--rerank, --reranking", "", "RERANKING", "serve /v1/rerank, with a model that ranks",
     [](Settings& s, Text) {
       s.scheduler.engine.embeddings = true;
       s.scheduler.engine.pooling = engine::Pooling::kRank;
     }},
    {"--context-shift | --no-context-shift", "", "CONTEXT_SHIFT",
     "gives a warning: the context is never shifted, and a reply ends when it is full",
     [](Settings& s, Text v) {
       if (to_bool(v))
         s.warnings.emplace_back(
             "--context-shift has no effect: a reply ends when the context is full");
     }},
    {"--pooling", "MODE", "POOLING", "of embeddings: none, mean, cls, last or rank (the model's)",
     set_pooling},
};

constexpr Flag kRope[] = {
    {"--rope-scaling", "MODE", "ROPE_SCALING_TYPE", "none, linear or yarn", set_rope_scaling},
    {"--rope-scale", "X", "ROPE_SCALE", "stretch the context X times", set_rope_scale},
    {"--rope-freq-scale", "X", "ROPE_FREQ_SCALE", "the same, as 1/X",
     set_frequency<&RopeOptions::frequency_scale>},
    {"--rope-freq-base", "X", "ROPE_FREQ_BASE", "the base frequency",
     set_frequency<&RopeOptions::frequency_base>},
    {"--yarn-orig-ctx", "N", "YARN_ORIG_CTX", "YaRN's context before stretching",
     [](Settings& s, Text v) { s.scheduler.engine.rope.yarn_context = to_tokens(v, 0); }},
    {"--yarn-ext-factor", "X", "YARN_EXT_FACTOR", "its share of extrapolation",
     set_yarn<&RopeOptions::yarn_extrapolation>},
    {"--yarn-attn-factor", "X", "YARN_ATTN_FACTOR", "its scale of attention",
     set_yarn<&RopeOptions::yarn_attention>},
    {"--yarn-beta-fast", "X", "YARN_BETA_FAST", "the start of its ramp",
     set_yarn<&RopeOptions::yarn_beta_fast>},
    {"--yarn-beta-slow", "X", "YARN_BETA_SLOW", "the end of its ramp",
     set_yarn<&RopeOptions::yarn_beta_slow>},
};

void set_draft_cost(Settings& settings, Text value) {
  const float cost = to_float(value);
  const bool is_share = cost > 0 && cost <= 1;
  if (!is_share) throw expected("a number above 0 and at most 1", value);
  settings.scheduler.engine.draft.token_cost = cost;
}

constexpr Flag kDraft[] = {
    {"--spec-type", "TYPE,...", "SPEC_TYPE",
     "draft-mtp, draft-dflash, draft-simple, or any of llama-server's ngram-* types; repeat for "
     "more (lookup, and the model's MTP layer)",
     add_draft_kinds},
    {"--spec-default", "", "", "the same as --spec-type ngram-mod",
     [](Settings& s, Text) { s.draft_kinds.insert(engine::DraftKind::kNgram); }},
    {"-md, --model-draft, --spec-draft-model", "FILE", "SPEC_DRAFT_MODEL",
     "a small model to draft with, a file with the MTP layer, Gemma 4's assistant, or DFlash",
     [](Settings& s, Text v) { s.scheduler.engine.draft.model = to_path(v); }},
    {"-hfd, -hfrd, --hf-repo-draft, --spec-draft-hf", "OWNER/REPO[:QUANT]", "SPEC_DRAFT_HF_REPO",
     "the same, from Hugging Face", [](Settings& s, Text v) { s.hub_draft = to_hub_model(v); }},
    {"-ngld, --gpu-layers-draft, --n-gpu-layers-draft, --spec-draft-ngl", "N", "N_GPU_LAYERS_DRAFT",
     "its layers on the GPU (all)",
     [](Settings& s, Text v) { s.scheduler.engine.draft.gpu_layers = to_gpu_layers(v); }},
    {"-devd, --device-draft, --spec-draft-device", "NAME,...", "",
     "its GPUs, or none (the model's)",
     [](Settings& s, Text v) { s.scheduler.engine.draft.devices = to_devices(v); }},
    {"--spec-draft-n-max, --draft, --draft-n, --draft-max", "N", "SPEC_DRAFT_N_MAX, DRAFT_MAX",
     "most tokens in a draft (by its type)",
     [](Settings& s, Text v) { s.scheduler.engine.draft.most_tokens = to_int(v, 0); }},
    {"--spec-draft-n-min, --draft-min, --draft-n-min", "N", "SPEC_DRAFT_N_MIN, DRAFT_MIN",
     "a shorter draft is dropped (0)",
     [](Settings& s, Text v) { s.scheduler.engine.draft.least_tokens = to_int(v, 0); }},
    {"--spec-draft-p-min, --draft-p-min", "X", "SPEC_DRAFT_P_MIN",
     "a draft ends before a less likely token (by its type)",
     [](Settings& s, Text v) { s.scheduler.engine.draft.least_probability = to_float(v); }},
    {"--spec-draft-cost", "X", "SPEC_DRAFT_COST",
     "the share of a step that a drafted token costs; set, a request's drafts repeat (measured)",
     set_draft_cost},
};

}  // namespace

std::vector<FlagGroup> engine_flags() {
  return {{"Engine", kEngine},
          {"RoPE, where the model's own values are the defaults", kRope},
          {"Speculative decoding", kDraft}};
}

}  // namespace reprise::cli
