#include "cli/cache_aliases.h"

#include <fstream>
#include <set>
#include <system_error>

#include "base/key.h"

namespace reprise::cli {
namespace {

// Each alias has a file of its own, which holds the model's name, so servers that start together
// need no lock. The file is named by a hash, because an alias may contain any character.
std::filesystem::path alias_file(const std::filesystem::path& folder, const std::string& alias) {
  return folder / "aliases" / hash(alias).hex();
}

}  // namespace

void record_aliases(const Settings& settings, const std::string& model) {
  if (settings.disk.bytes == 0U) return;
  const std::filesystem::path folder = cache_folder(settings);
  std::set<std::string> aliases(settings.aliases.begin(), settings.aliases.end());
  aliases.insert(settings.alias);
  for (const std::string& alias : aliases) {
    if (alias.empty() || model_with_alias(folder, alias).value_or(alias) == model) continue;
    const std::filesystem::path file = alias_file(folder, alias);
    std::error_code ignored;
    std::filesystem::create_directory(file.parent_path(), ignored);
    std::ofstream(file, std::ios::binary) << model;
  }
}

std::optional<std::string> model_with_alias(const std::filesystem::path& folder,
                                            const std::string& alias) {
  std::string model;
  std::getline(std::ifstream(alias_file(folder, alias), std::ios::binary), model, '\0');
  return model.empty() ? std::nullopt : std::optional(model);
}

}  // namespace reprise::cli
