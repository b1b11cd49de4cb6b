#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <vector>

#include "base/image.h"
#include "storage/chain.h"
#include "storage/model_fingerprint.h"

namespace reprise::storage {

// Writes a slot file (see slot_file.h). The bytes go to a temporary file, so an earlier file of the
// same name stays intact until finish(). The destructor removes the temporary file if it is still
// there.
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

}  // namespace reprise::storage
