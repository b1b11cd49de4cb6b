#include "server/explain/outline.h"

#include <gtest/gtest.h>

namespace reprise::server {
namespace {

TEST(Outline, ParsesTheRequestAgainInTheCallersScope) {
  const ParsedChat chat{.conversation = {.scope = {1, 2}},
                        .parse = [](const Field&) { return ParsedChat(); }};
  const Outline outline = outline_of(chat, std::make_shared<const Json>(Json::object()));
  EXPECT_EQ(outline.conversation().scope, chat.conversation.scope);
}

}  // namespace
}  // namespace reprise::server
