#include "storage/entry.h"

#include <gtest/gtest.h>

#include <limits>
#include <sstream>

#include "base/error.h"

namespace reprise::storage {
namespace {

const Entry kSpan{.root = {1, 2}, .from_key = {3, 4}, .from = 7, .tokens = {5, 6, 7}, .start = 8};

std::string written() {
  std::ostringstream out;
  write_entry(out, kSpan, std::as_bytes(std::span("payload", 7)));
  return out.str();
}

std::string payload_of(const std::string& bytes) {
  std::istringstream in(bytes);
  const Entry entry = read_header(in);
  EXPECT_EQ(entry.name(), kSpan.name());
  std::string payload(entry.payload_bytes, '\0');
  read_payload(in, entry, std::as_writable_bytes(std::span(payload)));
  return payload;
}

TEST(Entry, EveryChangedOrMissingByteIsNoticed) {
  const std::string whole = written();
  EXPECT_EQ(payload_of(whole), "payload");
  EXPECT_EQ(whole.size(), kSpan.header_bytes() + 7);
  for (std::size_t at = 0; at < whole.size(); ++at) {
    std::string changed = whole;
    changed[at] ^= 1;
    EXPECT_THROW(payload_of(changed), Error) << at;
    EXPECT_THROW(payload_of(whole.substr(0, at)), Error) << at;
  }
}

TEST(Entry, ThatEndsPastTheLastPositionIsDamaged) {
  constexpr Position kLate = std::numeric_limits<Position>::max() - 1;
  std::stringstream bytes;
  write_entry(bytes, {.from = kLate, .tokens = {5, 6, 7}, .start = kLate}, {});
  EXPECT_THROW(read_header(bytes), Error);
}

TEST(Key, DoesNotDependOnWhereSpansWereCut) {
  const Tokens tokens{1, 2, 3, 4};
  std::vector<Key> whole;
  extend_keys(whole, tokens);
  std::vector tail{whole[2]};
  extend_keys(tail, slice(tokens, 2, 4));
  EXPECT_EQ(tail.back(), whole.back());
  EXPECT_NE(whole[3], whole[4]);
  EXPECT_EQ(Key::from_hex(whole[4].hex()), whole[4]);
  EXPECT_EQ(Key::from_hex(std::string(32, 'G')), std::nullopt);
}

}  // namespace
}  // namespace reprise::storage
