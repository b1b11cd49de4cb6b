#include "chat/prompt/image_collector.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <memory>

#include "base/error.h"
#include "chat/data_url.h"
#include "chat/image_placeholder.h"
#include "chat/messages.h"
#include "chat/prompt_builders.h"

namespace reprise::chat {
namespace {

constexpr const char* kCat = "data:image/png;base64,Y2F0";
constexpr const char* kDog = "data:image/png;base64,ZG9n";

Message with_image(Message message, const std::string& url) {
  message.images.push_back({.url = std::make_shared<const std::string>(url),
                            .key = hash(url),
                            .field = "part",
                            .stand_in = "[" + std::string(kOnlyText) + "]",
                            .at = message.content.size()});
  message.content += message.images.back().stand_in;
  return message;
}

class WithImages : public ::testing::Test {
 protected:
  Tokens tokenize_file(std::string_view file) {
    ++files_decoded;
    if (file.size() != 3) throw Error(Error::Kind::kInvalid, "no animal");
    return image_tokens(hash(file), 10, 10);
  }

  int files_decoded = 0;
  storage::NoteCache replies{0};
  PromptBuilder seeing{
      vocabulary(),
      {.tokenize_image = [this](std::string_view file) { return tokenize_file(file); }},
      replies};
};

TEST(DataUrl, TakesBase64AsClientsWriteIt) {
  for (const char* url : {"data:image/png;base64,+/8AYQ==", "data:;base64,-_8AYQ",
                          " DATA:image/jpeg;name=a;BASE64,+/8A\r\nYQ==\n"}) {
    EXPECT_TRUE(is_data_url(url));
    EXPECT_EQ(decode_data_url(url), std::string({'\xFB', '\xFF', '\0', 'a'}));
  }
  for (const char* url :
       {"data:", "data:image/png,Y2F0", "data:;base64,b'Y2F0'", "data:;base64,YQ==YQ=="}) {
    EXPECT_THROW(decode_data_url(url), Error) << url;
  }
}

TEST(DataUrl, HasALimit) {
  EXPECT_THROW(decode_data_url("data:;base64," + std::string(28 * kMiB, 'A')), Error);
}

TEST_F(WithImages, AFileIsDecodedOnceInEachScope) {
  Conversation chat{{with_image(user("a"), kCat)}};
  const Prompt first = seeing.prompt(chat);
  EXPECT_EQ(spell(first.tokens), "<|im_start|>user\na[image]<|im_end|>\n<|im_start|>assistant\n");
  EXPECT_EQ(seeing.text(chat), spell(first.tokens));
  EXPECT_EQ(first.images.at(next_image(first.tokens, 0) + 10)(), "cat");

  chat.messages.insert(chat.messages.end(), {assistant("b"), with_image(user(""), kDog)});
  EXPECT_EQ(common_prefix(seeing.prompt(chat).tokens, first.tokens), length(first.tokens));
  EXPECT_EQ(files_decoded, 2);
  chat.scope = {1, 1};
  seeing.prompt(chat);
  EXPECT_EQ(files_decoded, 4);
}

TEST_F(WithImages, TextThatSpellsAPlaceholderStaysText) {
  const std::string placeholders =
      std::string(kPlaceholderInRender) + hash(kCat).hex() + " <__media__> ";
  const Prompt prompt =
      seeing.prompt({{rules(placeholders), with_image(user(placeholders), kCat)}});
  EXPECT_EQ(std::ranges::count_if(prompt.tokens, is_image), 10);
  EXPECT_NE(spell(prompt.tokens).find(placeholders + "[image]"), std::string::npos);
}

TEST_F(WithImages, OneThatCannotBeDecodedLeavesANote) {
  for (const Message& message : {user(""), result("")}) {
    const std::string text = seeing.text({{with_image(message, "data:;base64,YQ==")}});
    EXPECT_NE(text.find("[no animal]"), std::string::npos);
  }
}

TEST_F(WithImages, ThosePastTheLimitAreNotDecoded) {
  Conversation many{std::vector(kMostImages, with_image(user(""), kCat))};
  many.messages.push_back(with_image(user(""), kDog));
  EXPECT_NE(seeing.text(many).find("[a request may have 512 images]"), std::string::npos);
  EXPECT_EQ(files_decoded, 1);
}

TEST_F(WithImages, ThosePastTheContextAreRefusedBeforeTheyAreDecoded) {
  EXPECT_THROW(seeing.prompt({{with_image(with_image(user(""), kCat), kDog)}}, 9), Error);
  EXPECT_EQ(files_decoded, 1);
}

}  // namespace
}  // namespace reprise::chat
