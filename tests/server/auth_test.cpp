#include "server/http/auth.h"

#include <gtest/gtest.h>

namespace reprise::server {
namespace {

std::optional<Scope> scope_for(const Auth& auth, const char* authorization, const char* api_key) {
  const std::optional<Caller> caller = auth.identify(authorization, api_key);
  return caller ? std::optional(caller->scope) : std::nullopt;
}

TEST(Auth, WarnsOnlyBeyondLoopbackWithoutAKey) {
  for (const char* host : {"127.0.0.1", "127.1.2.3", "localhost", "::1"}) {
    EXPECT_EQ(Auth({.host = host}).warning().empty(), can_tell_users()) << host;
  }
  for (const char* host : {"0.0.0.0", "::", "192.0.2.1", "127.example"}) {
    EXPECT_NE(Auth({.host = host}).warning().find("--api-key"), std::string::npos) << host;
    EXPECT_EQ(Auth({.host = host, .keys = {"k"}}).warning(), "") << host;
  }
}

TEST(Auth, KnowsItsOwnNamesOnLoopback) {
  const Auth auth({.allowed_hosts = {"LLM.example:8443", "https://other.example/"}});
  for (const char* host :
       {"", "localhost", "LocalHost:8080", "127.0.0.1:1", "[::1]:8080", "host.docker.internal:8080",
        "llm.example", "llm.example:80", "other.example"}) {
    EXPECT_TRUE(auth.allows_host(host)) << host;
  }
  for (const char* host : {"example", "localhost.example", "127.0.0.1.example", "xllm.example"}) {
    EXPECT_FALSE(auth.allows_host(host)) << host;
    EXPECT_TRUE(Auth({.allowed_hosts = {"*"}}).allows_host(host)) << host;
    EXPECT_TRUE(Auth({.host = "0.0.0.0"}).allows_host(host)) << host;
  }
}

TEST(Auth, AllowsItsOwnOriginAndTheListedOnes) {
  const Auth auth({.cors_origins = {"https://App.example:443/chat", " other.example:3000"}});
  for (const char* origin :
       {"", "http://localhost:8080", "https://app.example", "http://other.example:3000",
        "http://localhost", "https://127.0.0.1:3000", "http://[::1]:5173", "http://tauri.localhost",
        "app://obsidian.md", "vscode-webview://1a2b", "file://"}) {
    EXPECT_TRUE(auth.allows_origin(origin, "localhost:8080")) << origin;
  }
  for (const char* origin : {"null", "http://other.example", "http://localhost.example",
                             "HTTP://example", "chrome-extension://abc", "ipfs://abc",
                             "http://app.example", "https://app.example.example"}) {
    EXPECT_FALSE(auth.allows_origin(origin, "localhost:8080")) << origin;
    EXPECT_TRUE(Auth({.cors_origins = {"*"}}).allows_origin(origin, "localhost:8080")) << origin;
  }
}

TEST(Auth, FindsAKeyInEitherHeader) {
  const Auth auth({.keys = {"one", "two", ""}});
  const std::optional<Scope> one = scope_for(auth, "Bearer one", "");
  ASSERT_TRUE(one);
  EXPECT_EQ(scope_for(auth, "bearer  one", ""), one);
  EXPECT_EQ(scope_for(auth, "one", ""), one);
  EXPECT_EQ(scope_for(auth, "Bearer unused", "one"), one);
  EXPECT_NE(scope_for(auth, "", "two").value(), one);
  for (const char* wrong : {"", "Bearer", "Bearer on", "Bearer one1", "Bearer ONE"}) {
    EXPECT_EQ(scope_for(auth, wrong, ""), std::nullopt) << wrong;
  }
}

TEST(Auth, TellsKeysApartOnlyWhereThereAreSeveral) {
  EXPECT_EQ(Auth({.keys = {"one"}}).identify("one", "").value().quota_key, std::nullopt);
  const Auth sharing({.keys = {"one", "two"}, .keys_share_cache = true});
  const Caller one = sharing.identify("one", "").value();
  EXPECT_TRUE(one.is_owner);
  EXPECT_NE(one.quota_key.value(), sharing.identify("two", "").value().quota_key.value());
}

TEST(Auth, BelievesANamedScopeOnlyFromItsRouter) {
  const Connection claim{.remote = {"192.0.2.1", 1}, .routed_scope = Scope().hex()};
  EXPECT_NE(Auth({}).identify("", "", claim).value().scope, Scope());
  const Auth routed({.socket = "socket"});
  EXPECT_EQ(routed.identify("", "", claim).value().scope, Scope());
  EXPECT_NE(routed.identify("", "").value().scope, Scope());
}

// The values are from sha256sum. Stored state is lost if they change.
TEST(Auth, DerivesScopesAsTheFormatSays) {
  EXPECT_EQ(scope_for(Auth({.owner_token = "mine"}), "Bearer mine", ""), Scope());
  const Connection far{.remote = {"::ffff:192.0.2.1", 1}, .local = {"::ffff:192.0.2.2", 1}};
  EXPECT_EQ(Auth({}).identify("", "", far).value().scope.hex(), "9b5183108b51f10d0433d646022cb85a");
  EXPECT_EQ(scope_for(Auth({.keys = {"one"}, .keys_share_cache = true}), "one", ""), Scope());
  const Scope one = Auth({.keys = {"one"}}).identify("one", "").value().scope;
  EXPECT_EQ(one.hex(), "d92d16b2b3adfcd99c22d8c1df6b0e8f");
  EXPECT_EQ(salted(one, "pepper").hex(), "a9566ebde250bb1d7943217ce98dd59f");
  EXPECT_EQ(salted(one, ""), one);
  EXPECT_NE(salted(Scope(), "one"), one);
}

}  // namespace
}  // namespace reprise::server
