// Fuzzes the parser of one entry, which is a file of a cache folder. Any input must either be
// refused with an Error, or give an entry that makes sense and survives being written and read
// again.
#include <span>
#include <sstream>
#include <string>
#include <string_view>

#include "base/error.h"
#include "fuzz/seal.h"
#include "fuzz/target.h"
#include "storage/entry.h"

namespace reprise::fuzz {
namespace {

// Returns whether the bytes were accepted as an entry.
bool reads(const std::string& bytes) {
  std::istringstream in(bytes);
  storage::Entry entry;
  std::string payload;
  try {
    entry = storage::read_header(in);
    if (entry.payload_bytes > bytes.size()) return false;  // every caller has such a bound
    payload.resize(entry.payload_bytes);
    storage::read_payload(in, entry, std::as_writable_bytes(std::span(payload)));
  } catch (const Error&) {
    return false;
  }
  require(0 <= entry.from && entry.from <= entry.start && entry.from <= entry.to(),
          "positions are in order");
  require(entry.is_checkpoint || entry.start < entry.to(), "a span has a token of its own");

  std::stringstream again;
  storage::write_entry(again, entry, std::as_bytes(std::span(payload)));
  require(again.tellp() == in.tellg(), "it is written back at the size that was read");
  const storage::Entry copy = storage::read_header(again);
  require(copy.name() == entry.name() && copy.tokens == entry.tokens &&
              copy.payload_sum == entry.payload_sum,
          "it is written back as the same entry");
  return true;
}

}  // namespace

bool run(std::string_view input) {
  reads(std::string(input));
  return reads(sealed(input, /*chains=*/false));
}

}  // namespace reprise::fuzz
