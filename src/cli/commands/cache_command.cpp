#include "cli/commands/cache_command.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <format>

#include "base/error.h"
#include "cli/args/command_line.h"
#include "cli/cache_aliases.h"
#include "cli/number_text.h"
#include "cli/values.h"
#include "storage/disk/clear.h"
#include "storage/response_store.h"

namespace reprise::cli {
namespace fs = std::filesystem;
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* kCacheUsage =
    R"(Usage: reprise cache ACTION [--model NAME] [--cache-dir FOLDER] [--json]
Works on a cache folder, also while servers use it.

  list     what it holds for each model, its settings and scope
  verify   reads every entry and the index; the exit status is 2 if any is damaged
  clear    deletes the entries and remembered replies, also from those servers' memory

  --model NAME         clear only one model, by its name in `list`, in a router or in --alias
  --cache-dir FOLDER   as for the server ($LLAMA_ARG_CACHE_DIR, $XDG_CACHE_HOME/reprise or
                       ~/.cache/reprise)
  --json               prints one JSON object
)";

// What an action has to print, in both forms, and the exit status.
struct ActionResult {
  std::string text;
  Json json;
  int status = EXIT_SUCCESS;
};

std::string utc(fs::file_time_type time) {
  const auto since_epoch = std::chrono::file_clock::to_sys(time);
  return std::format("{:%FT%TZ}", std::chrono::floor<std::chrono::seconds>(since_epoch));
}

// Prints a row for each tree. A tree holds the entries of one model with one set of settings, in
// one scope, which is the group of callers who may share cached state.
ActionResult list(const fs::path& folder) {
  constexpr std::string_view kRow = "{:<10}{:>7}{:>11}{:>10}{:>8}{:>13}{:>12}  {:<22}{}\n";
  const storage::Inventory inventory = storage::list_folder(folder);
  storage::Tally all{.entries = inventory.unreadable};
  Json trees = Json::array();
  std::string table;
  for (const storage::TreeSummary& tree : inventory.trees) {
    all.entries += tree.spans + tree.checkpoints;
    all.bytes += tree.bytes;
    table += fmt::format(kRow, tree.root.hex().substr(0, 8), tree.paths, tree.tokens, tree.longest,
                         tree.spans, tree.checkpoints, size_text(tree.bytes), utc(tree.written),
                         tree.model.empty() ? "not recorded" : tree.model);
    trees.push_back({{"root", tree.root.hex()},
                     {"model", tree.model.empty() ? Json() : Json(tree.model)},
                     {"paths", tree.paths},
                     {"tokens", tree.tokens},
                     {"longest", tree.longest},
                     {"spans", tree.spans},
                     {"checkpoints", tree.checkpoints},
                     {"bytes", tree.bytes},
                     {"written", utc(tree.written)}});
  }

  std::string text = fmt::format("{} entries, {}\n", all.entries, size_text(all.bytes));
  if (!table.empty()) {
    text += fmt::format(kRow, "root", "paths", "tokens", "longest", "spans", "checkpoints", "size",
                        "last written", "model") +
            table;
  }
  if (inventory.unreadable > 0) {
    text +=
        fmt::format("{} cannot be read; `reprise cache verify` says why.\n", inventory.unreadable);
  }
  return {text,
          {{"entries", all.entries},
           {"bytes", all.bytes},
           {"unreadable", inventory.unreadable},
           {"trees", trees}}};
}

ActionResult verify(const fs::path& folder) {
  const auto [checked, faults] = storage::verify_folder(folder);
  std::string text = fmt::format("{} entries, {}; faults: {}\n", checked.entries,
                                 size_text(checked.bytes), faults.size());
  Json listed = Json::array();
  for (const auto& [file, problem] : faults) {
    text += fmt::format("  {}: {}\n", file, problem);
    listed.push_back({{"file", file}, {"problem", problem}});
  }
  if (!faults.empty()) text += "A server takes each for a miss, and repairs it when it meets it.\n";
  return {text,
          {{"entries", checked.entries}, {"bytes", checked.bytes}, {"faults", listed}},
          faults.empty() ? EXIT_SUCCESS : kExitFoundFault};
}

// Returns the name under which the cache has entries for the model `name`, or throws an Error.
// `name` may be that name itself or a recorded alias. It may also lack ".gguf", because a router
// lists NAME.gguf as NAME even before it has served that file and recorded the alias.
std::string stored_name(const fs::path& folder, const std::string& name) {
  for (const std::string& model : {name, model_with_alias(folder, name).value_or(name + ".gguf")}) {
    if (!storage::entry_files(folder, model).empty()) return model;
  }
  throw Error::invalid(
      "--model", fmt::format("no entry is of {:?}; `reprise cache list` has the names", name));
}

ActionResult clear(const fs::path& folder, const std::optional<std::string>& name) {
  const std::optional<std::string> model = name ? stored_name(folder, *name) : name;
  const auto [entries, bytes] = storage::clear_folder(folder, model);
  storage::ResponseStore({.folder = folder}).clear(model);
  return {fmt::format("deleted {} entries, {}\n", entries, size_text(bytes)),
          {{"entries", entries}, {"bytes", bytes}}};
}

// Returns the folder in --cache-dir, or else the server's default. A named folder must exist and
// must not be the state-v* folder inside one. Otherwise a mistyped name would be reported as
// undamaged or as cleared.
fs::path choose_folder(const std::optional<std::string>& named) {
  if (!named) return cache_folder(parse_command_line({}));
  fs::path folder = to_path(*named);
  if (!fs::is_directory(folder)) {
    throw Error::invalid("--cache-dir", folder.string() + " is not a folder");
  }
  if (fs::canonical(folder).filename().string().starts_with("state-v")) {
    throw Error::invalid("--cache-dir", "name the folder above " + folder.string());
  }
  return folder;
}

// Any other word is refused, including the server's flags. If `clear -hf REPO` were accepted, it
// would clear every model while seeming to clear only that one.
std::function<ActionResult(const fs::path&)> choose_action(CommandWords words) {
  if (words == CommandWords{"list"}) return list;
  if (words == CommandWords{"verify"}) return verify;
  const std::optional<std::string> model = take_value(words, "--model");
  if (words == CommandWords{"clear"})
    return [model](const fs::path& folder) { return clear(folder, model); };
  const std::string given = fmt::format("{}", fmt::join(words, " "));
  throw Error::invalid("cache", fmt::format("expected list, verify or clear, not {:?}; see "
                                            "`reprise cache --help`",
                                            given));
}

}  // namespace

int cache_command(CommandWords words) {
  if (take_help_switch(words)) {
    fmt::print("{}", kCacheUsage);
    return EXIT_SUCCESS;
  }
  const bool as_json = take_switch(words, "--json");
  const std::optional<std::string> named = take_value(words, "--cache-dir");
  const auto action = choose_action(words);
  const fs::path folder = choose_folder(named);

  const ActionResult result = action(folder);
  if (as_json) {
    Json json{{"folder", folder.string()}};
    json.update(result.json);
    fmt::print("{}\n", json.dump(2, ' ', false, Json::error_handler_t::replace));
  } else {
    fmt::print("{}: {}", folder.string(), result.text);
  }
  return result.status;
}

}  // namespace reprise::cli
