#include "cli/args/aws_credentials.h"

#include <algorithm>
#include <cctype>
#include <map>
#include <string>
#include <string_view>

#include "base/error.h"
#include "cli/args/values.h"

namespace reprise::cli {
namespace {

// By the names of the variables. The file has the same names in small letters.
using CredentialValues = std::map<std::string, std::string>;

constexpr const char* kAccessKey = "AWS_ACCESS_KEY_ID";
constexpr const char* kSecretKey = "AWS_SECRET_ACCESS_KEY";
constexpr const char* kSessionToken = "AWS_SESSION_TOKEN";

// A comment takes a whole line, or follows white space.
std::string_view without_comment(std::string_view line) {
  for (std::size_t i = 0; i < line.size(); ++i) {
    const bool follows_space = i == 0 || line[i - 1] == ' ' || line[i - 1] == '\t';
    if (follows_space && (line[i] == '#' || line[i] == ';')) return line.substr(0, i);
  }
  return line;
}

CredentialValues read_profile(const std::string& path, const std::string& profile) {
  std::string text;
  try {
    text = to_file_text(path);
  } catch (const Error& error) {
    throw Error::invalid(kAccessKey, std::string("must be set for --cache-url, or be in a "
                                                 "credentials file: ") +
                                         error.what());
  }
  std::ranges::replace(text, '\r', '\n');
  CredentialValues values;
  bool is_wanted = false;
  for (const std::string& whole : split(text, '\n')) {
    const std::string_view line = without_comment(whole);
    if (line.starts_with('[')) {
      is_wanted = trimmed(line.substr(1, line.find(']') - 1)) == profile;
    } else if (const std::size_t at = line.find_first_of("=:"); is_wanted && at != line.npos) {
      std::string name(trimmed(line.substr(0, at)));
      for (char& c : name) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
      values[name] = trimmed(line.substr(at + 1));
    }
  }
  return values;
}

storage::Credentials to_credentials(CredentialValues values, const std::string& where) {
  for (const char* name : {kAccessKey, kSecretKey}) {
    if (values[name].empty()) throw Error::invalid(name, "must be set for --cache-url" + where);
  }
  for (const char* name : {kAccessKey, kSecretKey, kSessionToken}) {  // they go into headers
    if (std::ranges::any_of(values[name], [](unsigned char c) { return std::isgraph(c) == 0; })) {
      throw Error::invalid(name, "has a space or a control character in it" + where);
    }
  }
  return {values[kAccessKey], values[kSecretKey], values[kSessionToken]};
}

}  // namespace

std::function<storage::Credentials()> aws_credentials() {
  CredentialValues given;
  for (const char* name : {kAccessKey, kSecretKey, kSessionToken}) given[name] = variable(name);
  if (!given[kAccessKey].empty() || !given[kSecretKey].empty()) {
    return [given] { return to_credentials(given, ""); };
  }
  const std::string named = variable("AWS_SHARED_CREDENTIALS_FILE");
  const std::string path = to_path(named.empty() ? "~/.aws/credentials" : named).string();
  const std::string profile = variable("AWS_PROFILE").empty() ? "default" : variable("AWS_PROFILE");
  // Reading a few lines costs less than a request, and misses no change.
  return [path, profile] {
    return to_credentials(read_profile(path, profile), ", in [" + profile + "] of " + path);
  };
}

}  // namespace reprise::cli
