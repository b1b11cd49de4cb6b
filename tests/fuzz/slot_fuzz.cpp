// Fuzzes the parser of slot files, from the headers to each payload. The file is restored for a
// model whose root key is zero.
#include <filesystem>
#include <fstream>
#include <string_view>

#include "base/error.h"
#include "fuzz/seal.h"
#include "fuzz/target.h"
#include "storage/prefetch.h"
#include "storage/slot_file.h"
#include "support/temp_folder.h"

namespace reprise::fuzz {
namespace {

// Checks what the code that restores a slot takes for granted.
void check(const storage::SlotContents& slot) {
  Position covered = 0;
  for (const storage::Located& located : slot.entries) {
    require(located.entry.from == covered, "entries leave no gap");
    require(located.entry.is_checkpoint ? located.to == covered : located.to > covered,
            "only a span has tokens");
    require(located.entry.payload_bytes < slot.bytes - located.offset, "a payload is in the file");
    covered = located.to;
  }
  require(covered == length(slot.tokens), "the spans hold all the tokens");
}

// Returns whether the bytes were accepted as a slot file.
bool reads(std::string_view bytes) {
  static const testing::TempFolder folder;
  const std::filesystem::path file = folder.path / "slot";
  std::filesystem::remove(file);  // some file systems flush a file that is truncated
  std::ofstream(file, std::ios::binary) << bytes;
  try {
    const storage::SlotContents slot = storage::read_slot(file, /*roots=*/{});
    check(slot);
    storage::BufferPool pool(0);
    for (const storage::Located& entry : slot.entries)
      storage::read_checked(entry, slot.tokens, pool);
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

bool run(std::string_view input) {
  reads(input);
  return reads(sealed(input, /*chains=*/true));
}

}  // namespace reprise::fuzz
