#include "cli/commands/check_report.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <array>

#include "cli/number_text.h"

namespace reprise::cli {
namespace {

using Json = nlohmann::ordered_json;

struct VerdictWording {
  const char* name;    // in the JSON report
  const char* answer;  // in the text report
};

VerdictWording wording(Verdict verdict) {
  constexpr std::array<VerdictWording, 4> kByVerdict{{
      {"identical", "yes, to the last bit"},
      {"within_rounding", "yes, within the rounding of two cold prefills"},
      {"different", "NO"},
      {"inconclusive", "CANNOT TELL, as the control would pass too"},
  }};
  return kByVerdict.at(static_cast<std::size_t>(verdict));
}

std::string exactness_text(const Exactness& found) {
  return fmt::format(
      "Warm equals cold: {}\n"
      "  state, restored and saved again   {}\n"
      "  largest gap in the logits         {:.3g} (at most {:.3g})\n"
      "  the same with a wrong state       {:.3g} (must be more)\n",
      wording(found.verdict()).answer, found.same_bytes ? "the same bytes" : "other bytes",
      found.gap, found.bound, found.control_gap);
}

std::string self_test_text(const std::vector<std::string>& faults) {
  if (faults.empty()) return "Self-test: passed\n";
  return fmt::format("Self-test: FAILED\n  {}\n", fmt::join(faults, "\n  "));
}

std::string serving_text(const ServingGaps& found) {
  std::string text =
      fmt::format("Other ways to the same reply agree: {}\n", found.all_agree() ? "yes" : "NO");
  for (const ServingGaps::Path& path : found.paths) {
    text += fmt::format("  {:<34}{} (under {:.3g})\n", path.description,
                        path.gap ? fmt::format("{:.3g}", *path.gap) : "did not run", found.bound());
  }
  return text + fmt::format("  {:<34}{:.3g}\n", "after a wrong prompt", found.control);
}

Json serving_json(const ServingGaps& found) {
  Json gaps = Json::object();
  for (const ServingGaps::Path& path : found.paths)
    gaps[path.name] = path.gap ? Json(*path.gap) : Json();
  return {{"agrees", found.all_agree()},
          {"gaps", gaps},
          {"bound", found.bound()},
          {"control_gap", found.control}};
}

std::string copy_rows(const std::string& what, const CopyTimes& times) {
  if (times.bytes == 0) return "";
  const auto row = [&](const char* action, double seconds) {
    return fmt::format("  {:<20}{:>11}{:>10.2f} ms{:>8.1f} GiB/s{:>8.2f} times a memcpy's time\n",
                       action + what, size_text(times.bytes), 1000 * seconds,
                       in_mib(times.bytes) / 1024 / seconds, seconds / times.memcpy);
  };
  return row("save ", times.save) + row("restore ", times.restore);
}

Json copy_json(const CopyTimes& times) {
  if (times.bytes == 0) return nullptr;
  const auto figures = [&](double seconds) {
    return Json{{"seconds", seconds},
                {"bytes_per_second", static_cast<double>(times.bytes) / seconds},
                {"times_memcpy", seconds / times.memcpy}};
  };
  return {
      {"bytes", times.bytes}, {"save", figures(times.save)}, {"restore", figures(times.restore)}};
}

}  // namespace

bool CheckReport::warm_equals_cold() const {
  const Verdict verdict = exactness.verdict();
  return verdict == Verdict::kIdentical || verdict == Verdict::kWithinRounding;
}

bool CheckReport::has_passed() const {
  return self_test_faults.empty() && serving.all_agree() && warm_equals_cold();
}

std::string CheckReport::text() const {
  const double restore_seconds = copies.spans.restore + copies.checkpoint.restore;
  return fmt::format(
      "Model: {}\nDevices: {}\n\n{}\n{}\n{}\n"
      "{} tokens take {:.3f} s to prefill, and {:.3f} s to restore from RAM\n{}{}\n"
      "Restored decodes at {:.3f} of fresh\n"
      "  {:.1f} against {:.1f} tokens a second, over {} tokens each\n",
      model, devices, self_test_text(self_test_faults), serving_text(serving),
      exactness_text(exactness), tokens, prefill_seconds, restore_seconds,
      copy_rows("spans", copies.spans), copy_rows("checkpoint", copies.checkpoint), decode.ratio,
      decode.restored, decode.fresh, decode.tokens);
}

std::string CheckReport::json() const {
  const Json report{{"model", model},
                    {"devices", devices},
                    {"tokens", tokens},
                    {"read_seconds", prefill_seconds},
                    {"passed", has_passed()},
                    {"self_test_faults", self_test_faults},
                    {"serving", serving_json(serving)},
                    {"warm_equals_cold", warm_equals_cold()},
                    {"exactness",
                     {{"verdict", wording(exactness.verdict()).name},
                      {"same_bytes", exactness.same_bytes},
                      {"gap", exactness.gap},
                      {"bound", exactness.bound},
                      {"control_gap", exactness.control_gap}}},
                    {"spans", copy_json(copies.spans)},
                    {"checkpoint", copy_json(copies.checkpoint)},
                    {"decode",
                     {{"tokens", decode.tokens},
                      {"fresh_per_second", decode.fresh},
                      {"restored_per_second", decode.restored},
                      {"ratio", decode.ratio}}}};
  return report.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace reprise::cli
