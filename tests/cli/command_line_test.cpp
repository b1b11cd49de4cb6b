#include "cli/args/command_line.h"

#include <gmock/gmock.h>

#include <cmath>
#include <cstdlib>
#include <fstream>
#include <map>
#include <memory>

#include "base/error.h"
#include "cli/values.h"

namespace reprise::cli {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

Settings parse(std::string_view line) {
  return parse_command_line(split(line, ' '));
}

engine::EngineOptions engine_for(std::string_view line, int trained_context = 4096) {
  return scheduler_options(parse(line), trained_context, /*cores=*/6).engine;
}

TEST(CommandLine, SpellingsThatShareALetterAreDifferentFlags) {
  const std::string line = "-t 2 -tb 3 -n 5 -np 7 -ngl 9 -c 11 -ctk q8_0 -ctv q4_0 -cram 13";
  const engine::EngineOptions engine = engine_for(line);
  EXPECT_EQ(engine.threads, 2);
  EXPECT_EQ(engine.batch_threads, 3);
  EXPECT_EQ(engine.sequences, 7);
  EXPECT_EQ(engine.context, 11);
  EXPECT_EQ(engine.key_type, "q8_0");
  EXPECT_EQ(engine.value_type, "q4_0");
  EXPECT_EQ(parse(line).max_tokens, 5);
  EXPECT_EQ(parse(line).model.gpu_layers, 9);
  EXPECT_EQ(parse(line).scheduler.ram_bytes, 13U << 20U);
}

TEST(CommandLine, ARepeatedFlagTakesItsLastValueInAnySpelling) {
  EXPECT_EQ(parse("-c 1 --ctx-size 2 --ctx_size=3").context, 3);
  EXPECT_EQ(parse("-n 5 -n 20.0").max_tokens, 20);
  EXPECT_EQ(parse("-n 5 -n -1").max_tokens, std::nullopt);
  EXPECT_EQ(engine_for("-np 1 -np -1").sequences, 4);
}

TEST(CommandLine, APresetForEditorsYieldsToLaterFlags) {
  const Settings preset = parse("--fim-qwen-14b-spec");
  EXPECT_EQ(preset.hub_model.value().name(), "ggml-org/Qwen2.5-Coder-14B-Q8_0-GGUF:Q8_0");
  EXPECT_EQ(preset.scheduler.engine.draft.kind, engine::DraftKind::kModel);
  EXPECT_EQ(preset.server.port, 8012);
  EXPECT_EQ(engine_for("--fim-qwen-3b-default").micro_batch, 1024);
  EXPECT_TRUE(preset.follows_editors);
  EXPECT_FALSE(parse("--fim-qwen-3b-default --cache-reuse 0").follows_editors);
}

TEST(CommandLine, APastedOriginAddsToTheOthers) {
  EXPECT_THAT(parse("--cors-origins a,b --cors-origins c").server.cors_origins,
              ElementsAre("a", "b", "c"));
}

TEST(CommandLine, DefaultsFollowTheModelAndTheMachine) {
  EXPECT_EQ(engine_for("").context, 4096);
  EXPECT_EQ(engine_for("", 262144).context, 65536);
  EXPECT_EQ(engine_for("-c 0", 262144).context, 0);
  EXPECT_EQ(engine_for("").threads, 6);
  EXPECT_EQ(engine_for("-t 2").batch_threads, 2);
  EXPECT_EQ(engine_for("-t 2 -tb -1").batch_threads, 6);
  EXPECT_EQ(engine_for("").micro_batch, 512);
  EXPECT_EQ(engine_for("-b 128").micro_batch, 128);
  EXPECT_EQ(engine_for("-ub 4096").micro_batch, 2048);
  EXPECT_EQ(parse("").server.host, "127.0.0.1");
}

TEST(CommandLine, FlashAttentionMayStandAlone) {
  using enum engine::FlashAttention;
  EXPECT_EQ(engine_for("").flash_attention, kAuto);
  EXPECT_EQ(engine_for("-fa").flash_attention, kOn);
  EXPECT_EQ(engine_for("-fa --parallel=2").flash_attention, kOn);
  EXPECT_EQ(engine_for("-fa -np 2").sequences, 2);
  EXPECT_EQ(engine_for("-fa off").flash_attention, kOff);
  EXPECT_EQ(engine_for("-fa on --flash-attn -1").flash_attention, kAuto);
}

TEST(CommandLine, WordsAndNegativeNumbersMeanNoLimit) {
  for (const std::string layers : {"all", "auto", "-1", "-2"}) {
    EXPECT_LT(parse("-ngl 3 -ngl " + layers).model.gpu_layers, 0);
  }
  EXPECT_GT(parse("--cache-ram -1").scheduler.ram_bytes, std::size_t{1} << 60U);
  EXPECT_EQ(parse("--cache-ram 0").scheduler.ram_bytes, 0U);
  EXPECT_EQ(parse("-s 3 -s -1").sampling.seed, std::nullopt);
  EXPECT_EQ(parse("-s 4000000000").sampling.seed, 4000000000U);
}

TEST(CommandLine, ListFlagsAddUp) {
  const Sampling sampling =
      parse("-l 7+1.5 -l 8-inf --dry-sequence-breaker a --dry-sequence-breaker b").sampling;
  ASSERT_EQ(sampling.logit_bias.size(), 2U);
  EXPECT_EQ(sampling.logit_bias[0].token, 7);
  EXPECT_EQ(sampling.logit_bias[0].bias, 1.5F);
  EXPECT_EQ(sampling.logit_bias[1].bias, -INFINITY);
  EXPECT_THAT(sampling.dry_sequence_breakers, ElementsAre("a", "b"));
  EXPECT_THAT(parse("--dry-sequence-breaker none").sampling.dry_sequence_breakers, ElementsAre());
}

TEST(CommandLine, FlagsLieOverTheModelsRecommendations) {
  const std::map<std::string, std::string> header{{"general.sampling.temp", "0.600000"},
                                                  {"general.sampling.top_k", "20"},
                                                  {"general.sampling.min_p", "low"},
                                                  {"general.sampling.sequence", "top-k;min_p"}};
  const std::vector<std::string> flags{"--top-k", "40"};
  const Sampling sampling =
      recommended_sampling(parse_command_line(flags), flags, [&](const std::string& key) {
        return header.contains(key) ? std::optional(header.at(key)) : std::nullopt;
      });
  EXPECT_EQ(sampling.temperature, 0.6F);
  EXPECT_EQ(sampling.top_k, 40);
  EXPECT_EQ(sampling.min_p, Sampling{}.min_p);
  EXPECT_THAT(sampling.samplers, ElementsAre("top_k", "min_p"));
}

TEST(CommandLine, ATemplateFileLosesItsByteOrderMark) {
  const std::string path = ::testing::TempDir() + "reprise-marked.jinja";
  std::ofstream(path) << "\xEF\xBB\xBF{{ x }}";
  EXPECT_EQ(parse_command_line({{"--chat-template-file", path}}).chat_template, "{{ x }}");
}

TEST(CommandLine, ATemplateFileMayBeATokenizersConfiguration) {
  const std::string path = ::testing::TempDir() + "reprise-tokenizer_config.json";
  const auto template_in = [&](const char* json) {
    std::ofstream(path) << json;
    return parse_command_line({{"--chat-template-file", path}}).chat_template;
  };
  EXPECT_EQ(template_in(R"({"chat_template": "{{ x }}"})"), "{{ x }}");
  EXPECT_EQ(template_in(R"({"chat_template": [{"name": "tool_use", "template": "{{ y }}"},
                                              {"name": "default", "template": "{{ x }}"}]})"),
            "{{ y }}");
  EXPECT_THROW(template_in(R"({"eos_token": "</s>"})"), Error);
}

