// A slot file holds one conversation's state. Clients save and restore it through llama-server's
// /slots API. The file is a series of entries, in the format of entry.h: the spans and checkpoints
// in order of position, then an empty checkpoint that marks the end, and then the images' files.
#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include "base/image.h"
#include "storage/chain.h"
#include "storage/model_fingerprint.h"

namespace reprise::storage {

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
