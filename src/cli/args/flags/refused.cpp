// The rows of the flag table (see flags.h) for llama-server's flags that Reprise refuses, because
// ignoring them would give the user something other than what they asked for. Each row's help says
// what to do instead. A last field, after nullptr, is a value that is accepted all the same.
#include "cli/args/flags.h"

namespace reprise::cli {
namespace {

constexpr Text kProxy = "put a reverse proxy such as Caddy or nginx in front for that";
constexpr Text kNoTools = "Reprise runs no tools and calls no MCP server; let the client do that";
constexpr Text kDownload = "download the file and name it with -m or --mmproj, or use -hf";
constexpr Text kPreset = "name the model with -hf OWNER/REPO";
constexpr Text kSchema = "send response_format or json_schema in the request";
constexpr Text kControl =
    "control vectors are not applied; use llama-server, or a LoRA with --lora";
constexpr Text kSpeech = "Reprise makes no speech; use llama-tts";

constexpr Flag kRefused[] = {
    {"--skip-chat-parsing | --no-skip-chat-parsing", "", "SKIP_CHAT_PARSING",
     "chat replies are always parsed; /completion gives the raw text", nullptr, "off"},
    {"-j, --json-schema", "JSON", "", kSchema},
    {"-jf, --json-schema-file", "FILE", "", kSchema},
    {"-r, --reverse-prompt", "TEXT", "", "send stop in the request"},
    {"-sp, --special", "", "", "control tokens are not shown; send return_tokens to /completion"},
    {"--spm-infill", "", "", "build the prompt in the client, and send it to /completion"},
    {"--adaptive-target", "X", "", "there is no adaptive-p sampler; use --min-p or --mirostat",
     nullptr, "-1"},
    {"--embd-normalize", "N", "", "send embd_normalize with the request", nullptr, "2"},
    {"--kv-unified-per-slot", "N", "KV_UNIFIED_PER_SLOT",
     "any request may use all of -c; set that"},
    {"--spec-synth-len, --spec-synth-rates", "X", "SPEC_SYNTH_LEN, SPEC_SYNTH_RATES",
     "only tokens that the model chooses are accepted; `make bench BENCH=draft` times drafts"},
    {"--log-jsonl | --no-log-jsonl", "", "LOG_JSONL", "the log is text; /metrics has its figures",
     nullptr, "off"},
    {"--control-vector, --control-vector-scaled", "FILE", "", kControl},
    {"--control-vector-layer-range", "START END", "", kControl},

    {"--ssl-key-file", "FILE", "SSL_KEY_FILE", kProxy},
    {"--ssl-cert-file", "FILE", "SSL_CERT_FILE", kProxy},
    {"--api-prefix", "PATH", "API_PREFIX", kProxy},
    {"--path", "FOLDER", "STATIC_PATH", kProxy},
    {"--reuse-port", "", "REUSE_PORT",
     "give each server its own port, so that a chat finds its cache"},
    {"--media-path", "FOLDER", "", "no request reads a file; send images as data URLs"},
    {"--log-prompts-dir", "FOLDER", "", "prompts are not logged; /apply-template shows a chat's"},
    {"-ag, --agent | -no-ag, --no-agent", "", "AGENT", kNoTools, nullptr, "off"},
    {"--ui-mcp-proxy, --webui-mcp-proxy | --no-ui-mcp-proxy, --no-webui-mcp-proxy", "",
     "UI_MCP_PROXY, WEBUI_MCP_PROXY", kNoTools, nullptr, "off"},
    {"--tools", "TOOL,...", "TOOLS", kNoTools},
    {"--tools-runtime", "RUNTIME", "TOOLS_RUNTIME", kNoTools},
    {"--mcp-servers-config", "FILE", "MCP_SERVERS_CONFIG", kNoTools},
    {"--mcp-servers-json", "JSON", "MCP_SERVERS_JSON", kNoTools},

    {"-mu, --model-url", "URL", "MODEL_URL", kDownload},
    {"-mmu, --mmproj-url", "URL", "MMPROJ_URL", kDownload},
    {"-dr, --docker-repo", "NAME", "DOCKER_REPO", kDownload},
    {"--gpt-oss-20b-default, --gpt-oss-120b-default, --embd-gemma-default", "", "", kPreset},
    {"--vision-gemma-4b-default, --vision-gemma-12b-default", "", "", kPreset},
    {"-mv, --model-vocoder", "FILE", "", kSpeech},
    {"-hfv, -hfrv, --hf-repo-v", "OWNER/REPO", "LLAMA_ARG_HF_REPO_V", kSpeech},
    {"-hffv, --hf-file-v", "FILE", "LLAMA_ARG_HF_FILE_V", kSpeech},
    {"--tts-use-guide-tokens", "", "", kSpeech},

    {"-cl, --cache-list", "", "",
     "`hf cache ls` lists downloads, `reprise cache list` saved state"},
    {"--completion-bash", "", "",
     "bash's `complete -F _longopt reprise` reads the common flags from --help"},
    {"--license", "", "", "read the file LICENSE that comes with Reprise (MIT)"},
};

}  // namespace

std::vector<FlagGroup> refused_flags() {
  return {{"Refused", kRefused, Support::kRefused}};
}

}  // namespace reprise::cli
