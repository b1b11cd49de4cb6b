// Times libllama alone, on a context that is set up from the server's own flags.
//
// For each line "DEPTH COUNT" of its input, it prints the seconds that evaluating COUNT tokens
// takes behind DEPTH others. Time does not depend on which tokens they are.
#include <algorithm>
#include <exception>
#include <iostream>
#include <map>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/os/system.h"
#include "base/stopwatch.h"
#include "cli/args/command_line.h"
#include "engine/context.h"
#include "engine/kv/state_codec.h"

namespace reprise {
namespace {

engine::EngineOptions alone(engine::EngineOptions options) {
  options.sequences = 1;
  options.whole_states = true;  // so no scratch
  return options;
}

class Timer {
 public:
  Timer(const engine::Model& model, const engine::EngineOptions& options)
      : context_(model, alone(options), engine::Role::kTarget), codec_(context_.handle(), {}) {}

  double seconds(Position depth, Position count) {
    if (depth < length_) rewind(depth);
    read(depth - length_);
    if (depth > 0) saved_[depth] = codec_.save(0, engine::Part::kWhole);
    const Stopwatch watch;
    read(count);
    return watch.seconds();
  }

 private:
  void rewind(Position depth) {
    codec_.clear(0);
    length_ = 0;
    const auto above = saved_.upper_bound(depth);
    if (above == saved_.begin()) return;
    codec_.load(0, engine::Part::kWhole, std::prev(above)->second);
    length_ = std::prev(above)->first;
  }

  void read(Position count) {
    for (const Position end = length_ + count; length_ < end;) {
      Tokens tokens(std::min(end - length_, context_.micro_batch()));
      for (Token& token : tokens) token = 300 + (++written_ * 37 % 700);
      const engine::Run run{0, length_, tokens, length_ + length(tokens) == end};
      if (context_.decode({&run, 1}) != engine::Decoded::kDone)
        throw Error::failed("a decode failed");
      length_ += length(tokens);
    }
  }

  engine::Context context_;
  engine::StateCodec codec_;
  std::map<Position, engine::Blob> saved_;
  Position length_ = 0;
  int written_ = 0;
};

void run(const std::vector<std::string>& arguments) {
  const cli::Settings settings = cli::parse_command_line(arguments);
  const engine::Model model(settings.model);
  Timer timer(
      model,
      cli::scheduler_options(settings, model.facts().trained_context, usable_cores()).engine);
  for (Position depth = 0, count = 0; std::cin >> depth >> count;) {
    std::cout << timer.seconds(depth, count) << '\n' << std::flush;
  }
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
