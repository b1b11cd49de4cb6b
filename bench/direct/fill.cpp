// Fills a cache folder with one conversation as long as -c allows, without prefilling it, for
// benchmarks of long restores. It prints the conversation's tokens, and the seconds that libllama
// alone takes to load it. It takes the server's own flags.
//
// Every span is a copy of the first with other positions, so the state is nonsense of the right
// size. The model must have both spans and recurrent state. The offsets that are patched are those
// that engine/kv/state_format.cpp describes.
#include <cstring>
#include <exception>
#include <iostream>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/os/system.h"
#include "base/stopwatch.h"
#include "cache/policy/folder_eviction.h"
#include "cli/args/command_line.h"
#include "engine/engine.h"
#include "storage/tiered_store.h"

namespace reprise {
namespace {

void set_position(ByteRange blob, std::size_t offset, Position position) {
  std::memcpy(&blob[offset], &position, sizeof position);
}

class Filler {
 public:
  Filler(const engine::Model& model, const engine::EngineOptions& options)
      : engine_(model, options), cell_bytes_(model.traits().has_axes ? 24 : 12) {
    tokens_.resize(((engine_.context() - 1) / kSpanTokens) * kSpanTokens);
    for (std::size_t i = 0; i < tokens_.size(); ++i)
      tokens_[i] = static_cast<Token>(300 + (i * 37 % 700));
    for (Position at = 0; at < kSpanTokens; at += engine_.micro_batch()) {
      const engine::Run run{0, at, slice(tokens_, at, at + engine_.micro_batch())};
      if (engine_.run_batch({&run, 1}) != engine::BatchResult::kDone)
        throw Error::failed("cannot decode");
    }
    span_ = pool_.allocate(engine_.shape().span_bytes(kSpanTokens));
    engine_.save_span(0, 0, kSpanTokens, span_.bytes());
    checkpoint_ = pool_.allocate(engine_.prepare_checkpoint(0));
    engine_.save_checkpoint(0, checkpoint_.bytes());
    set_position(checkpoint_.bytes(), engine::kBlobHeader + 4, length(tokens_) - 1);
  }

  const Tokens& tokens() const { return tokens_; }

  void write(const scheduler::DiskOptions& disk) {
    storage::ModelFingerprint fingerprint(engine_.state_sources(), engine_.state_settings());
    storage::TieredStore store(
        {disk.folder, disk.bytes, disk.daily_writes, cache::evict_from_folder}, fingerprint);
    const auto write = [&](storage::Block block) {
      if (!store.write(std::move(block)).is_kept.get()) throw Error::failed("cannot write");
    };
    for (Position from = 0; from < length(tokens_); from += kSpanTokens) {
      write({.from = from,
             .path = {tokens_.begin(), tokens_.begin() + from + kSpanTokens},
             .payload = span_at(from)});
    }
    write({.is_checkpoint = true, .path = tokens_, .payload = checkpoint_});
  }

  double seconds_to_load() {
    engine_.begin_restore(0, 0, 0);
    const Stopwatch watch;
    for (Position from = 0; from < length(tokens_); from += kSpanTokens) {
      engine_.load_span(0, span_at(from).bytes(), from, from + kSpanTokens, from + kSpanTokens);
    }
    engine_.finish_restore(0, length(tokens_), checkpoint_.bytes());
    return watch.seconds();
  }

 private:
  const storage::Buffer& span_at(Position from) {
    for (Position cell = 0; cell < kSpanTokens; ++cell) {
      set_position(span_.bytes(), engine::kBlobHeader + 8 + (cell * cell_bytes_), from + cell);
    }
    return span_;
  }

  engine::Engine engine_;
  std::size_t cell_bytes_;
  Tokens tokens_;
  storage::BufferPool pool_{0};
  storage::Buffer span_;
  storage::Buffer checkpoint_;
};

void run(const std::vector<std::string>& arguments) {
  const cli::Settings settings = cli::parse_command_line(arguments);
  const engine::Model model(settings.model);
  const auto options =
      cli::scheduler_options(settings, model.facts().trained_context, usable_cores());
  Filler filler(model, options.engine);
  if (!options.disk) throw Error::failed("there is no cache folder");
  filler.write(*options.disk);
  for (const Token token : filler.tokens()) std::cout << token << ' ';
  std::cout << '\n';
  for (int round = 0; round < 3; ++round) std::cout << filler.seconds_to_load() << ' ';
  std::cout << '\n';
}

}  // namespace
}  // namespace reprise

int main(int argc, char** argv) {
  try {
    reprise::run({argv + 1, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
