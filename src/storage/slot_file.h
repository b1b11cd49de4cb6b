// A slot file holds one conversation's state. Clients save and restore it through llama-server's
// /slots API. The file is a series of entries, in the format of entry.h: the spans and checkpoints
// in order of position, then an empty checkpoint that marks the end, and then the images' files.
#pragma once

#include <filesystem>
#include <fstream>
#include <vector>

#include "base/image.h"
#include "storage/chain.h"
#include "storage/model_fingerprint.h"

namespace reprise::storage {

// Writes a slot file. The bytes go to a temporary file, so an earlier file of the same name stays
// intact until finish(). The destructor removes the temporary file if it is still there.
//
// One thread at a time may call it. Calls block on the disk, and failures throw an Error.
class SlotWriter {
 public:
  SlotWriter(std::filesystem::path file, Roots roots);
  SlotWriter(const SlotWriter&) = delete;
  SlotWriter& operator=(const SlotWriter&) = delete;
  ~SlotWriter();

  // Appends a block. A span must start where the last span ended, and a checkpoint must lie there.
  void add(const Block& block);
  // Appends the images, syncs the file and gives it its name. Returns the file's size.
  std::uint64_t finish(const ImageFiles& images = {});

 private:
  // Runs `step`, and adds the file's name to any error.
  template <typename Step>
  void attempt(Step step);

  std::filesystem::path file_;
  std::filesystem::path partial_;  // the temporary file
  std::ofstream out_;
  Roots roots_;
  std::vector<Key> keys_{Key{}};  // the key of each prefix of the tokens so far
};

// What a slot file holds. The payloads of its entries stay in the file.
struct SlotContents {
  Tokens tokens;
  std::vector<Located> entries;
  ImageFiles images;
  std::uint64_t bytes = 0;  // the file's size
  bool is_stale = false;    // another build of libllama saved it, so only its tokens are of use
};

// Reads the file's headers and images. Throws a kInvalid Error about the request's `filename` field
// if the file is missing, damaged, or another model's.
SlotContents read_slot(const std::filesystem::path& file, Roots roots);

}  // namespace reprise::storage
