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
  // With a number, that slot then names it. Without, it is for an erase and waits for no reply.
  Hold(const SlotAccess& access, std::optional<int> number, const Slot& slot,
       std::vector<storage::Located> imported = {})
      : thread_(access.thread), length_(length(slot.tokens)) {
    auto state = RequestState::holding({.prompt = slot.tokens,
                                        .slot = number,
                                        .scope = access.scope,
                                        .tenant = access.tenant,
                                        .scales = slot.scales,
                                        .images = slot.images,
                                        .conversation = slot.conversation},
                                       access.vocabulary, access.context);
    if (access.store != nullptr)
      state->lookup.on_disk = access.store->find(slot.tokens, state->scope());
    chain_ = state->lookup.on_disk.value_or(storage::Chain());
    state->is_urgent = !number;
    state->imported = std::move(imported);
    output_ = state->output().get();
    reply_.emplace(thread_.submit(std::move(state)));
  }
  Hold(const Hold&) = delete;
  Hold& operator=(const Hold&) = delete;

  // An idle scheduler would not notice the hang-up by itself.
  ~Hold() {
    reply_.reset();
    try {
      thread_.call([](Scheduler& scheduler) {
        scheduler.queue().drop_cancelled();
        return true;
      });
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): stopping has ended it
    }
  }

  // Runs `work(controller, sequence)` on the engine's thread, once all the tokens are in the
  // sequence. The request may be preempted between two calls.
  template <typename Work>
  auto use(Work work) {
    while (true) {
      auto result = thread_.call([&](Scheduler& scheduler) {
        std::optional<decltype(work(scheduler.controller(), 0))> done;
        for (const RunningRequest& running : scheduler.queue().running()) {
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
  const Scope scope = scope_with_scales(access.scope, scales);
  const storage::Roots roots = access.fingerprint.roots();
  return {within(scope, roots.exact), within(scope, roots.lineage)};
}

// One that fails is left out, as the conversation is whole without it.
std::optional<storage::Block> read_from_disk(storage::TieredStore& disk,
                                             const storage::Located& checkpoint, TokenView tokens) {
  try {
    storage::BufferPool unpooled(0);
    std::ifstream header = storage::open_entry(checkpoint.file);
    return storage::Block{.is_checkpoint = true,
                          .is_landmark = checkpoint.entry.is_landmark,
                          .payload = storage::read_checked(checkpoint, tokens, unpooled),
                          .producers = storage::read_header(header).producers};
  } catch (const std::exception& error) {
    disk.discard(checkpoint, storage::Fault(error));
    return std::nullopt;
  }
}

void write_conversation(storage::SlotWriter& out, Hold& hold, const Tokens& tokens,
                        const SlotAccess& access) {
  const auto add = [&](storage::Block block) {
    block.producers |= access.fingerprint.producers();
    out.add(block);
  };
  auto in_ram = hold.use(
      [](CacheController& controller, SequenceId id) { return controller.copy_checkpoints(id); });
  std::map<Position, const storage::Located*> stops{{length(tokens), nullptr}};
  for (const storage::Located& checkpoint : hold.chain().checkpoints)
    stops[checkpoint.to] = &checkpoint;
  for (const auto& [position, block] : in_ram) stops[position] = nullptr;

  for (Position from = 0; const auto& [position, on_disk] : stops) {
    while (from < position) {
      const Position to = span_end(tokens, from, std::min(from + kSpanTokens, position));
      add({.from = from,
           .path = {tokens.begin(), tokens.begin() + to},
           .payload = hold.use([&](CacheController& controller, SequenceId id) {
             return controller.copy_span(id, from, to);
           })});
      from = to;
    }
    if (const auto block = in_ram.extract(position)) {
      add(block.mapped());
    } else if (on_disk != nullptr) {
      if (const auto read = read_from_disk(*access.store, *on_disk, tokens)) add(*read);
    }
  }
}

Slot slot_at(const SlotAccess& access, int number) {
  return access.thread.call(
      [&](Scheduler& scheduler) { return scheduler.queue().slots().at(number, access.scope); });
}

// An image's tokens depend on the engine. The conversation ends before one that has no file, or
// that no longer takes the same place.
void tokenize_images_again(Slot& slot, const engine::Projector* projector) {
  Position done = 0;
  for (const auto& [end, file] : projector != nullptr ? slot.images : ImageFiles()) {
    const Tokens image = projector->prepare(file()).tokens;
    const Position start = end - length(image);
    if (start < done || next_image(slot.tokens, done) < start ||
        !std::ranges::equal(image, slice(slot.tokens, start, end), {}, is_image, is_image)) {
      break;
    }
    std::ranges::copy(image, slot.tokens.begin() + start);
    done = end;
  }
  slot.tokens.resize(next_image(slot.tokens, done));
  slot.images.erase(slot.images.upper_bound(done), slot.images.end());
}

// A span may reach from what others share into what is erased. So a sequence holds the shared part
// while RAM is erased, and RAM and the disk get that span again from there, cut short. It sets the
// slot's `first`, which the tree forgets with the conversation.
void erase_everywhere(const SlotAccess& access, int number, Slot& slot) {
  const Tokens& tokens = slot.tokens;
  const Scope scope = scope_with_scales(access.scope, slot.scales);
  const auto sharing = access.thread.call([&](Scheduler& scheduler) {
    return scheduler.sharing(tokens, scope, slot.first_prompt_end);
  });
  slot.first_prompt_end = sharing.opening + cache::kNearbyTokens;
  Position keep = sharing.shared;
  if (access.store != nullptr)
    keep = std::max(
        keep, cut_before(tokens, access.store->eraser().last_fork(tokens, scope, sharing.opening)));

  std::optional<Hold> hold;
  std::optional<storage::Block> head;
  if (keep > 0 && keep < length(tokens)) {
    const Slot shared{{tokens.begin(), tokens.begin() + keep}, slot.scales, {}, slot.images};
    const Position from = cut_before(tokens, std::max(0, keep - kSpanTokens));
    const auto copy = [&](CacheController& controller, SequenceId id) {
      return controller.copy_span(id, from, keep);
    };
    try {
      head = {.from = from,
              .path = shared.tokens,
              .payload = hold.emplace(access, std::nullopt, shared).use(copy),
              .owner = {scope, access.tenant}};
    } catch (const Error& error) {
      spdlog::warn("erasing a conversation also drops what others share with it: {}", error.what());
    }
  }
  const Position kept = access.thread.call([&](Scheduler& scheduler) {
    scheduler.count_erasure(access.scope);
    scheduler.queue().slots().assign(number, access.scope, {});
    return scheduler.erase(tokens, scope, keep, slot.first_prompt_end);
  });
  hold.reset();  // a reply may be waiting for its sequence
  if (kept != keep) head.reset();
  if (access.store != nullptr)
    access.store->eraser().erase(tokens, scope, kept, head, slot.conversation);
}

}  // namespace

SlotTransfer save_to_file(const SlotAccess& access, int number, const std::filesystem::path& file) {
  const Slot slot = slot_at(access, number);
  storage::SlotWriter out(file, roots_for(access, slot.scales));
  if (!slot.tokens.empty()) {
    Hold hold(access, number, slot);
    write_conversation(out, hold, slot.tokens, access);
  }
  return {length(slot.tokens), out.finish(slot.images)};
}

SlotTransfer restore_from_file(const SlotAccess& access, int number,
                               const std::filesystem::path& file, const Scales& scales) {
  storage::SlotContents contents = storage::read_slot(file, roots_for(access, scales));
  if (length(contents.tokens) >= access.context) {
    throw Error::invalid("filename", "has " + std::to_string(contents.tokens.size()) +
                                         " tokens, which do not fit in the context");
  }
  Slot slot{
      .tokens = std::move(contents.tokens), .scales = scales, .images = std::move(contents.images)};
  if (contents.is_stale) {
    tokenize_images_again(slot, access.projector);
    spdlog::info("reading a slot file's {} tokens again: another version of llama.cpp saved it",
                 slot.tokens.size());
    contents.entries.clear();
  }
  if (!slot.tokens.empty()) {
    Hold(access, number, slot, std::move(contents.entries)).use([](auto&, SequenceId id) {
      return id;
    });
  }
  return {length(slot.tokens), contents.bytes};
}

// The slot names the conversation again after a failure. Or the next try would find it empty, and
// report success.
Erased erase_conversation(const SlotAccess& access, int number) {
  Slot slot = slot_at(access, number);
  if (slot.tokens.empty()) return {};
  try {
    erase_everywhere(access, number, slot);
  } catch (const std::exception&) {
    access.thread.call([&](Scheduler& scheduler) {
      Slots& slots = scheduler.queue().slots();
      if (slots.at(number, access.scope).tokens.empty()) slots.assign(number, access.scope, slot);
      return true;
    });
    throw;
  }
  return {length(slot.tokens), slot.conversation};
}

}  // namespace reprise::scheduler
