#include "cli/args/aws_credentials.h"

#include <algorithm>
#include <cctype>
#include <map>
#include <string>
#include <string_view>

#include "base/ascii.h"
#include "base/error.h"
#include "cli/args/ini.h"
#include "cli/values.h"

namespace reprise::cli {
namespace {

// Settings by their names in lower case. The files use the variables' names, such as
// aws_access_key_id.
using CredentialValues = std::map<std::string, std::string>;

constexpr const char* kAccessKey = "AWS_ACCESS_KEY_ID";
constexpr const char* kSecretKey = "AWS_SECRET_ACCESS_KEY";
constexpr const char* kSessionToken = "AWS_SESSION_TOKEN";

// The path in the environment variable `name`, or else `usual`.
std::string aws_file(const char* name, const char* usual) {
  const std::string named = env_variable(name);
  return to_path(named.empty() ? usual : named).string();
}

std::string credentials_file() {
  return aws_file("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials");
}

std::string aws_profile() {
  const std::string named = env_variable("AWS_PROFILE");
  return named.empty() ? "default" : named;
}

// Returns the values in one section of an AWS file. Throws an Error if the file cannot be read.
CredentialValues read_section(const std::string& path, const std::string& section) {
  CredentialValues values;
  for (const IniSection& found : parse_ini(read_text_file(path), IniDialect::kAws)) {
    // Compared word by word, because "profile NAME" may have any number of spaces.
    if (!found.name || split(*found.name, ' ') != split(section, ' ')) continue;
    for (const auto& [key, value] : found.values) values[to_lower(key)] = value;
  }
  return values;
}

CredentialValues read_profile(const std::string& path, const std::string& profile) try {
  return read_section(path, profile);
} catch (const Error& error) {
  throw Error::invalid(
      kAccessKey,
      std::string("must be set for --cache-url, or be in a credentials file: ") + error.what());
}

std::string region_in(const std::string& path, const std::string& section) try {
  return read_section(path, section)["region"];
} catch (const Error&) {
  return "";  // both files are optional
}

// Validates `values`. `where` is appended to an error's message, to say where they came from.
storage::Credentials to_credentials(CredentialValues values, const std::string& where) {
  const auto value = [&](const char* name) { return values[to_lower(name)]; };
  for (const char* name : {kAccessKey, kSecretKey}) {
    if (value(name).empty()) throw Error::invalid(name, "must be set for --cache-url" + where);
  }
  for (const char* name : {kAccessKey, kSecretKey, kSessionToken}) {  // these go into HTTP headers
    if (std::ranges::any_of(value(name), [](unsigned char c) { return std::isgraph(c) == 0; })) {
      throw Error::invalid(name, "has a space or a control character in it" + where);
    }
  }
  return {value(kAccessKey), value(kSecretKey), value(kSessionToken)};
}

}  // namespace

std::function<storage::Credentials()> aws_credentials() {
  if (!first_env_variable({kAccessKey, kSecretKey}).empty()) {
    CredentialValues given;
    for (const char* name : {kAccessKey, kSecretKey, kSessionToken})
      given[to_lower(name)] = env_variable(name);
    return [given] { return to_credentials(given, ""); };
  }
  // The file is read on every call. That costs less than the request which follows, and misses no
  // change.
  return [path = credentials_file(), profile = aws_profile()] {
    return to_credentials(read_profile(path, profile), ", in [" + profile + "] of " + path);
  };
}

std::string aws_region() {
  const std::string profile = aws_profile();
  // In the config file a profile's section is [profile NAME], but the default may also be
  // [default].
  const std::string config = aws_file("AWS_CONFIG_FILE", "~/.aws/config");
  for (const std::string& region :
       {env_variable("AWS_REGION"), env_variable("AWS_DEFAULT_REGION"),
        region_in(credentials_file(), profile), region_in(config, "profile " + profile),
        profile == "default" ? region_in(config, profile) : ""}) {
    if (!region.empty()) return region;
  }
  return "";
}

}  // namespace reprise::cli
