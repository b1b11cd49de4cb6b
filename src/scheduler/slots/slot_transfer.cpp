#include "scheduler/slots/slot_transfer.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <exception>
#include <map>
#include <utility>

#include "base/image.h"
#include "storage/slot_file.h"

namespace reprise::scheduler {
namespace {

// Keeps a conversation in a sequence for as long as it lives.
class Hold {
 public:
  Hold(const SlotAccess& access, int slot, const Tokens& tokens, const Scales& scales,
       std::vector<storage::Located> imported)
      : thread_(access.thread), length_(length(tokens)) {
    auto job = RequestState::holding(
        {.prompt = tokens, .slot = slot, .scope = access.scope, .scales = scales},
        access.vocabulary, access.context);
    if (access.disk != nullptr) job->chain = chain_ = access.disk->find(tokens, job->scope());
    job->imported = std::move(imported);
    output_ = job->output().get();
    reply_.emplace(thread_.submit(std::move(job)));
  }

  Hold(const Hold&) = delete;
  Hold& operator=(const Hold&) = delete;

  // An idle scheduler would not notice the hang-up by itself.
  ~Hold() {
    reply_.reset();
    try {
      thread_.call([](Scheduler& scheduler) { scheduler.queue().drop_cancelled(); });
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): stopping has ended the job
    }
  }

  // Runs `work(controller, sequence)` on the engine's thread, once all the tokens are in the
  // sequence. The job may be preempted between two calls.
  template <typename Work>
  auto use(Work work) {
    while (true) {
      auto result = thread_.call([&](Scheduler& scheduler) {
        std::optional<decltype(work(scheduler.controller(), 0))> done;
        for (const Running& running : scheduler.queue().running()) {
          if (running.request->output().get() != output_ || running.fetch) continue;
          if (scheduler.engine().length(running.sequence) == length_)
            done = work(scheduler.controller(), running.sequence);
        }
        return done;
      });
      if (result) return std::move(*result);
      reply_->next(std::chrono::milliseconds(100));  // progress, or the error that ended it
    }
  }

  const storage::Chain& chain() const { return chain_; }

 private:
  EngineThread& thread_;
  Position length_;
  storage::Chain chain_;
  const OutputStream* output_ = nullptr;
  std::optional<Reply> reply_;
};

storage::Roots roots_for(const SlotAccess& access, const Scales& scales) {
  const Scope scope = scaled(access.scope, scales);
  return {within(scope, access.roots.exact), within(scope, access.roots.lineage)};
}

// One that fails is left out, as the conversation is whole without it.
std::optional<storage::Piece> read_from_disk(storage::Disk& disk,
                                             const storage::Located& checkpoint, TokenView tokens) {
  try {
    storage::BufferPool unpooled(0);
    return storage::Piece{.is_checkpoint = true,
                          .is_landmark = checkpoint.entry.is_landmark,
                          .payload = storage::read_checked(checkpoint, tokens, unpooled)};
  } catch (const std::exception& error) {
    disk.discard(checkpoint, error.what());
    return std::nullopt;
  }
}

void write_conversation(storage::SlotWriter& out, Hold& hold, const Tokens& tokens,
                        storage::Disk* disk) {
  auto in_ram = hold.use(
      [](CacheController& controller, SequenceId id) { return controller.copy_checkpoints(id); });
  std::map<Position, const storage::Located*> stops{{length(tokens), nullptr}};
  for (const storage::Located& checkpoint : hold.chain().checkpoints)
    stops[checkpoint.to] = &checkpoint;
  for (const auto& [position, piece] : in_ram) stops[position] = nullptr;

  for (Position from = 0; const auto& [position, on_disk] : stops) {
    while (from < position) {
      const Position to = span_end(tokens, from, std::min(from + kSpanTokens, position));
      out.add({.from = from,
               .path = {tokens.begin(), tokens.begin() + to},
               .payload = hold.use([&](CacheController& controller, SequenceId id) {
                 return controller.copy_span(id, from, to);
               })});
      from = to;
    }
    if (const auto piece = in_ram.extract(position)) {
      out.add(piece.mapped());
    } else if (on_disk != nullptr) {
      if (const auto read = read_from_disk(*disk, *on_disk, tokens)) out.add(*read);
    }
  }
}

}  // namespace

SlotTransfer save_to_file(const SlotAccess& access, int slot, const std::filesystem::path& file) {
  const auto [tokens, scales] = access.thread.call(
      [&](Scheduler& scheduler) { return scheduler.queue().slot(slot, access.scope); });
  storage::SlotWriter out(file, roots_for(access, scales));
  if (!tokens.empty()) {
    Hold hold(access, slot, tokens, scales, {});
    write_conversation(out, hold, tokens, access.disk);
  }
  return {length(tokens), out.finish()};
}

SlotTransfer restore_from_file(const SlotAccess& access, int slot,
                               const std::filesystem::path& file, const Scales& scales) {
  storage::SlotContents contents = storage::read_slot(file, roots_for(access, scales));
  if (length(contents.tokens) >= access.context) {
    throw Error::invalid("filename", "has " + std::to_string(contents.tokens.size()) +
                                         " tokens, which do not fit in the context");
  }
  if (contents.is_stale) {
    contents.tokens.resize(next_image(contents.tokens, 0));  // the file has no pixels
    spdlog::info("reading a slot file's {} tokens again: another version of llama.cpp saved it",
                 contents.tokens.size());
    contents.entries.clear();
  }
  if (!contents.tokens.empty()) {
    Hold hold(access, slot, contents.tokens, scales, std::move(contents.entries));
    hold.use([](CacheController& /*controller*/, SequenceId id) { return id; });
  }
  return {length(contents.tokens), contents.bytes};
}

}  // namespace reprise::scheduler
