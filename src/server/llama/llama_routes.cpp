// The routes of llama-server that do not run the model: /props, /models, /tokenize, /detokenize and
// /apply-template.
#include <nlohmann/json.hpp>

#include <algorithm>
#include <ctime>

#include "chat/prompt/prompt_builder.h"
#include "scheduler/engine_client.h"
#include "server/fields/conversations.h"
#include "server/fields/request_fields.h"
#include "server/fields/token_fields.h"
#include "server/http/errors.h"
#include "server/protocol/reply_json.h"
#include "server/routes.h"

namespace reprise::server {
namespace {

// Returns a token's piece as a string if it is valid UTF-8, and otherwise as an array of bytes.
Json piece_json(const std::string& piece) {
  if (to_valid_utf8(piece) == piece) return piece;
  return std::vector<unsigned char>(piece.begin(), piece.end());
}

bool sees_images(const Service& service) {
  return service.generates_text() && service.prompt_builder().sees_images();
}

// Returns `chat_template_caps`, by which editors turn their features on. It describes what a
// request may contain. That is more than the template itself accepts, because we convert messages
// to a form that it does accept.
Json template_caps(const Service& service) {
  if (!service.generates_text()) return Json::object();
  const chat::PromptBuilder& chats = service.prompt_builder();
  const std::optional<chat::ToolFormat>& tools = chats.format().tools;
  const auto mentions = [&](std::initializer_list<const char*> variables) {
    return std::ranges::any_of(variables, [&](const char* name) {
      return chats.template_source().find(name) != std::string::npos;
    });
  };
  return {
      {"supports_string_content", true},
      {"supports_typed_content", true},
      {"supports_system_role", true},
      {"supports_tools", tools.has_value()},
      {"supports_tool_calls", tools.has_value()},
      {"supports_object_arguments", tools.has_value()},
      {"supports_parallel_tool_calls", tools && !tools->next.empty()},
      {"supports_preserve_reasoning", mentions({"reasoning_content", ".thinking", "'thinking'"})},
      {"supports_reasoning_effort",
       mentions({"reasoning_effort", "thinking_effort", "reasoning_strength"})}};
}

}  // namespace

Json props(const RequestContext& call) {
  const Service& service = call.service;
  const engine::Vocabulary& vocabulary = service.vocabulary;
  const scheduler::Request defaults{.sampling = service.sampling, .max_tokens = service.max_tokens};
  return {
      {"default_generation_settings", {{"params", to_json(defaults)}, {"n_ctx", service.context}}},
      {"total_slots", service.parallel},
      {"model_alias", service.model.name},
      {"model_path", service.model.path},
      {"modalities", {{"vision", sees_images(service)}, {"audio", false}}},
      {"endpoint_slots", true},
      {"endpoint_props", false},
      {"endpoint_metrics", true},
      {"chat_template", service.generates_text() ? service.prompt_builder().template_source() : ""},
      {"chat_template_caps", template_caps(service)},
      {"bos_token", vocabulary.spelling(vocabulary.bos())},
      {"eos_token", vocabulary.spelling(vocabulary.eos())},
      {"build_info", kBuild},
      {"is_sleeping", false}};
}

Json models(const RequestContext& call) {
  const Service& service = call.service;
  const ModelCard& card = service.model;
  const Json meta{{"vocab_type", card.vocabulary_type}, {"n_vocab", service.vocabulary.size()},
                  {"n_ctx", service.context},           {"n_ctx_train", card.trained_context},
                  {"n_embd", card.embedding_width},     {"n_params", card.parameters},
                  {"size", card.weight_bytes}};
  Json inputs = Json::array({"text"});
  if (sees_images(service)) inputs.push_back("image");
  const Json architecture{{"input_modalities", inputs},
                          {"output_modalities", Json::array({"text"})}};
  const Json for_openai{{"id", card.name},
                        {"aliases", card.aliases.empty() ? std::vector{card.name} : card.aliases},
                        {"object", "model"},
                        {"created", std::time(nullptr)},
                        {"owned_by", "reprise"},
                        {"meta", meta},
                        {"tags", Json::array()},
                        {"architecture", architecture}};
  // Ollama's fields. Those that llama-server leaves empty are empty here too.
  Json details{{"format", "gguf"}, {"families", Json::array({""})}};
  for (const char* name : {"parent_model", "family", "parameter_size", "quantization_level"}) {
    details[name] = "";
  }
  Json capabilities = Json::array({service.generates_text() ? "completion" : "embedding"});
  if (sees_images(service)) capabilities.push_back("multimodal");
  Json for_ollama{
      {"name", card.name},         {"model", card.name},           {"type", "model"},
      {"tags", Json::array({""})}, {"capabilities", capabilities}, {"details", details}};
  for (const char* name : {"modified_at", "size", "digest", "description", "parameters"}) {
    for_ollama[name] = "";
  }
  return {{"models", Json::array({for_ollama})},
          {"object", "list"},
          {"data", Json::array({for_openai})}};
}

Json one_model(const Json& listed, const std::string& name) {
  auto found = std::ranges::find_if(listed, [&](const Json& one) { return one.at("id") == name; });
  if (found == listed.end()) {
    found = std::ranges::find_if(listed, [&](const Json& one) {
      return std::ranges::count(one.at("aliases"), Json(name)) > 0;
    });
  }
  if (found == listed.end())
    throw NotFound("no model is named " + quoted_for_log(name) + "; GET /v1/models lists them");
  Json model = *found;
  // Add the fields for Anthropic's clients, which use the same path.
  model.update({{"type", "model"},
                {"display_name", model["id"]},
                {"created_at", "1970-01-01T00:00:00Z"},
                {"lifecycle", "active"}});
  if (model.contains("meta")) model["max_input_tokens"] = Json(model["meta"]["n_ctx"]);
  return model;
}

// The response is built as text, since a Json value for each token would take hundreds of times the
// request's size.
Document tokenize(const RequestContext& call) {
  const Field body = call.body();
  const engine::Vocabulary& vocabulary = call.service.vocabulary;
  const engine::TokenizeOptions options{.add_special = body["add_special"].flag_or(false),
                                        .parse_special = body["parse_special"].flag_or(true)};
  const Field content = body["content"];
  const Tokens tokens = content ? parse_tokens(content, vocabulary, options) : Tokens();
  const bool with_pieces = body["with_pieces"].flag_or(false);
  std::string text = R"({"tokens":[)";
  for (const char* comma = ""; const Token token : tokens) {
    text += std::exchange(comma, ",");
    text += with_pieces
                ? to_text(Json{{"id", token}, {"piece", piece_json(vocabulary.piece(token))}})
                : std::to_string(token);
  }
  text += "]}";
  return {.type = kJsonType, .bytes = std::move(text)};
}

Json detokenize(const RequestContext& call) {
  const Field body = call.body();
  const engine::Vocabulary& vocabulary = call.service.vocabulary;
  std::string text;
  for (const Field& item : body["tokens"].items()) {
    text += vocabulary.piece(parse_token(item, vocabulary));
  }
  return {{"content", text}};
}

Json apply_template(const RequestContext& call) {
  return {
      {"prompt", call.service.prompt_builder().text(parse_openai_chat(call.body()).conversation)}};
}

}  // namespace reprise::server
