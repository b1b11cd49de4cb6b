// For each agent, these settings override the user's own for the address, the key and every model
// that the agent calls, and leave the rest alone. Timeouts allow for an hour of prefill.
//
// An agent compacts its history into a summary when the context fills up. Each comment below gives
// the tokens that the agent holds just after a compaction, and the point at which it compacts
// again. Its least_context leaves about 8,000 tokens for work between the two.
#include "cli/launch/agents.h"

namespace reprise::cli {
namespace {

// Claude Code holds 15,000 tokens, and compacts 13,000 before the room that it keeps for a reply.
// Its auto mode checks tool calls with a prompt of about 36,000 tokens. Without
// CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST, an address, key or model in the user's settings would
// override these variables.
Agent claude_agent() {
  return {.name = "claude",
          .install = "npm install -g @anthropic-ai/claude-code",
          .least_context = 65'536,
          .resume = "--continue",
          .environment = {{"ANTHROPIC_BASE_URL", "<url>"},
                          {"ANTHROPIC_AUTH_TOKEN", "<key>"},
                          {"ANTHROPIC_API_KEY", ""},
                          {"ANTHROPIC_CUSTOM_HEADERS", ""},
                          {"CLAUDE_CODE_OAUTH_TOKEN", ""},
                          {"CLAUDE_CODE_USE_ANTHROPIC_AWS", ""},
                          {"CLAUDE_CODE_USE_BEDROCK", ""},
                          {"CLAUDE_CODE_USE_FOUNDRY", ""},
                          {"CLAUDE_CODE_USE_GATEWAY", ""},
                          {"CLAUDE_CODE_USE_MANTLE", ""},
                          {"CLAUDE_CODE_USE_VERTEX", ""},
                          {"CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST", "1"},
                          {"ANTHROPIC_MODEL", "<model>"},
                          {"ANTHROPIC_DEFAULT_FABLE_MODEL", "<model>"},
                          {"ANTHROPIC_DEFAULT_HAIKU_MODEL", "<model>"},
                          {"ANTHROPIC_DEFAULT_OPUS_MODEL", "<model>"},
                          {"ANTHROPIC_DEFAULT_SONNET_MODEL", "<model>"},
                          {"ANTHROPIC_SMALL_FAST_MODEL", ""},
                          {"CLAUDE_CODE_SUBAGENT_MODEL", "<model>"},
                          {"CLAUDE_CODE_MAX_CONTEXT_TOKENS", "<context>"},
                          {"CLAUDE_CODE_MAX_OUTPUT_TOKENS", "<output>"},
                          {"ENABLE_TOOL_SEARCH", "true"},
                          {"API_TIMEOUT_MS", "3600000"},
                          {"CLAUDE_STREAM_IDLE_TIMEOUT_MS", "3600000"},
                          {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"}}};
}

// Codex holds 10,000 tokens, and compacts at 90% of the context. Its request for a compaction has
// no tools, which changes the start of the prompt. The header X-Reprise-Keep-Tools keeps them, or
// the whole history would be prefilled again. The values are TOML, whose strings accept JSON's
// escapes.
Agent codex_agent() {
  return {.name = "codex",
          .install = "npm install -g @openai/codex",
          .least_context = 24'576,
          .resume = "resume --last --include-non-interactive",
          .arguments = {"--config=model=\"<model_escaped>\"",
                        "--config=review_model=\"<model_escaped>\"",
                        "--config=model_context_window=<context>",
                        "--config=model_provider=\"reprise\"",
                        "--config=model_providers.reprise.name=\"Reprise\"",
                        "--config=model_providers.reprise.base_url=\"<url>/v1\"",
                        "--config=model_providers.reprise.env_key=\"REPRISE_API_KEY\"",
                        "--config=model_providers.reprise.stream_idle_timeout_ms=3600000",
                        "--config=model_providers.reprise.http_headers.X-Reprise-Keep-Tools=\"1\"",
                        "--config=web_search=\"disabled\"", "--config=analytics.enabled=false"},
          .environment = {{"REPRISE_API_KEY", "<key>"}}};
}

// opencode holds 9,000 tokens, and compacts where the room that it keeps for a reply begins.
Agent opencode_agent() {
  return {.name = "opencode",
          .install = "npm install -g opencode-ai",
          .least_context = 24'576,
          .resume = "--continue",
          .overlay = {.variable = "OPENCODE_CONFIG_CONTENT", .settings = R"({
  "enabled_providers": ["reprise"], "model": "reprise/local", "small_model": "reprise/local",
  "agent": {"build": {"model": "reprise/local"}, "plan": {"model": "reprise/local"},
            "general": {"model": "reprise/local"}, "explore": {"model": "reprise/local"},
            "title": {"model": "reprise/local"}, "compaction": {"model": "reprise/local"}},
  "provider": {"reprise": {
    "name": "Reprise", "npm": "@ai-sdk/openai-compatible",
    "options": {"baseURL": "<url>/v1", "apiKey": "<key_escaped>", "chunkTimeout": 3600000},
    "models": {"local": {"id": "<model_escaped>", "name": "<model_escaped>",
                         "modalities": {"input": <inputs>, "output": ["text"]},
                         "limit": {"context": <context>, "output": <output>}}}}}})"}};
}

// pi holds 23,000 tokens, and compacts 16,384 before the end of the context. Giving it another
// folder of settings would hide the user's, so an extension adds the provider. OSC7577_TOKEN is
// removed: with it, a terminal that restarts would resume the session without `reprise launch`, and
// so send it to the user's usual provider.
Agent pi_agent() {
  return {.name = "pi",
          .install = "npm install -g @earendil-works/pi-coding-agent",
          .least_context = 49'152,
          .resume = "--continue",
          .arguments = {"--extension", "<folder>/reprise.js", "--provider", "reprise", "--model",
                        "<model>"},
          .environment = {{"REPRISE_API_KEY", "<key>"}, {"OSC7577_TOKEN", ""}},
          .files = {{"reprise.js", R"(export default (pi) => pi.registerProvider("reprise", {
  "baseUrl": "<url>/v1", "api": "openai-completions", "apiKey": "$REPRISE_API_KEY",
  "models": [{"id": "<model_escaped>", "name": "<model_escaped>", "reasoning": true, "input": <inputs>,
              "thinkingLevelMap": {"off": "none"},
              "cost": {"input": 0, "output": 0, "cacheRead": 0, "cacheWrite": 0},
              "contextWindow": <context>, "maxTokens": <output>}]});)"}}};
}

// Qwen Code holds 20,000 tokens, and compacts 33,000 before the end of the context. A provider in
// its settings overrides its arguments, and only the system's settings override the user's, so the
// overlay goes into the system's.
Agent qwen_agent() {
#ifdef __APPLE__
  const char* system_settings = "/Library/Application Support/QwenCode/settings.json";
#elif defined(_WIN32)
  const char* system_settings = "C:/ProgramData/qwen-code/settings.json";
#else
  const char* system_settings = "/etc/qwen-code/settings.json";
#endif
  return {.name = "qwen",
          .install = "npm install -g @qwen-code/qwen-code",
          .least_context = 65'536,
          .resume = "--continue",
          .environment = {{"REPRISE_API_KEY", "<key>"},
                          {"OPENAI_API_KEY", "<key>"},
                          {"OPENAI_BASE_URL", "<url>/v1"},
                          {"OPENAI_MODEL", "<model>"},
                          {"QWEN_CODE_MAX_OUTPUT_TOKENS", "<output>"},
                          {"QWEN_STREAM_MAX_LIFETIME_MS", "0"},
                          {"QWEN_USAGE_STATISTICS_ENABLED", "false"}},
          .overlay = {.variable = "QWEN_CODE_SYSTEM_SETTINGS_PATH",
                      .default_file = system_settings,
                      .settings = R"({
  "security": {"auth": {"selectedType": "openai"}},
  "model": {"name": "<model_escaped>", "baseUrl": "<url>/v1"}, "fastModel": "", "compactionModel": "",
  "visionModel": "",
  "modelProviders": {"openai": [{
    "id": "<model_escaped>", "baseUrl": "<url>/v1", "envKey": "REPRISE_API_KEY",
    "generationConfig": {"contextWindowSize": <context>, "timeout": 3600000,
                         "streamIdleTimeoutMs": 3600000, "modalities": {"image": <sees_images>}}}]}})"}};
}

// aider's instructions, repository map and history take 5,000 tokens before any file is added. For
// a model that it does not know, it would sample at temperature 0 and rewrite whole files, so
// settings.yml describes the model. The map comes before the history in the prompt, so it is set to
// change only when the set of files does. A `.env` file overrides the environment, so the address
// and the key are also in extra_params, which go with every request.
Agent aider_agent() {
  return {.name = "aider",
          .install = "pipx install --python python3.12 aider-chat",
          .least_context = 8'192,
          .needs_tools = false,
          .resume = "--restore-chat-history",
          .arguments = {"--model=openai/<model>", "--weak-model=openai/<model>",
                        "--editor-model=openai/<model>", "--timeout=3600", "--no-analytics",
                        "--map-refresh=files", "--model-settings-file=<folder>/settings.yml",
                        "--model-metadata-file=<folder>/metadata.json"},
          .environment = {{"OPENAI_API_BASE", "<url>/v1"},
                          {"OPENAI_API_KEY", "<key>"},
                          {"LITELLM_LOCAL_MODEL_COST_MAP", "True"}},
          .files = {{"settings.yml", R"([{"name": "aider/extra_params", "extra_params": {
  "api_base": "<url>/v1", "api_key": "<key_escaped>", "max_tokens": <output>}},
  {"name": "openai/<model_escaped>", "use_temperature": false, "use_repo_map": true,
   "edit_format": "diff", "editor_edit_format": "editor-diff"}])"},
                    {"metadata.json", R"({"openai/<model_escaped>": {
  "litellm_provider": "openai", "mode": "chat", "max_input_tokens": <context>,
  "max_output_tokens": <output>, "input_cost_per_token": 0, "output_cost_per_token": 0}})"}}};
}

}  // namespace

std::span<const Agent> known_agents() {
  static const std::vector<Agent> kAgents{claude_agent(), codex_agent(), opencode_agent(),
                                          pi_agent(),     qwen_agent(),  aider_agent()};
  return kAgents;
}

}  // namespace reprise::cli
