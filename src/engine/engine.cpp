#include "engine/engine.h"

#include <llama.h>
#include <spdlog/spdlog.h>
#include <src/llama-ext.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <new>
#include <utility>

#include "base/error.h"
#include "base/os/files.h"
#include "engine/kv/state_format.h"
#include "engine/kv/state_probe.h"
#include "engine/model/adapters.h"
#include "engine/model/cpu_kernels.h"
#include "engine/model/library.h"
#include "engine/model/model.h"
#include "engine/model/weights.h"
#include "engine/vision/projector.h"

namespace reprise::engine {
namespace {

// The size of the draft's part, which is the last field of a checkpoint that has such a part.
using PartSize = std::uint64_t;

void require(bool condition, const char* problem) {
  if (!condition) throw Error::failed(problem);
}

bool is_causal(const Model& model) {
  return metadata(model.handle(), architecture(model.handle()) + ".attention.causal") != "false";
}

// Room for one span or one checkpoint, within a limit, because pinned RAM cannot be reclaimed.
std::size_t staging_bytes(const StateShape& shape) {
  constexpr std::size_t kMostPinned = 512 * kMiB;
  return std::min(std::max(shape.span_bytes(kSpanTokens), shape.checkpoint_bytes), kMostPinned);
}

// This text is hashed into the names of stored entries, so it must not change.
std::string describe_state(const EngineOptions& options, const StateShape& shape) {
  const char* no_rotation = std::getenv("LLAMA_ATTN_ROT_DISABLE");
  return fmt::format("k={} v={} transposed={} rotated={} spans={}", options.key_type,
                     options.value_type, options.flash_attention == FlashAttention::kOff,
                     no_rotation == nullptr || std::strtol(no_rotation, nullptr, 10) == 0,
                     shape.has_spans());
}

}  // namespace

Engine::Engine(const Model& model, const EngineOptions& options)
    : model_(model),
      context_(open_context(model, options, ContextRole::kTarget)),
      codec_(context_->handle(), probe_layout(model, *context_)),
      shape_(codec_.shape()),
      state_settings_(describe_state(options, shape()) + model.state_settings(options)),
      cells_(context(), sequences()),
      coverage_(sequences()),
      positions_(sequences()),
      projector_(model.projector()),
      has_transposed_values_(options.flash_attention == FlashAttention::kOff),
      skips_foreign_cells_(!context_->keeps_state_on_gpu() && kernels_attend(options)),
      drafting_(options.draft) {
  use_adapters({});
  if (context_->keeps_state_on_gpu())
    codec_.set_staging_area(StagingArea(model, staging_bytes(shape_)));
  // Where tokens attend to later ones, a draft would change the logits of the tokens before it.
  if (!is_causal(model)) drafting_.kind = DraftKind::kNone;
  if (drafting_.longest() <= 0) return;
  rollback_.emplace(*context_, codec_);
  if (drafting_.has_state()) add_draft_model(model, options);
}

// A default draft, which the user did not ask for, may fail to load, and does not change the names
// of stored entries.
void Engine::add_draft_model(const Model& model, EngineOptions options) {
  options.context = context();
  options.sequences = sequences();
  try {
    draft_model_ = std::make_unique<DraftModel>(model, options, codec_.shape(), *context_);
  } catch (const Error& error) {
    if (!drafting_.is_default) throw;
    spdlog::warn("drafting by lookup alone, as the MTP layer cannot be used: {}", error.what());
    drafting_.kind = DraftKind::kNgram;
    return;
  }
  const StateShape& added = draft_state()->shape();
  shape_.token_bytes += added.token_bytes;
  shape_.span_overhead += added.span_overhead;
  shape_.checkpoint_token_bytes += added.checkpoint_token_bytes;
  if (added.has_checkpoints()) shape_.checkpoint_bytes += added.checkpoint_bytes + sizeof(PartSize);
  if (drafting_.is_default) return;
  state_settings_ += drafting_.kind == DraftKind::kMtp ? " draft=mtp" : " draft=model";
}

std::vector<StateSource> Engine::state_sources() const {
  std::vector<StateSource> sources;
  const auto add = [&](const std::vector<StampedFile>& files) {
    sources.insert(sources.end(), files.begin(), files.end());
  };
  add(model_.shards());
  // Only the model's own spans and partial states can share entries with an older llama.cpp.
  const bool is_plain =
      (!draft_model_ || drafting_.is_default) && codec_.shape().checkpoint_token_bytes == 0;
  sources.emplace_back(is_plain ? engine_key_for(model_) : engine_key());
  add(model_.adapter_files());
  if (draft_model_ && draft_model_->own_model() && !drafting_.is_default)
    add(draft_model_->own_model()->shards());
  return sources;
}

const std::filesystem::path* Engine::changed_file() const {
  if (const std::filesystem::path* own = model_.changed_file()) return own;
  const Model* draft = draft_model_ ? draft_model_->own_model() : nullptr;
  return draft != nullptr ? draft->changed_file() : nullptr;
}

void Engine::use_adapters(std::span<const float> scales) {
  apply_adapters(model_, context_->handle(), scales);
}

void Engine::check_batch(std::span<const Run> runs) const {
  require(!runs.empty(), "a batch is empty");
  Position total = 0;
  for (const Run& run : runs) {
    require(!run.tokens.empty(), "a batch is empty");
    require(!coverage_[run.sequence].restoring, "a sequence is not restored yet");
    require(run.from == length(run.sequence), "a run does not continue its sequence");
    total += reprise::length(run.tokens);
    const Position tokens_after = run.from + reprise::length(run.tokens) - run.checkpoint_at;
    require(run.checkpoint_at == 0 || (runs.size() == 1 && run.checkpoint_at > run.from &&
                                       tokens_after > 0 && tokens_after <= checkpoint_lookback()),
            "a checkpoint is out of reach");
  }
  require(total <= (runs.size() == 1 ? batch() : micro_batch()), "a batch exceeds the micro-batch");
  // Unless the sequences ascend, libllama reorders a hybrid model's batch, and returns the hidden
  // rows in its own order.
  require(context_->row_width() == 0 || std::ranges::is_sorted(runs, {}, &Run::sequence),
          "a batch's sequences do not ascend");
}

BatchResult Engine::run_in_context(std::span<const Run> runs) {
  pending_checkpoint_ = {};
  std::vector<Run> converted(runs.begin(), runs.end());
  for (Run& run : converted) run.from = position(run.sequence, run.from);
  return context_->run_batch(converted);
}

BatchResult Engine::run_batch(std::span<const Run> runs) {
  if (runs.size() == 1 && runs.front().pixels != nullptr) return run_image(runs.front());
  check_batch(runs);
  for (const Run& run : runs) {
    require(run.tokens.size() == runs.front().tokens.size(), "a batch's runs differ in length");
  }
  try {
    const BatchResult result = run_in_context(runs);
    if (result == BatchResult::kNoRoom) return result;
    require_done(result);
    for (const Run& run : runs) {
      if (uses_cells()) cells_.append(run.sequence, reprise::length(run.tokens));
    }
    if (runs.front().checkpoint_at > 0) {
      record_kept_with_checkpoint(runs.front());
    } else {
      record_kept(runs);
    }
    return result;
  } catch (const Error& error) {
    return clear_after_failure(runs, error);
  }
}

// An image may take several micro-batches, and cannot be left half prefilled. So room for all of it
// is checked first.
BatchResult Engine::run_image(const Run& run) {
  require(projector_ != nullptr, "there is no projector");
  require(!is_restoring(run.sequence), "a sequence is not restored yet");
  require(run.from == length(run.sequence), "a run does not continue its sequence");
  pending_checkpoint_ = {};
  const Position cells = reprise::length(run.tokens);
  if (uses_cells() && cells_.free() < cells) return BatchResult::kNoRoom;
  try {
    const ImageEmbedding image =
        projector_->encode(*run.pixels, run.tokens, position(run.sequence, run.from));
    require(image.is_causal || cells <= micro_batch(),
            "a non-causal image exceeds the micro-batch");
    for (Position from = 0; from < cells; from += micro_batch()) {
      const Position to = std::min(from + micro_batch(), cells);
      const BatchResult result = context_->run_batch(run.sequence, image, from, to);
      if (result == BatchResult::kNoRoom && from == 0) return result;  // the window's pool is full
      require_done(result);
      if (uses_cells()) cells_.append(run.sequence, to - from);
      record_kept(std::array{Run{run.sequence, run.from + from, slice(run.tokens, from, to)}});
    }
    positions_[run.sequence].extend(run.from, run.tokens);
    return BatchResult::kDone;
  } catch (const std::exception& error) {  // libmtmd throws standard exceptions
    return clear_after_failure({&run, 1}, Error::failed(error.what()));
  }
}

void Engine::require_done(BatchResult result) {
  if (result != BatchResult::kDone) throw Error::failed(take_library_error());
}

// Records that the sequences hold these tokens, and passes them on to the draft's state. `runs` are
// those of the last batch, in order, and may be cut short.
void Engine::record_kept(std::span<const Run> runs) {
  for (std::size_t i = 0; i < runs.size(); ++i) {
    const Position count = reprise::length(runs[i].tokens);
    coverage_[runs[i].sequence].length += count;
    if (DraftState* draft = draft_state()) {
      draft->follow(runs[i].sequence, runs[i].tokens, context_->rows(i, count));
    }
  }
}

BatchResult Engine::clear_after_failure(std::span<const Run> runs, const Error& error) {
  spdlog::error("a decode failed: {}", error.what());
  for (const Run& run : runs) clear(run.sequence);
  return BatchResult::kFailed;
}

void Engine::propose(std::span<Draft> drafts) {
  if (!draft_model_) throw Error::failed("there is no model to draft with");
  draft_model_->propose(drafts);
}

bool Engine::splits_between(SequenceId first, SequenceId second) const {
  return !uses_cells() && second != first + 1;
}

// libllama splits a recurrent model's batch where the runs' lengths differ. A later part then
// overwrites or moves states without their snapshots, so rejected tokens could not be taken back.
void Engine::check_verifiable(std::span<const Run> runs) const {
  if (!rollback_) throw Error::failed("drafting is off");
  check_batch(runs);
  Position logits = 0;
  for (const Run& run : runs) logits += reprise::length(run.tokens) - run.without_logits;
  if (logits > most_logits()) throw Error::failed("the drafts are too long");
  for (std::size_t i = 1; i < runs.size() && rollback_->is_recurrent(); ++i) {
    if (runs[i].tokens.size() != runs[0].tokens.size() ||
        splits_between(runs[i - 1].sequence, runs[i].sequence)) {
      throw Error::failed("libllama would split a batch of drafts");
    }
  }
}

BatchResult Engine::verify(std::span<const Run> runs, const Judge& judge) {
  check_verifiable(runs);
  BatchResult result = BatchResult::kFailed;
  try {
    std::vector<Run> batch(runs.begin(), runs.end());
    for (Run& run : batch) {
      run.wants_all_logits = true;
      // At worst, every token after the first one with logits is rejected.
      if (!rollback_->can_cut(reprise::length(run.tokens) - run.without_logits - 1))
        rollback_->save_point(run.sequence);
    }
    result = run_in_context(batch);
    if (result != BatchResult::kNoRoom) {
      require_done(result);
      keep_accepted(runs, judge);
    }
  } catch (const Error& error) {
    result = clear_after_failure(runs, error);
  } catch (const std::bad_alloc&) {
    result = clear_after_failure(runs, Error::failed("there is no memory to mark a state"));
  }
  for (const Run& run : runs) rollback_->drop_point(run.sequence);
  return result;
}

// Asks the judge about each run, and takes back the tokens that it rejects.
void Engine::keep_accepted(std::span<const Run> runs, const Judge& judge) {
  std::vector<Run> kept;
  for (const Run& run : runs) {
    const Position accepted = judge(kept.size());
    const bool can_cut = rollback_->can_cut(reprise::length(run.tokens) - accepted);
    kept.push_back({run.sequence, run.from, run.tokens.first(can_cut ? accepted : 0)});
    if (uses_cells()) cells_.append(run.sequence, reprise::length(run.tokens));
  }
  record_kept(kept);
  for (std::size_t i = 0; i < runs.size(); ++i) {
    if (kept[i].tokens.size() == runs[i].tokens.size()) continue;
    const SequenceId sequence = runs[i].sequence;
    if (uses_cells()) cells_.cut(sequence, length(sequence));
    const Position end = position(sequence, length(sequence));
    if (kept[i].tokens.empty()) {
      rollback_->return_to_point(sequence, end);
    } else {
      codec_.cut(sequence, end);
    }
  }
}

// A span is the target's part, followed by the draft's part if there is a draft. Spans and
// checkpoints that were saved with a draft's part load without a draft, and the other way round.
void Engine::save_span(SequenceId sequence, Position from, Position to, ByteRange out) {
  require(shape().has_spans() && from < to && to <= length(sequence), "there is no such span");
  require(out.size() == shape().span_bytes(to - from), "a span has the wrong size");
  pending_checkpoint_ = {};
  const std::size_t own = codec_.shape().span_bytes(to - from);
  codec_.save_span(sequence, position(sequence, from), position(sequence, to), out.first(own));
  if (DraftState* draft = draft_state()) draft->save_span(sequence, from, to, out.subspan(own));
}

// Without flash attention the values are stored transposed. Saving them then takes one copy for
// each element of a cell, however the cells lie.
bool Engine::is_scattered(SequenceId sequence, Position from, Position to) const {
  constexpr int kMostRuns = 4;
  return context_->keeps_state_on_gpu() && uses_cells() && from < to &&
         (has_transposed_values_ || cells_.runs(sequence, from, to) > kMostRuns);
}

bool Engine::has_scattered_window(SequenceId sequence) const {
  const Position end = length(sequence);
  return is_scattered(sequence, std::max(0, end - model_.traits().window), end);
}

// A checkpoint is the target's part. If the draft has checkpoints, the draft's part and that part's
// size follow.
std::size_t Engine::prepare_checkpoint(SequenceId sequence) {
  const std::size_t added = prepare_draft_part(sequence);
  const bool has_own = added == 0 || codec_.shape().has_checkpoints();
  return (has_own ? codec_.checkpoint_bytes(sequence) : 0) + added;
}

std::size_t Engine::prepare_draft_part(SequenceId sequence) {
  DraftState* draft = draft_state();
  if (draft == nullptr || !draft->shape().has_checkpoints()) return 0;
  return draft->prepare_checkpoint(sequence) + sizeof(PartSize);
}

void Engine::save_draft_part(SequenceId sequence, ByteRange out) {
  if (out.empty()) return;
  const PartSize size = out.size() - sizeof(PartSize);
  std::memcpy(out.last(sizeof size).data(), &size, sizeof size);
  draft_state()->save_checkpoint(sequence, out.first(size));
}

void Engine::save_checkpoint(SequenceId sequence, ByteRange out) {
  require(!coverage_[sequence].restoring, "a sequence is not restored yet");
  const std::size_t added = prepare_draft_part(sequence);
  require(out.size() >= added, "a checkpoint has the wrong size");
  save_draft_part(sequence, out.last(added));
  if (codec_.shape().has_checkpoints())
    codec_.save_checkpoint(sequence, out.first(out.size() - added));
}

// A sliding window can go back a whole micro-batch, because one micro-batch overwrites only cells
// that had left the window before it began. Recurrent state can go back only as far as libllama
// keeps snapshots.
Position Engine::checkpoint_lookback() const {
  if (!codec_.shape().has_spans() || !codec_.shape().has_checkpoints()) return 0;
  if (!llama_model_is_hybrid(model_.handle())) return micro_batch();
  return static_cast<Position>(llama_n_rs_seq(context_->handle()));
}

// The draft's state cannot go back to `checkpoint_at` later. Its part of the checkpoint is small,
// so that is saved now, as the draft passes the position.
void Engine::record_kept_with_checkpoint(const Run& run) {
  pending_checkpoint_ = {.sequence = run.sequence, .at = run.checkpoint_at};
  coverage_[run.sequence].length += reprise::length(run.tokens);
  DraftState* draft = draft_state();
  if (draft == nullptr) return;
  const std::span<const float> rows = context_->rows(0, reprise::length(run.tokens));
  const Position tokens_before = run.checkpoint_at - run.from;
  const std::size_t floats = tokens_before * context_->row_width();
  draft->follow(run.sequence, run.tokens.first(tokens_before), rows.first(floats));
  pending_checkpoint_.draft_part.resize(prepare_draft_part(run.sequence));
  save_draft_part(run.sequence, pending_checkpoint_.draft_part);
  draft->follow(run.sequence, run.tokens.subspan(tokens_before), rows.subspan(floats));
}

void Engine::save_checkpoint_within(SequenceId sequence, const Allocate& allocate) {
  const PendingCheckpoint pending = std::exchange(pending_checkpoint_, {});
  if (pending.at == 0 || pending.sequence != sequence) {
    throw Error::failed("the last batch has no checkpoint");
  }
  // Saving makes recurrent state go back to a snapshot, which libllama cannot undo. So the latest
  // state is saved first, and loaded again afterwards.
  ByteRange latest;
  if (llama_model_is_hybrid(model_.handle())) {
    latest = allocate(codec_.checkpoint_bytes(sequence));
    codec_.save_checkpoint(sequence, latest);
  }
  const auto reload_latest = [&] {
    if (latest.empty()) return;
    try {
      codec_.load_checkpoint(sequence, latest, position(sequence, length(sequence)));
    } catch (...) {
      clear(sequence);
      throw;
    }
  };
  try {
    codec_.save_earlier_checkpoint(
        sequence, position(sequence, pending.at), [&](std::size_t bytes) {
          const ByteRange out = allocate(bytes + pending.draft_part.size());
          std::ranges::copy(pending.draft_part, out.subspan(bytes).begin());
          return out.first(bytes);
        });
  } catch (...) {
    reload_latest();
    throw;
  }
  reload_latest();
}

void Engine::load_checkpoint(SequenceId sequence, ByteView checkpoint, Position end) {
  std::optional<Blob> upgraded;
  ByteView rest = shape().has_checkpoints() ? checkpoint : ByteView();
  if (codec_.shape().has_checkpoints()) {
    upgraded = upgrade_checkpoint(codec_.layout(), checkpoint);
    if (upgraded) rest = *upgraded;
    rest = rest.subspan(codec_.load_checkpoint(sequence, rest, position(sequence, end),
                                               positions_[sequence].last_width(end)));
  }
  if (!rest.empty()) {
    PartSize size = 0;
    require(rest.size() >= sizeof size, "a checkpoint has the wrong size");
    std::memcpy(&size, rest.last(sizeof size).data(), sizeof size);
    require(size == rest.size() - sizeof size, "a checkpoint has the wrong size");
    rest = rest.first(size);
  }
  if (DraftState* draft = draft_state()) draft->finish_restore(sequence, end, rest);
}

// Runs one step of a restore, and empties the sequence if the step throws.
template <typename Step>
void Engine::restore_step(SequenceId sequence, Step step) {
  pending_checkpoint_ = {};
  try {
    step(coverage_[sequence]);
  } catch (...) {
    clear(sequence);
    throw;
  }
}

void Engine::begin_restore(SequenceId sequence, SequenceId source, Position keep, TokenView path) {
  restore_step(sequence, [&](Coverage& coverage) {
    require(keep == 0 || (shape().has_spans() && keep <= length(source)),
            "there is no such prefix");
    const Position kept = position(source, keep);
    positions_[sequence] = Positions(path);
    require(position(sequence, keep) == kept, "the prefix is of another path");
    codec_.keep_prefix(sequence, source, kept);
    if (DraftState* draft = draft_state()) draft->keep_prefix(sequence, source, keep);
    const Position shared = source == sequence || shares_cells() ? keep : 0;
    cells_.keep_prefix(sequence, source, shared);
    cells_.append(sequence, keep - shared);
    coverage = {.length = keep, .restoring = true};
  });
}

void Engine::load_span(SequenceId sequence, ByteView span, Position span_from, Position span_to,
                       Position to) {
  restore_step(sequence, [&](Coverage& coverage) {
    const Position from = coverage.length;
    require(coverage.restoring && span_from <= from && from < to && to <= span_to,
            "a span does not continue its sequence");
    const auto upgraded = upgrade_span(codec_.layout(), span, span_to - span_from);
    if (upgraded) span = *upgraded;
    const std::size_t own = codec_.shape().span_bytes(span_to - span_from);
    codec_.load_span(sequence, span.first(own), position(sequence, from), position(sequence, to));
    if (DraftState* draft = draft_state())
      draft->load_span(sequence, span.subspan(own), span_to, to);
    cells_.append_part(sequence, span_to - span_from, from - span_from, to - from);
    coverage.length = to;
  });
}

void Engine::finish_restore(SequenceId sequence, Position end, ByteView checkpoint) {
  restore_step(sequence, [&](Coverage& coverage) {
    require(coverage.restoring && coverage.length == (shape().has_spans() ? end : 0),
            "the spans do not end at the checkpoint");
    if (end > 0) load_checkpoint(sequence, checkpoint, end);
    if (uses_cells())
      cells_.append(sequence, end - coverage.length);  // a whole state brings its own cells
    positions_[sequence].cut(end);
    coverage = {.length = end};
  });
}

void Engine::clear(SequenceId sequence) {
  pending_checkpoint_ = {};
  codec_.clear(sequence);
  if (DraftState* draft = draft_state()) draft->clear(sequence);
  cells_.keep_prefix(sequence, sequence, 0);
  coverage_[sequence] = {};
  positions_[sequence] = {};
}

void Engine::zero_memory() {
  for (SequenceId sequence = 0; sequence < sequences(); ++sequence) clear(sequence);
  context_->zero_memory();
  if (DraftState* draft = draft_state()) draft->context().zero_memory();
}

}  // namespace reprise::engine