TEST(CommandLine, KeysAddUpFromListsAndFilesAsEditorsSaveThem) {
  const std::string path = ::testing::TempDir() + "reprise-keys.txt";
  std::ofstream(path) << "\xEF\xBB\xBFone\r\n\r\n# for the laptop\r\n two,2 \r# more\rthree\r";
  EXPECT_THAT(parse(R"(--api-key a,b --api-key "c,""d" --api-key-file )" + path).server.keys,
              ElementsAre("a", "b", "c,\"d", "one", "two,2", "three"));
  std::ofstream(path) << "# none yet\r\n";
  EXPECT_THAT([&] { parse("--api-key-file " + path); }, ThrowsMessage<Error>(HasSubstr("no key")));
}

TEST(CommandLine, ASwitchTakesItsLastSpelling) {
  EXPECT_FALSE(parse("--webui --no-ui").server.serves_page);
  EXPECT_TRUE(parse("--no-webui --ui").server.serves_page);
  EXPECT_FALSE(engine_for("-kvo -nkvo").offloads_kv);
  EXPECT_FALSE(parse("--no-read-ahead").scheduler.prefills_when_idle);
  EXPECT_FALSE(parse("--no-cache-prompt").cache_prompt);
  EXPECT_TRUE(parse("--jinja --no-context-shift --sleep-idle-seconds -1").warnings.empty());
  EXPECT_EQ(parse("--no-jinja --context-shift --chat-template llama3").warnings.size(), 3U);
}

