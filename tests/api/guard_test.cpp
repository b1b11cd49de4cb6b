#include "api/guard.h"

#include <gtest/gtest.h>

namespace reprise::api {
namespace {

TEST(Guard, WarnsOnlyBeyondLoopbackWithoutAKey) {
  for (const char* host : {"127.0.0.1", "127.1.2.3", "localhost", "::1"}) {
    EXPECT_EQ(Guard({.host = host}).warning(), "") << host;
  }
  for (const char* host : {"0.0.0.0", "::", "192.0.2.1", "127.example"}) {
    EXPECT_NE(Guard({.host = host}).warning().find("--api-key"), std::string::npos) << host;
    EXPECT_EQ(Guard({.host = host, .keys = {"k"}}).warning(), "") << host;
  }
}

TEST(Guard, KnowsItsOwnNamesOnLoopback) {
  const Guard guard({.allowed_hosts = {"LLM.example:8443", "https://other.example/"}});
  for (const char* host : {"", "localhost", "LocalHost:8080", "127.0.0.1:1", "[::1]:8080",
                           "llm.example", "llm.example:80", "other.example"}) {
    EXPECT_TRUE(guard.allows_host(host)) << host;
  }
  for (const char* host : {"example", "localhost.example", "127.0.0.1.example", "xllm.example"}) {
    EXPECT_FALSE(guard.allows_host(host)) << host;
    EXPECT_TRUE(Guard({.allowed_hosts = {"*"}}).allows_host(host)) << host;
    EXPECT_TRUE(Guard({.host = "0.0.0.0"}).allows_host(host)) << host;
  }
}

TEST(Guard, AllowsItsOwnOriginAndTheListedOnes) {
  const Guard guard({.cors_origins = {"https://App.example:443/chat", " localhost:3000"}});
  for (const char* origin :
       {"", "http://localhost:8080", "https://app.example", "http://localhost:3000"}) {
    EXPECT_TRUE(guard.allows_origin(origin, "localhost:8080")) << origin;
  }
  for (const char* origin : {"null", "http://localhost", "http://localhost:8081",
                             "http://app.example", "https://app.example.example"}) {
    EXPECT_FALSE(guard.allows_origin(origin, "localhost:8080")) << origin;
    EXPECT_TRUE(Guard({.cors_origins = {"*"}}).allows_origin(origin, "localhost:8080")) << origin;
  }
}

TEST(Guard, FindsAKeyInEitherHeader) {
  const Guard guard({.keys = {"one", "two", ""}});
  const std::optional<Scope> one = guard.identify("Bearer one", "");
  ASSERT_TRUE(one);
  EXPECT_EQ(guard.identify("bearer  one", ""), one);
  EXPECT_EQ(guard.identify("one", ""), one);
  EXPECT_EQ(guard.identify("Bearer unused", "one"), one);
  EXPECT_NE(guard.identify("", "two").value(), one);
  for (const char* wrong : {"", "Bearer", "Bearer on", "Bearer one1", "Bearer ONE"}) {
    EXPECT_EQ(guard.identify(wrong, ""), std::nullopt) << wrong;
  }
}

// The values are from sha256sum. Stored state is lost if they change.
TEST(Guard, DerivesScopesAsTheFormatSays) {
  EXPECT_EQ(Guard({}).identify("Bearer any", ""), Scope());
  EXPECT_EQ(Guard({.keys = {"one"}, .keys_share_cache = true}).identify("one", ""), Scope());
  const Scope one = Guard({.keys = {"one"}}).identify("one", "").value();
  EXPECT_EQ(one.hex(), "d92d16b2b3adfcd99c22d8c1df6b0e8f");
  EXPECT_EQ(salted(one, "pepper").hex(), "a9566ebde250bb1d7943217ce98dd59f");
  EXPECT_EQ(salted(one, ""), one);
  EXPECT_NE(salted(Scope(), "one"), one);
}

}  // namespace
}  // namespace reprise::api
