#include "storage/slot_writer.h"

#include <exception>
#include <random>
#include <utility>

#include "base/error.h"
#include "base/os/failure.h"
#include "base/os/files.h"

namespace reprise::storage {
namespace fs = std::filesystem;
namespace {

// Throws with errno's message unless a stream's operation succeeded.
void require_io(bool condition) {
  if (!condition) throw errno_failure();
}

}  // namespace

SlotWriter::SlotWriter(fs::path file, Roots roots)
    : file_(std::move(file)),
      partial_(file_.parent_path() / (".partial-" + std::to_string(std::random_device()()))),
      out_(partial_, std::ios::binary),
      roots_(roots) {
  attempt([&] {
    require_io(out_.is_open());
    // A client sees this error, so it must not name the server's path as make_private_or_throw()
    // does.
    if (!make_private(partial_)) throw system_failure("cannot keep other users out");
  });
}

SlotWriter::~SlotWriter() {
  out_.close();
  std::error_code ignored;
  fs::remove(partial_, ignored);
}

template <typename Step>
void SlotWriter::attempt(Step step) {
  try {
    step();
  } catch (const std::exception& error) {
    throw Error::failed("cannot write " + file_.filename().string() + ": " + error.what());
  }
}

void SlotWriter::add(const Block& block) {
  const auto from = static_cast<Position>(keys_.size() - 1);
  Entry entry{.is_checkpoint = block.is_checkpoint,
              .is_landmark = block.is_landmark,
              .root = roots_.exact,
              .from_key = keys_.back(),
              .from = from,
              .parent = roots_.lineage,
              .start = from,
              .producers = block.producers};
  if (!block.is_checkpoint) entry.tokens.assign(block.path.begin() + from, block.path.end());
  attempt([&] { write_entry(out_, entry, block.payload.bytes()); });
  extend_keys(keys_, block.path);
}

std::uint64_t SlotWriter::finish(const ImageFiles& images) {
  add({.is_checkpoint = true});  // the end marker
  for (const auto& [end, image] : images) {
    const Entry entry{.is_checkpoint = true, .root = roots_.exact, .from = end, .start = end};
    const std::string bytes = image();
    attempt([&] { write_entry(out_, entry, std::as_bytes(std::span(bytes))); });
  }
  const auto bytes = static_cast<std::uint64_t>(out_.tellp());
  attempt([&] {
    out_.close();
    require_io(out_.good());
    sync_file(partial_);  // or a power cut could lose both this file and the one that it replaces
    replace_file(partial_, file_);
  });
  return bytes;
}

}  // namespace reprise::storage