TEST(CommandLine, DraftFlagsChooseOneKindInAnyOrder) {
  using enum engine::DraftKind;
  const std::map<std::string, engine::DraftKind> cases{
      {"", kNgram},
      {"--spec-type ngram-map-k4v", kNgram},
      {"--spec-default", kNgram},
      {"--spec-type ngram-mod --spec-type none", kNone},
      {"-md small.gguf", kModel},
      {"-hfd a/b --spec-type draft-eagle3", kNgram},
      {"-hf a/b --spec-type draft-dflash", kDflash},
      {"-md head.gguf --spec-type draft-mtp", kMtp},
      {"-hfd a/b --spec-type draft-simple,ngram-cache", kModel},
      {"--spec-type draft-mtp --spec-type ngram-mod", kMtp}};
  for (const auto& [line, kind] : cases) EXPECT_EQ(engine_for(line).draft.kind, kind) << line;

  const auto draft = engine_for("--draft-max 5 --draft-min 2 --draft-p-min 0.5 -ngld 3").draft;
  EXPECT_EQ(draft.most_tokens, 5);
  EXPECT_EQ(draft.least_tokens, 2);
  EXPECT_EQ(draft.least_probability, 0.5F);
  EXPECT_EQ(draft.gpu_layers, 3);
}

TEST(CommandLine, FlagsThatBearOnOthersDoSoWhereverTheyStand) {
  EXPECT_EQ(parse("-hff x.gguf -hf a/b:Q8_0").hub_model->quant, "x.gguf");
  EXPECT_EQ(parse(R"(--chat-template-kwargs {"enable_thinking":false} -rea auto)").chat.thinking,
            false);
  EXPECT_THAT(parse("--rpc a:1 --rpc b:2").rpc_servers, ElementsAre("a:1", "b:2"));
  EXPECT_EQ(parse("--no-mmproj --mmproj eyes.gguf").model.projector.path, "");
  EXPECT_EQ(parse("--lora-init-without-apply --lora a").model.adapters.at(0).scale, 0);
  EXPECT_THAT(parse(R"(--dry-sequence-breaker \n\d)").sampling.dry_sequence_breakers,
              ElementsAre("\n\\d"));
  EXPECT_THAT(parse(R"(--dry-sequence-breaker \n --no-escape)").sampling.dry_sequence_breakers,
              ElementsAre("\\n"));
}

TEST(CommandLine, ValuesWithPartsAreParsedAsLlamaServerParsesThem) {
  const engine::ModelOptions model =
      parse(R"(-ts 3/1,0.5 --lora-scaled C:\a.gguf:0.5,b:-1 -ot (?=a)b=CPU -dev none)").model;
  EXPECT_THAT(model.tensor_split, ElementsAre(3, 1, 0.5));
  EXPECT_EQ(model.adapters.at(0).path, R"(C:\a.gguf)");
  EXPECT_EQ(model.adapters.at(1).scale, -1);
  EXPECT_EQ(model.tensor_overrides.at(0).pattern, "(?=a)b");
  EXPECT_THAT(model.devices, ::testing::Optional(ElementsAre()));
  EXPECT_EQ(engine_for("--rope-scale 4").rope.frequency_scale, 0.25F);
  EXPECT_THAT(parse("--sampler-seq kt").sampling.samplers, ElementsAre("top_k", "temperature"));

  const Settings chat =
      parse(R"(--chat-template-kwargs {"enable_thinking":false,"a":[1]} --reasoning-effort low)");
  EXPECT_EQ(chat.chat.thinking, false);
  EXPECT_EQ(chat.template_arguments, R"({"a":[1],"reasoning_effort":"low"})");
}

