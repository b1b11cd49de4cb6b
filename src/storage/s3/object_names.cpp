#include "storage/s3/object_names.h"

#include <algorithm>
#include <charconv>
#include <format>
#include <utility>

namespace reprise::storage {
namespace {

constexpr int kFinest = 4;                // the level whose intervals are one position
constexpr int kMostRounds = kFinest + 1;  // each round lists finer intervals
constexpr std::size_t kTopDigits = 4;     // level 0 has four digits, and the others one
constexpr std::size_t kLevelChars = 10;   // a digit, eight of the hash, and a dash
// The length of a name's place, which is the part that spells the position.
constexpr std::size_t kPlaceChars = kTopDigits - 1 + ((kFinest + 1) * kLevelChars);

// The number of positions in an interval of this level.
constexpr Position width(int level) {
  return 1 << (4 * (kFinest - level));
}

// Parses a position in hex. Returns -1 if that fails.
Position from_hex(std::string_view digits) {
  Position position = -1;
  std::from_chars(digits.data(), digits.data() + digits.size(), position, 16);
  return position;
}

// Collects the position's digits from the start of a name.
Position position_in_name(const std::string& name) {
  std::string digits = name.substr(0, kTopDigits);
  for (int level = 1; level <= kFinest; ++level) {
    digits += name[kTopDigits - 1 + (level * kLevelChars)];
  }
  return from_hex(digits);
}

std::string format_prefix() {
  return std::format("state-v{}/", kFormatVersion);
}

}  // namespace

ObjectNames::ObjectNames(Key root, TokenView prompt)
    : root_(root), folder_(format_prefix() + root.hex() + '/') {
  extend_keys(keys_, prompt);
}

std::string ObjectNames::prefix_of(Interval interval) const {
  std::string prefix = folder_;
  for (int level = 0; level <= interval.level; ++level) {
    const Position index = interval.start / width(level);
    prefix += level == 0 ? std::format("{:04x}", index) : std::format("{:x}", index % 16);
    prefix += keys_[index * width(level)].hex().substr(0, 8) + '-';
  }
  return prefix;
}

// After the place come a letter for the kind, the entry's end, and the key of all tokens up to that
// end. A span's place is the position after its first token, so spans that fork at one position get
// different prefixes.
std::string ObjectNames::key_of(const Entry& entry) const {
  std::vector keys{entry.from_key};
  extend_keys(keys, entry.tokens);
  const Position place = entry.is_checkpoint ? entry.from : entry.from + 1;
  const char checkpoint = entry.is_landmark ? 'l' : 'c';
  return std::format("{}{}{:08x}-{}", prefix_of({place, kFinest}),
                     entry.is_checkpoint ? checkpoint : 's', entry.to(), keys.back().hex());
}

// Parses a listed name. Returns nothing if it is malformed, or if the entry does not start on the
// prompt's path.
std::optional<Located> ObjectNames::locate(const S3::Object& object) const {
  constexpr std::size_t kEndChars = 10;  // the kind, eight digits of the end, and a dash
  const std::string& name = object.name;
  if (name.size() < kPlaceChars + kEndChars) return std::nullopt;
  const Position place = position_in_name(name);
  const Position to = from_hex(name.substr(kPlaceChars + 1, 8));
  const std::optional<Key> to_key = Key::from_hex(name.substr(kPlaceChars + kEndChars));
  const std::string key = folder_ + name;
  if (!to_key || place < 1 || place > std::min(end(), to) || to - place >= kMostEntryTokens ||
      !key.starts_with(prefix_of({place, kFinest}))) {
    return std::nullopt;
  }
  const bool is_checkpoint = name[kPlaceChars] != 's';
  const bool is_whole = to <= end() && keys_[to] == to_key;
  if (is_checkpoint && (!is_whole || to != place)) return std::nullopt;
  const Position from = is_checkpoint ? place : place - 1;
  const Entry entry{
      .is_checkpoint = is_checkpoint,
      .is_landmark = name[kPlaceChars] == 'l',
      .root = root_,
      .from_key = keys_[from],
      .from = from,
      .payload_bytes = object.bytes - std::min(object.bytes, header_bytes(to - from))};
  return Located{.file = key, .entry = entry, .to = to, .shared = is_whole ? to : from};
}

// The listing of `interval` was cut off after the key `last`. This adds to `intervals` the finer
// ones that cover the rest. Other conversations fill a page only where they leave the path, and the
// finer intervals after that place hold none of their entries.
void ObjectNames::add_unlisted(Interval interval, const std::string& last,
                               std::vector<Interval>& intervals) const {
  if (interval.level == kFinest) return;
  const Position stop = std::min(interval.start + width(interval.level) - 1, end());
  for (Interval part{interval.start, interval.level + 1}; part.start <= stop;
       part.start += width(part.level)) {
    const std::string prefix = prefix_of(part);
    if (last.starts_with(prefix)) {
      add_unlisted(part, last, intervals);
    } else if (prefix > last) {
      intervals.push_back(part);
    }
  }
}

std::vector<Located> ObjectNames::find(Position since, const Lister& list) const {
  std::vector<Interval> intervals;
  for (Position start = since - (since % width(0)); start <= end(); start += width(0)) {
    intervals.push_back({start, 0});
  }
  std::vector<Located> found;
  for (int round = 0; round < kMostRounds && !intervals.empty(); ++round) {
    std::vector<S3::Query> queries;
    queries.reserve(intervals.size());
    for (const Interval interval : intervals) {
      queries.push_back(
          {prefix_of(interval), interval.start < since ? prefix_of({since, kFinest}) : ""});
    }
    const std::vector<Interval> listed = std::exchange(intervals, {});
    for (std::size_t i = 0; const S3::Page& page : list(queries)) {
      for (const S3::Object& object : page.objects) {
        if (auto located = locate(object)) found.push_back(std::move(*located));
      }
      const std::string last = page.objects.empty() ? "" : page.objects.back().name;
      if (page.is_cut)
        add_unlisted(listed[i], std::max(folder_ + last, queries[i].after), intervals);
      ++i;
    }
  }
  return found;
}

std::string note_key(Key name) {
  return format_prefix() + "notes/" + name.hex();
}

}  // namespace reprise::storage
