// One conversation in one file: its spans and checkpoints in order, as entries, then an empty
// checkpoint that marks the end, then the files of its images.
#pragma once

#include <filesystem>
#include <fstream>
#include <vector>

#include "base/image.h"
#include "storage/chain.h"
#include "storage/model_fingerprint.h"

namespace reprise::storage {

// An earlier file of the same name stays as it is until finish(). Failures throw an Error.
class SlotWriter {
 public:
  SlotWriter(std::filesystem::path file, Roots roots);
  SlotWriter(const SlotWriter&) = delete;
  SlotWriter& operator=(const SlotWriter&) = delete;
  ~SlotWriter();

  // A span must start, and a checkpoint lie, where the last span ended.
  void add(const Block& block);
  // Returns the file's size.
  std::uint64_t finish(const ImageFiles& images = {});

 private:
  template <typename Step>
  void attempt(Step step);

  std::filesystem::path file_;
  std::filesystem::path partial_;
  std::ofstream out_;
  Roots roots_;
  std::vector<Key> keys_{Key{}};
};

struct SlotContents {
  Tokens tokens;
  std::vector<Located> entries;
  ImageFiles images;
  std::uint64_t bytes = 0;
  bool is_stale = false;  // another build of libllama saved it, so only its tokens are of use
};

// Reads only the headers and the images. Throws a kInvalid Error about `filename` if the file is
// missing, damaged, or another model's.
SlotContents read_slot(const std::filesystem::path& file, Roots roots);

}  // namespace reprise::storage