Settings parse_with(const char* name, const char* value, std::string_view line = "") {
  setenv(name, value, /*overwrite=*/1);
  const std::unique_ptr<const char, int (*)(const char*)> unset(
      name, [](const char* n) { return unsetenv(n); });
  return parse(line);
}

TEST(CommandLine, TokensSizesAndTimesTakeUnits) {
  EXPECT_EQ(parse("-c 32k").context, 32768);
  EXPECT_EQ(parse("-c=1M").context, 1048576);
  EXPECT_EQ(parse("-n 1.5K").max_tokens, 1536);
  EXPECT_EQ(parse("-ub 2k").micro_batch, 2048);
  EXPECT_EQ(parse("--fit-ctx 64k").fit.least_context, 65536);
  EXPECT_EQ(parse("--reasoning-budget 4k").chat.thinking_budget, 4096);
  for (const std::string size : {"16384", "16G", "16g", "16GB", "16GiB", "16Gi", "16384M"})
    EXPECT_EQ(parse("--cache-ram " + size).scheduler.ram_bytes, std::size_t{16} << 30U) << size;
  EXPECT_GT(parse("--cache-ram -1").scheduler.ram_bytes, std::size_t{1} << 60U);
  EXPECT_EQ(parse("--cache-disk 0.5T").disk.bytes, std::size_t{512} << 30U);
  EXPECT_EQ(parse("--cache-disk 0G").disk.bytes, 0U);
  EXPECT_EQ(parse("--cache-write-budget 2").disk.daily_writes, std::size_t{2} << 30U);
  EXPECT_EQ(parse("--cache-write-budget 512M").disk.daily_writes, std::size_t{512} << 20U);
  EXPECT_THAT(parse("--fit-target 2G/512").fit.margins, ElementsAre(2048U << 20U, 512U << 20U));
  EXPECT_EQ(parse("--sleep-idle-seconds 10m").router.sleeps_after, std::chrono::seconds(600));
  EXPECT_EQ(parse_with("LLAMA_ARG_CTX_SIZE", "8k").context, 8192);
  EXPECT_EQ(parse_with("LLAMA_ARG_CACHE_RAM", "1 GiB").scheduler.ram_bytes, 1U << 30U);
}

TEST(CommandLine, AModelsFileNeedsNoFlag) {
  EXPECT_EQ(parse("a.gguf -c 5").model.path, "a.gguf");
  EXPECT_EQ(parse("--lora b.gguf -fa A.GGUF").model.path, "A.GGUF");
  EXPECT_EQ(parse("--mmproj b.gguf").model.path, "");
  EXPECT_EQ(parse_with("LLAMA_ARG_MODEL", "b.gguf", "a.gguf").model.path, "a.gguf");
}

TEST(Variables, StandForTheirFlags) {
  EXPECT_EQ(parse_with("LLAMA_ARG_CTX_SIZE", "99\r").context, 99);
  EXPECT_EQ(parse_with("LLAMA_ARG_CTX_SIZE", "").context, std::nullopt);
  EXPECT_TRUE(parse_with("LLAMA_ARG_MLOCK", "True").model.loading.locks);
  EXPECT_FALSE(parse_with("LLAMA_ARG_MLOCK", "0").model.loading.locks);
  EXPECT_EQ(parse_with("LLAMA_ARG_MMAP", "false").model.loading.maps, false);
  EXPECT_FALSE(parse_with("LLAMA_ARG_NO_WEBUI", "1").server.serves_page);
  EXPECT_EQ(parse_with("LLAMA_ARG_JINJA", "0").warnings.size(), 1U);
  EXPECT_THAT(parse_with("LLAMA_ARG_RERANKING", "0").notes, ElementsAre());
}

