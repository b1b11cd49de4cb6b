#include "engine/engine.h"

#include <llama.h>
#include <spdlog/spdlog.h>

#include <cstdlib>
#include <utility>

#include "base/error.h"
#include "engine/library.h"
#include "engine/model.h"
#include "engine/state_probe.h"

namespace reprise::engine {
namespace {

void require(bool condition, const char* problem) {
  if (!condition) throw Error::failed(problem);
}

std::string describe_state(const EngineOptions& options, const StateShape& shape) {
  const char* no_rotation = std::getenv("LLAMA_ATTN_ROT_DISABLE");
  return fmt::format("k={} v={} transposed={} rotated={} spans={}", options.key_type,
                     options.value_type, options.flash_attention == FlashAttention::kOff,
                     no_rotation == nullptr || std::strtol(no_rotation, nullptr, 10) == 0,
                     shape.has_spans());
}

}  // namespace

// Scratch is one more sequence, which costs a recurrent state or a window of device memory.
Engine::Opened Engine::open(const Model& model, const EngineOptions& options) {
  const int count = options.sequences;
  if (options.whole_states || llama_model_is_recurrent(model.handle())) {
    return {std::make_unique<Context>(model, options, count), std::nullopt};
  }
  try {
    return {std::make_unique<Context>(model, options, count + 1), count};
  } catch (const Error& error) {
    auto context = std::make_unique<Context>(model, options, count);
    spdlog::warn("keeping whole states, as a scratch sequence does not fit: {}", error.what());
    return {std::move(context), std::nullopt};
  }
}

Engine::Engine(const Model& model, const EngineOptions& options)
    : Engine(model, options, open(model, options)) {}

Engine::Engine(const Model& model, const EngineOptions& options, Opened opened)
    : context_(std::move(opened.context)),
      codec_(context_->handle(), probe_layout(model, *context_, opened.scratch)),
      state_settings_(describe_state(options, shape())),
      uses_cells_(!llama_model_is_recurrent(model.handle())),
      cells_(context(), options.sequences),
      coverage_(options.sequences) {}

Decoded Engine::decode(std::span<const Run> runs) {
  require(!runs.empty() && !runs.front().tokens.empty(), "a batch is empty");
  const Position each = reprise::length(runs.front().tokens);
  require(each * std::ssize(runs) <= micro_batch(), "a batch exceeds the micro-batch");
  for (const Run& run : runs) {
    require(reprise::length(run.tokens) == each, "a batch's runs differ in length");
    require(!coverage_[run.sequence].restoring, "a sequence is not restored yet");
    require(run.from == length(run.sequence), "a run does not continue its sequence");
  }

  const Decoded result = context_->decode(runs);
  if (result == Decoded::kFailed) spdlog::error("a decode failed: {}", take_library_error());
  for (const Run& run : runs) {
    if (result == Decoded::kFailed) clear(run.sequence);
    if (result != Decoded::kDone) continue;
    coverage_[run.sequence].length += each;
    if (uses_cells_) cells_.append(run.sequence, each);
  }
  return result;
}

void Engine::save_span(SequenceId sequence, Position from, Position to, ByteRange out) {
  require(shape().has_spans() && from < to && to <= length(sequence), "there is no such span");
  codec_.save_span(sequence, from, to, out);
}

std::size_t Engine::checkpoint_bytes(SequenceId sequence) {
  return codec_.checkpoint_bytes(sequence, length(sequence));
}

void Engine::save_checkpoint(SequenceId sequence, ByteRange out) {
  require(!coverage_[sequence].restoring, "a sequence is not restored yet");
  codec_.save_checkpoint(sequence, length(sequence), out);
}

template <typename Step>
void Engine::restore_step(SequenceId sequence, Step step) {
  try {
    step(coverage_[sequence]);
  } catch (...) {
    clear(sequence);
    throw;
  }
}

void Engine::begin_restore(SequenceId sequence, SequenceId source, Position keep) {
  restore_step(sequence, [&](Coverage& coverage) {
    require(keep == 0 || (shape().has_spans() && keep <= length(source)),
            "there is no such prefix");
    codec_.keep_prefix(sequence, source, keep);
    cells_.keep_prefix(sequence, source, keep);
    coverage = {.length = keep, .restoring = true};
  });
}

void Engine::load_span(SequenceId sequence, ByteView span, Position span_from, Position span_to,
                       Position to) {
  restore_step(sequence, [&](Coverage& coverage) {
    const Position from = coverage.length;
    require(coverage.restoring && span_from <= from && from < to && to <= span_to,
            "a span does not continue its sequence");
    require(span.size() == shape().span_bytes(span_to - span_from), "a span has the wrong size");
    codec_.load_span(sequence, span, from, to);
    cells_.append_part(sequence, span_to - span_from, from - span_from, to - from);
    coverage.length = to;
  });
}

void Engine::finish_restore(SequenceId sequence, Position end, ByteView checkpoint) {
  restore_step(sequence, [&](Coverage& coverage) {
    require(coverage.restoring && coverage.length == (shape().has_spans() ? end : 0),
            "the spans do not end at the checkpoint");
    if (end > 0 && shape().has_checkpoints()) codec_.load_checkpoint(sequence, checkpoint, end);
    if (uses_cells_) cells_.append(sequence, end - coverage.length);  // those of a whole state
    coverage = {.length = end};
  });
}

void Engine::clear(SequenceId sequence) {
  codec_.clear(sequence);
  cells_.keep_prefix(sequence, sequence, 0);
  coverage_[sequence] = {};
}

}  // namespace reprise::engine
