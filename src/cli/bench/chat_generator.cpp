#include "cli/bench/chat_generator.h"

#include <fmt/format.h>

#include <vector>

#include "cli/values.h"

namespace reprise::cli::bench {
namespace {

constexpr std::string_view kStoryRequest = "\nWrite a new story of 2,000 words.";

constexpr std::string_view kCommonWords =
    "able account across after air animal answer apple area arm autumn bank basket beach bell bird "
    "black board boat book bottle bread bridge bright brother build butter call camp carry castle "
    "chair change child circle city clean clock cloud coast cold copper corner count cover cross "
    "dance dark deep desert dinner doctor door draw dream drive early earth east engine evening "
    "fair family farm father field find fire fish floor flower follow forest fresh friend garden "
    "gate glass gold grass green ground grow hand harbor heavy hill history hold horse hour house "
    "iron island journey keep key kitchen lake lamp large late learn letter light line listen long "
    "machine map market measure metal milk minute money month moon morning mountain music narrow "
    "night north number ocean office open orange paper party path picture plain plant pocket quiet "
    "rain reach record red rich river road rock room round salt sand school season shadow ship "
    "short signal silver sister sleep slow small snow soft song sound south spring square star "
    "station stone storm street strong summer table teach thin ticket tower town train travel tree "
    "valley village voice walk wall warm watch water west wheel white wide wind window winter wood "
    "work yard year yellow young";

Json chat_message(const char* role, const std::string& content) {
  return {{"role", role}, {"content", content}};
}

}  // namespace

std::string ChatGenerator::words(std::size_t length) {
  constexpr int kSentenceWords = 12;
  static const std::vector<std::string> kAll = split(kCommonWords, ' ');
  std::string text;
  while (text.size() < length) {
    if (!text.empty()) text += random_() % kSentenceWords == 0 ? ". " : " ";
    text += kAll[random_() % kAll.size()];
  }
  return text + '.';
}

BenchChat ChatGenerator::open(std::size_t length) {
  BenchChat chat{.id = fmt::format("{:010}", random_() % 10'000'000'000U)};
  chat.messages.push_back(chat_message("system", chat.id + ' ' + words(length * 3 / 4)));
  chat.messages.push_back(chat_message("user", words(length / 4).append(kStoryRequest)));
  return chat;
}

void ChatGenerator::add_step(BenchChat& chat, std::size_t length) {
  constexpr std::size_t kReplyLength = 30;
  chat.messages.push_back(chat_message("assistant", words(kReplyLength)));
  chat.messages.push_back(chat_message("user", words(length).append(kStoryRequest)));
}

void ChatGenerator::edit_step(BenchChat& chat, int step) {
  // The opening is messages 0 and 1, and a step's output is the second of its two messages.
  auto& content = chat.messages.at(3 + (2 * step)).at("content").get_ref<std::string&>();
  const std::size_t length = content.size() - kStoryRequest.size();
  content = content.substr(0, length / 2) + ' ' + words(length / 2).append(kStoryRequest);
}

}  // namespace reprise::cli::bench