TEST(Variables, YieldToTheCommandLine) {
  EXPECT_EQ(parse_with("LLAMA_ARG_CTX_SIZE", "many", "-c 5").context, 5);
  EXPECT_THAT(parse_with("LLAMA_API_KEY", "old", "--api-key new").server.keys, ElementsAre("new"));
  EXPECT_NO_THROW(parse_with("LLAMA_ARG_CONTEXT_SHIFT", "1", "--no-context-shift"));
}

TEST(Variables, AreNamedWhenTheyAreAtFault) {
  for (const char* name : {"LLAMA_ARG_PORT", "LLAMA_ARG_MLOCK", "LLAMA_ARG_SSL_KEY_FILE"}) {
    EXPECT_THAT([&] { parse_with(name, "perhaps"); }, ThrowsMessage<Error>(HasSubstr(name)));
  }
}

TEST(CommandLine, ABadFlagIsNamedWithTheCause) {
  const std::map<std::string, std::string> cases{
      {"--nope", "unknown flag \"--nope\""},
      {"owner/repo", "-m FILE or -hf"},
      {"a.gguf b.gguf", "a.gguf and b.gguf both name a model"},
      {"-m a.gguf mmproj.gguf", "both name a model"},
      {"a.gguf -hf a/b", "both name a model"},
      {"-c", "-c: needs a value"},
      {"-m --port 1", "-m: needs a value"},
      {"-c 32kb", "-c: expected a whole number, such as 32768 or 32k, not \"32kb\""},
      {"-c k", "-c: expected a whole number"},
      {"-c 1.5", "-c: expected a whole number"},
      {"-c 4096m", "-c: expected at most"},
      {"-n -1k", "-n: expected at least"},
      {"-np 1k", "-np: expected a whole number"},
      {"--cache-ram 16X", "--cache-ram: expected a size such as"},
      {"--cache-ram -2", "--cache-ram: expected at least -1"},
      {"--cache-disk -1G", "--cache-disk: expected at least 0"},
      {"--cache-disk nan", "--cache-disk: expected a size"},
      {"--sleep-idle-seconds 5ms", "expected a whole number of seconds"},
      {"-c -5", "-c: expected at least 0"},
      {"-c 99999999999", "-c: expected at most"},
      {"-np 0", "-np: expected at least 1"},
      {"--port 65536", "--port: expected at most 65535"},
      {"--temp 0,7", "--temp: expected a number"},
      {"--temp nan", "--temp: expected a number"},
      {"-fa maybe", "-fa: expected on, off or auto"},
      {"-ctk q3", "-ctk: expected one of f32"},
      {"-l 5", "-l: expected TOKEN+BIAS"},
      {"--ctx-sise 5", "did you mean --ctx-size?"},
      {"--tools all --special", "--tools: not supported; "},
      {"--tools all --special", "--special: not supported; "},
      {"--jinja=1", "--jinja: takes no value"},
      {"--cache-write-budget -1", "--cache-write-budget: expected at least 0"},
      {"--slot-save-path nowhere", "--slot-save-path: there is no folder nowhere"},
      {"--chat-template-file .", "--chat-template-file: expected a readable file"},
      {"--api-key ,", "--api-key: holds no key"},
      {"--host /run/llm.sock", "Unix sockets"},
      {"--rope-scale 0", "--rope-scale: expected a number above 0"},
      {"-ts 1,-1", "-ts: expected numbers from 0 up"},
      {"-ot exps", "-ot: expected PATTERN=BUFFER"},
      {"--override-kv a=1", "expected TYPE:VALUE"},
      {"--chat-template my.jinja", "a file goes in --chat-template-file"},
      {"--chat-template-kwargs {a:1}", "expected a JSON object"},
      {R"(--chat-template-kwargs {"enable_thinking":"false"})", "expected true or false"},
      {"--spec-draft-cost 0", "expected a number above 0"},
      {"--spec-type draft-dflash", "needs a DFlash model"},
      {"--spec-type draft-eagle", "--spec-type: expected one of none, draft-simple"},
      {"--spec-type draft-simple", "needs a draft model"},
      {"--hf-file a.gguf", "needs -hf"},
      {"-m a.gguf -hf a/b", "give one of them"}};
  for (const auto& [line, message] : cases) {
    EXPECT_THAT([&] { parse(line); }, ThrowsMessage<Error>(HasSubstr(message))) << line;
  }
}

}  // namespace
}  // namespace reprise::cli
