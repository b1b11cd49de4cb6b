#include "cli/bench/bench_report.h"

#include <fmt/ranges.h>

#include <array>
#include <cmath>

#include "base/os/system.h"
#include "cli/bench/workloads.h"
#include "cli/commands/version.h"
#include "cli/number_text.h"
#include "cli/values.h"
#include "server/http/json_text.h"

namespace reprise::cli::bench {
namespace {

// A measured value, which is empty if the server did not report it.
using Figure = std::optional<double>;

// One row of the table that is printed for each workload.
struct TableRow {
  const char* label;
  Figure (*figure)(const ServerTotals&);
  std::string (*text)(double);
  bool is_cost = true;  // whether less is better
};

std::string seconds_cell(double seconds) {
  return fmt::format("{:.{}f} s", seconds, seconds < 1 ? 3 : 2);
}

constexpr std::array<TableRow, 4> kTableRows{{
    {"tokens prefilled", [](const ServerTotals& s) { return s.prefilled; }, in_thousands},
    {"mean time to first token",
     [](const ServerTotals& s) -> Figure { return s.first_token_seconds; }, seconds_cell},
    {"decode speed", [](const ServerTotals& s) { return s.decode_speed; },
     [](double speed) { return fmt::format("{:.1f} tok/s", speed); }, false},
    {"total time", [](const ServerTotals& s) -> Figure { return s.seconds; }, seconds_cell},
}};

// Joins the workloads that every server ran into one, for the table of totals. In a comparison that
// leaves out the restart, which only the first server does.
Workload total_of(const BenchReport& report) {
  Workload total{"total", "In all"};
  for (const Workload& workload : report.results.workloads) {
    if (workload.rounds.front().size() < report.servers.size()) {
      total.title += ", without the restart";
    } else {
      total.rounds.insert(total.rounds.end(), workload.rounds.begin(), workload.rounds.end());
    }
  }
  return total;
}

std::string column_name(const BenchReport& report, std::size_t server) {
  const std::string& program = report.servers[server].facts.program;
  return server > 0 && program == report.servers[0].facts.program ? "other " + program : program;
}

std::string models_warning(const BenchReport& report) {
  if (report.servers.size() < 2) return "";
  std::array models{report.servers[0].facts.model, report.servers[1].facts.model};
  for (std::size_t i = 0; i < models.size(); ++i)
    models.at(i).probe_tokens = report.results.probe_tokens.at(i);
  const std::string sign = model_difference(models[0], models[1]);
  return sign.empty() ? "" : "The two servers seem to run different models: " + sign + '.';
}

void add_server_notes(const BenchReport& report, std::size_t server,
                      std::vector<std::string>& notes) {
  const std::string name = column_name(report, server);
  const std::vector<Round> rounds = total_of(report).rounds;
  const ServerTotals sums = sum_up(rounds, server).value();
  const double asked = static_cast<double>(rounds.size()) * report.results.reply_tokens;
  if (!sums.prefilled) notes.push_back(name + " does not say how many tokens it prefills.");
  if (!sums.prompt_tokens)
    notes.push_back(name + " counts no tokens, so each event with text stands for one.");
  if (!report.servers[server].facts.context) {
    notes.push_back(fmt::format("{} does not tell its context, so {} tokens were assumed.", name,
                                in_thousands(kAssumedContext)));
  }
  if (sums.generated < asked) {
    notes.push_back(fmt::format(
        "{} generated {} of {} tokens. Total times count a reply only as far as every server went.",
        name, in_thousands(sums.generated), in_thousands(asked)));
  }
  if (sums.drafts_kept > 0) {
    notes.push_back(fmt::format("{} took {} of its {} generated tokens from drafts.", name,
                                in_thousands(sums.drafts_kept), in_thousands(sums.generated)));
  }
}

std::vector<std::string> notes_on(const BenchReport& report) {
  std::vector<std::string> notes;
  for (std::size_t i = 0; i < report.servers.size(); ++i) add_server_notes(report, i, notes);
  const Figure restart = report.results.restart_seconds;
  notes.push_back(
      restart
          ? fmt::format("Stopping and loading again took {:.1f} s, which no row counts.", *restart)
          : "There was no restart, since the benchmark did not start the server.");
  return notes;
}

std::string server_lines(const BenchReport& report, std::size_t index) {
  const auto& [facts, address, flags] = report.servers[index];
  const std::string context =
      facts.context ? fmt::format(", with a context of {}", in_thousands(*facts.context)) : "";
  return fmt::format("{} ({}), {}\n  model: {}{}\n", column_name(report, index),
                     facts.version.empty() ? "version unknown" : facts.version,
                     flags ? "started with " + *flags : "at " + address, facts.model.name, context);
}

// The ratio by which the first server did better than the second, or empty if a figure is missing.
std::string gain_cell(const TableRow& row, const std::vector<Figure>& figures) {
  if (figures.size() < 2 || !(figures[0] > 0) || !(figures[1] > 0)) return "";
  const double ratio = *figures[1] / *figures[0];
  return fmt::format("{:>9.2f}x", row.is_cost ? ratio : 1 / ratio);
}

std::string table_part(const Workload& workload, std::size_t servers) {
  const std::size_t count = workload.rounds.size();
  const Figure prompts = sum_up(workload.rounds, 0).value().prompt_tokens;
  std::string text =
      fmt::format("{}: {} request{}{}\n", workload.title, count, count == 1 ? "" : "s",
                  prompts ? fmt::format(", {} prompt tokens", in_thousands(*prompts)) : "");
  for (const TableRow& row : kTableRows) {
    text += fmt::format("  {:<26}", row.label);
    std::vector<Figure> figures;
    for (std::size_t server = 0; server < servers; ++server) {
      const std::optional<ServerTotals> sums = sum_up(workload.rounds, server);
      const Figure figure = figures.emplace_back(sums ? row.figure(*sums) : std::nullopt);
      text += fmt::format("{:>19}", figure ? row.text(*figure) : "-");
    }
    text += gain_cell(row, figures) + '\n';
  }
  return text;
}

Json whole_or_null(Figure count) {
  return count ? Json(std::llround(*count)) : Json();
}

Json sums_json(const ServerTotals& sums) {
  return {{"prompt_tokens", whole_or_null(sums.prompt_tokens)},
          {"prefilled", whole_or_null(sums.prefilled)},
          {"generated", whole_or_null(sums.generated)},
          {"drafts_kept", whole_or_null(sums.drafts_kept)},
          {"first_token_seconds", sums.first_token_seconds},
          {"decode_tokens_per_second", sums.decode_speed ? Json(*sums.decode_speed) : Json()},
          {"seconds", sums.seconds}};
}

Json workload_json(const Workload& workload, std::size_t servers) {
  Json each = Json::array();
  for (std::size_t server = 0; server < servers; ++server) {
    const std::optional<ServerTotals> sums = sum_up(workload.rounds, server);
    each.push_back(sums ? sums_json(*sums) : Json());
  }
  return {{"requests", workload.rounds.size()}, {"servers", std::move(each)}};
}

}  // namespace

std::string BenchReport::text() const {
  std::string text;
  for (std::size_t i = 0; i < servers.size(); ++i) text += server_lines(*this, i);
  text += fmt::format("Measured from this machine:\n  {}\n\n", fmt::join(machine, "\n  "));
  text += fmt::format("{:<28}", fmt::format("Replies of {} tokens", results.reply_tokens));
  for (std::size_t i = 0; i < servers.size(); ++i)
    text += fmt::format("{:>19}", column_name(*this, i));
  text += servers.size() > 1 ? "      gain\n" : "\n";
  for (const Workload& workload : results.workloads) text += table_part(workload, servers.size());
  text += table_part(total_of(*this), servers.size());
  text += fmt::format("\n{}\n", fmt::join(notes_on(*this), "\n"));
  const std::string warning = models_warning(*this);
  return warning.empty() ? text : text + "\nWarning: " + warning + '\n';
}

std::string BenchReport::json() const {
  Json out{{"machine", machine}, {"servers", Json::array()}};
  for (const auto& [facts, address, flags] : servers) {
    out["servers"].push_back(Json{{"program", facts.program},
                                  {"version", server::text_or_null(facts.version)},
                                  {"url", server::text_or_null(address)},
                                  {"flags", flags ? Json(*flags) : Json()},
                                  {"model", facts.model.name},
                                  {"context", facts.context ? Json(*facts.context) : Json()}});
  }
  out["reply_tokens"] = results.reply_tokens;
  for (const Workload& workload : results.workloads)
    out["workloads"][workload.name] = workload_json(workload, servers.size());
  out["total"] = workload_json(total_of(*this), servers.size());
  out["restart_seconds"] = results.restart_seconds ? Json(*results.restart_seconds) : Json();
  out["seconds"] = results.seconds;
  out["notes"] = notes_on(*this);
  out["warning"] = server::text_or_null(models_warning(*this));
  return out.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

std::vector<std::string> describe_machine() {
  std::vector<std::string> lines = split(version_text(), '\n');
  lines.insert(lines.begin(),
               fmt::format("{}, with {} usable cores", system_name(), usable_cores()));
  return lines;
}

}  // namespace reprise::cli::bench
