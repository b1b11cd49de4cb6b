// The rows of the flag table (see flags.h) for llama-server's flags that Reprise accepts and
// ignores, so that existing command lines keep working. Each row's help says why the flag is not
// needed, and is logged at the start. None of these flags would change a reply.
#include "cli/args/flags.h"

namespace reprise::cli {
namespace {

constexpr Text kCheckpoints = "checkpoints are placed by their measured cost, within --cache-ram";
constexpr Text kNoSlots = "one cache holds all conversations, whichever slot served them";
constexpr Text kDraftPlace = "a draft model is placed by -ngld and -devd alone";
constexpr Text kAffinity = "threads run on the process's CPUs, which taskset sets";
constexpr Text kPriority = "threads have the process's priority, which nice sets";
constexpr Text kPolling = "threads wait for work as ggml does by default";
constexpr Text kDraftSettings = "a draft model takes the main model's threads and KV types";
constexpr Text kLookup = "n-gram lookup chooses its own lengths, up to --spec-draft-n-max";
constexpr Text kLookupFiles = "n-grams are looked up in the conversation itself";
constexpr Text kCpuSampling = "tokens are always chosen on the CPU";
constexpr Text kOwnPage = "Reprise's own page has no such settings";
constexpr Text kNoVideo = "no video is read";
constexpr Text kCors = "a page that may call the server may use every route";

constexpr Flag kUnneeded[] = {
    {"-ctxcp, --ctx-checkpoints, --swa-checkpoints", "N", "CTX_CHECKPOINTS", kCheckpoints},
    {"-cpent, --checkpoint-every-n-tokens", "N", "CHECKPOINT_EVERY_NT", kCheckpoints},
    {"-cms, --checkpoint-min-step", "N", "CHECKPOINT_MIN_SPACING_NT", kCheckpoints},
    {"--cache-idle-slots | --no-cache-idle-slots", "", "CACHE_IDLE_SLOTS", kNoSlots},
    {"-sps, --slot-prompt-similarity", "X", "", kNoSlots},
    {"--keep", "N", "", "the context is never shifted, so all of a prompt is kept"},
    {"-kvu, --kv-unified | -no-kvu, --no-kv-unified", "", "KV_UNIFIED",
     "requests always share one KV pool"},
    {"-dt, --defrag-thold", "X", "DEFRAG_THOLD", "the KV pool is packed when that pays"},
    {"-cb, --cont-batching | -nocb, --no-cont-batching", "", "CONT_BATCHING",
     "requests always join the running batch"},
    {"--warmup | --no-warmup", "", "", "a few tokens are always decoded at the start"},

    {"--metrics", "", "ENDPOINT_METRICS", "/metrics is always served"},
    {"--slots | --no-slots", "", "ENDPOINT_SLOTS", "/slots is always served, and shows no prompt"},
    {"--props", "", "ENDPOINT_PROPS", "/props is always served, and cannot be changed"},
    {"--perf | --no-perf", "", "PERF", "every reply has its timings"},
    {"--tags", "TAG,...", "TAGS", "nothing shows a model's tags"},
    {"--cors-methods", "METHOD,...", "CORS_METHODS", kCors},
    {"--cors-headers", "HEADER,...", "CORS_HEADERS", kCors},
    {"--cors-credentials | --no-cors-credentials", "", "CORS_CREDENTIALS", kCors},
    {"--ui-config, --webui-config", "JSON", "UI_CONFIG, WEBUI_CONFIG", kOwnPage},
    {"--ui-config-file, --webui-config-file", "FILE", "UI_CONFIG_FILE, WEBUI_CONFIG_FILE",
     kOwnPage},

    {"-C, --cpu-mask, -Cb, --cpu-mask-batch", "MASK", "", kAffinity},
    {"-Cr, --cpu-range, -Crb, --cpu-range-batch", "LOW-HIGH", "", kAffinity},
    {"--cpu-strict, --cpu-strict-batch", "0|1", "", kAffinity},
    {"-Cd, --cpu-mask-draft, --spec-draft-cpu-mask", "MASK", "", kAffinity},
    {"-Cbd, --cpu-mask-batch-draft, --spec-draft-cpu-mask-batch", "MASK", "", kAffinity},
    {"-Crd, --cpu-range-draft, --spec-draft-cpu-range", "LOW-HIGH", "", kAffinity},
    {"--cpu-strict-draft, --spec-draft-cpu-strict", "0|1", "", kAffinity},
    {"--cpu-strict-batch-draft, --spec-draft-cpu-strict-batch", "0|1", "", kAffinity},
    {"--prio, --prio-batch, --prio-draft, --spec-draft-prio", "N", "", kPriority},
    {"--prio-batch-draft, --spec-draft-prio-batch", "N", "", kPriority},
    {"--poll, --poll-batch, --poll-draft, --spec-draft-poll", "N", "", kPolling},
    {"--poll-batch-draft, --spec-draft-poll-batch", "N", "", kPolling},

    {"-td, --threads-draft, --spec-draft-threads", "N", "", kDraftSettings},
    {"-tbd, --threads-batch-draft, --spec-draft-threads-batch", "N", "", kDraftSettings},
    {"-ctkd, --cache-type-k-draft, --spec-draft-type-k", "TYPE", "SPEC_DRAFT_CACHE_TYPE_K",
     kDraftSettings},
    {"-ctvd, --cache-type-v-draft, --spec-draft-type-v", "TYPE", "SPEC_DRAFT_CACHE_TYPE_V",
     kDraftSettings},
    {"-otd, --override-tensor-draft, --spec-draft-override-tensor", "PATTERN=BUFFER,...", "",
     kDraftPlace},
    {"-cmoed, --cpu-moe-draft, --spec-draft-cpu-moe", "", "SPEC_DRAFT_CPU_MOE", kDraftPlace},
    {"-ncmoed, --n-cpu-moe-draft, --spec-draft-n-cpu-moe, --spec-draft-ncmoe", "N",
     "SPEC_DRAFT_N_CPU_MOE", kDraftPlace},
    {"--spec-draft-p-split, --draft-p-split", "X", "SPEC_DRAFT_P_SPLIT", "a draft never branches"},
    {"--spec-ngram-size-n, --spec-ngram-size-m, --spec-ngram-min-hits", "N", "", kLookup},
    {"--spec-ngram-mod-n-min, --spec-ngram-mod-n-max, --spec-ngram-mod-n-match", "N", "", kLookup},
    {"--spec-ngram-simple-size-n, --spec-ngram-simple-size-m, --spec-ngram-simple-min-hits", "N",
     "", kLookup},
    {"--spec-ngram-map-k-size-n, --spec-ngram-map-k-size-m, --spec-ngram-map-k-min-hits", "N", "",
     kLookup},
    {"--spec-ngram-map-k4v-size-n, --spec-ngram-map-k4v-size-m, --spec-ngram-map-k4v-min-hits", "N",
     "", kLookup},
    {"-lcs, --lookup-cache-static, -lcd, --lookup-cache-dynamic", "FILE", "", kLookupFiles},
    {"-bs, --backend-sampling", "", "BACKEND_SAMPLING", kCpuSampling},
    {"--spec-draft-backend-sampling | --no-spec-draft-backend-sampling", "",
     "SPEC_DRAFT_BACKEND_SAMPLING", kCpuSampling},
    {"--adaptive-decay", "X", "", "only the adaptive-p sampler reads it, and there is none"},
    {"--spec-draft-sampling", "MODE", "SPEC_DRAFT_SAMPLING",
     "a draft is its likeliest tokens, and replies are sampled as without it"},
    {"--video-fps, --video-timestamp-interval", "N", "VIDEO_FPS, VIDEO_TIMESTAMP_INTERVAL",
     kNoVideo},
    {"--video-ffmpeg-dir", "FOLDER", "VIDEO_FFMPEG_DIR", kNoVideo},
    {"--mtmd-batch-max-tokens", "N", "MTMD_BATCH_MAX_TOKENS", "images are encoded one at a time"},
};

}  // namespace

std::vector<FlagGroup> unneeded_flags() {
  return {{"Not needed, and accepted with a line in the log", kUnneeded, Support::kNotNeeded}};
}

}  // namespace reprise::cli
