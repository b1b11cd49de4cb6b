#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "store/buffer_pool.h"
#include "store/entry.h"

namespace reprise::store {

// Throws an Error unless the file holds that entry, undamaged, with the prompt's own tokens.
Buffer read_checked(const Located& located, TokenView prompt, BufferPool& pool,
                    const std::stop_token& stop = {});

// Reads entries ahead on threads of its own, and hands them over in order.
class Fetch {
 public:
  struct Result {
    const Located* located = nullptr;
    Buffer payload;
    std::optional<std::string> fault;
  };

  // It runs at most `window` bytes, or one entry, ahead. `pool` must outlive it.
  Fetch(std::vector<Located> entries, TokenView prompt, BufferPool& pool, std::size_t window);

  // The next entry if it has been read. It never waits.
  std::optional<Result> take();
  bool is_done() const { return taken_ == entries_.size(); }

 private:
  void work(const std::stop_token& stop);

  std::vector<Located> entries_;
  Tokens prompt_;
  BufferPool& pool_;
  std::size_t window_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::map<std::size_t, Result> ready_;
  std::size_t begun_ = 0;
  std::size_t taken_ = 0;
  std::size_t bytes_ahead_ = 0;
  std::vector<std::jthread> readers_;  // last, so that they end first
};

}  // namespace reprise::store
