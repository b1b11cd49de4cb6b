#include "storage/disk/write_budget.h"

namespace reprise::storage {
namespace {

// About what SQLite writes to record one change. It is added to every write.
constexpr std::size_t kIndexWriteBytes = 32 << 10;

}  // namespace

void WriteBudget::refresh() {
  written_ = index_.use([](Index& index) { return index.written_today(); });
  unspent_share_ =
      fits(0) ? 1 - (static_cast<double>(written_) / static_cast<double>(daily_bytes_)) : 0;
  is_refusing_ = !fits(refused_bytes_);
}

bool WriteBudget::admit(std::size_t bytes) {
  refresh();
  return fits(bytes);
}

bool WriteBudget::admit_entry(std::size_t bytes) {
  refused_bytes_ = bytes;  // set first, so that the refresh compares the count with this entry
  if (!admit(bytes)) return false;
  refused_bytes_ = 0;
  return true;
}

void WriteBudget::charge(std::size_t bytes) {
  index_.use([&](Index& index) { index.charge(bytes + kIndexWriteBytes); });
}

bool WriteBudget::fits(std::size_t bytes) const {
  return written_ + bytes + kIndexWriteBytes <= daily_bytes_;
}

}  // namespace reprise::storage
