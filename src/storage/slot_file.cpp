#include "storage/slot_file.h"

#include <exception>
#include <fstream>
#include <utility>

#include "base/error.h"
#include "base/os/files.h"

namespace reprise::storage {
namespace fs = std::filesystem;
namespace {

// Each image is stored as a checkpoint at the end of its tokens, with its file as the payload.
void read_images(std::istream& in, SlotContents& slot) {
  while (in.peek() != std::istream::traits_type::eof()) {
    const Entry entry = read_header(in);
    if (entry.payload_bytes > slot.bytes || entry.from > length(slot.tokens))
      throw BadEntry(kCutShort);
    const auto file = std::make_shared<std::string>(entry.payload_bytes, '\0');
    read_payload(in, entry, std::as_writable_bytes(std::span(*file)));
    slot.images[entry.from] = [file] { return *file; };
  }
}

SlotContents read_entries(const fs::path& file, Roots roots) {
  std::ifstream in = open_for_reading(file);
  if (!in || !fs::is_regular_file(file)) throw Error::failed("there is no such file");
  SlotContents slot{.bytes = fs::file_size(file)};
  std::vector keys{Key{}};
  for (std::uint64_t offset = 0;;) {
    in.seekg(static_cast<std::streamoff>(offset));
    Entry entry = read_header(in);
    slot.is_stale |= entry.root != roots.exact;
    if (slot.is_stale && entry.parent != roots.lineage) {
      throw Error::failed("it was saved with another model, KV setting or adapter scale");
    }
    if (entry.from != length(slot.tokens) || entry.from_key != keys.back()) {
      throw Error::failed("its entries are out of order");
    }
    // An empty checkpoint marks the end of the state.
    if (entry.is_checkpoint && entry.payload_bytes == 0) {
      read_images(in, slot);
      return slot;
    }
    if (entry.payload_bytes > slot.bytes) throw Error::failed("it is cut short");

    slot.tokens.insert(slot.tokens.end(), entry.tokens.begin(), entry.tokens.end());
    extend_keys(keys, slot.tokens);
    const std::uint64_t size = entry.header_bytes() + entry.payload_bytes;
    const Position to = entry.to();
    entry.tokens.clear();
    slot.entries.push_back({file, std::exchange(offset, offset + size), std::move(entry), to, to});
  }
}

}  // namespace

SlotContents read_slot(const fs::path& file, Roots roots) {
  try {
    return read_entries(file, roots);
  } catch (const std::exception& error) {
    throw Error::invalid("filename", std::string("cannot be restored: ") + error.what());
  }
}

}  // namespace reprise::storage
