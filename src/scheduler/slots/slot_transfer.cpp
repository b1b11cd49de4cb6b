#include "scheduler/slots/slot_transfer.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <exception>
#include <map>
#include <utility>

#include "base/image.h"
#include "scheduler/slots/held_conversation.h"
#include "storage/slot_file.h"
#include "storage/slot_writer.h"

namespace reprise::scheduler {
namespace {

// The keys that tie a slot file to this model, this caller's scope and these adapter scales.
storage::Roots roots_for(Scheduler& scheduler, const Owner& caller, const Scales& scales) {
  const Scope scope = scope_with_scales(caller.scope, scales);
  const storage::Roots roots = scheduler.fingerprint().roots();
  return {within(scope, roots.exact), within(scope, roots.lineage)};
}

// Reads a checkpoint from the disk cache. If that fails, it reports the fault to the store and
// returns nothing. The slot file is complete without this checkpoint.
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

// Writes the conversation's spans and checkpoints in order of position. Spans are copied from the
// sequence, and are cut at each checkpoint. A checkpoint comes from memory if it is there, and
// otherwise from the disk.
void write_conversation(storage::SlotWriter& out, HeldConversation& hold, const Tokens& tokens,
                        Scheduler& scheduler) {
  const auto add = [&](storage::Block block) {
    block.producers |= scheduler.fingerprint().producers();
    out.add(block);
  };
  auto in_ram = hold.use([&](const RunningRequest& held) {
    return scheduler.controller().copy_checkpoints(held.sequence);
  });
  const storage::Chain chain = hold.use([](const RunningRequest& held) {
    return held.request->lookup.on_disk.value_or(storage::Chain());
  });
  std::map<Position, const storage::Located*> checkpoints{{length(tokens), nullptr}};
  for (const storage::Located& checkpoint : chain.checkpoints)
    checkpoints[checkpoint.to] = &checkpoint;
  for (const auto& [position, block] : in_ram) checkpoints[position] = nullptr;

  for (Position from = 0; const auto& [position, on_disk] : checkpoints) {
    while (from < position) {
      const Position to = span_end(tokens, from, std::min(from + kSpanTokens, position));
      add({.from = from,
           .path = {tokens.begin(), tokens.begin() + to},
           .payload = hold.use([&](const RunningRequest& held) {
             return scheduler.controller().copy_span(held.sequence, from, to);
           })});
      from = to;
    }
    if (const auto block = in_ram.extract(position)) {
      add(block.mapped());
    } else if (on_disk != nullptr) {
      if (const auto read = read_from_disk(*scheduler.store(), *on_disk, tokens)) add(*read);
    }
  }
}

Slot slot_at(Scheduler& scheduler, const Owner& caller, int number) {
  return scheduler.call([&] { return scheduler.queue().slots().at(number, caller.scope); });
}

// Replaces the image tokens of a slot that another version of llama.cpp saved, because they depend
// on the version. The conversation is cut before the first image that has no file, or that no
// longer takes the same positions.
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

// Erases the conversation from every tier, except for the prefix that other conversations share.
// One span may cross the end of that prefix, and has to go as a whole. So a sequence holds the
// prefix during the erase, and RAM and the disk get the span's shared part back from there.
//
// It sets `slot.first_prompt_end`, because the tree forgets that with the conversation, and a retry
// after a failure needs it.
void erase_everywhere(Scheduler& scheduler, const Owner& caller, int number, Slot& slot) {
  const Tokens& tokens = slot.tokens;
  const Scope scope = scope_with_scales(caller.scope, slot.scales);
  const auto sharing = scheduler.call([&] {
    scheduler.queue().end_idle();
    return scheduler.shared_prefix(tokens, scope, slot.first_prompt_end);
  });
  slot.first_prompt_end = sharing.opening + cache::kNearbyTokens;
  Position keep = sharing.shared;
  if (scheduler.store() != nullptr)
    keep = std::max(keep, cut_before(tokens, scheduler.store()->eraser().last_fork(
                                                 tokens, scope, sharing.opening)));

  std::optional<HeldConversation> hold;
  std::optional<storage::Block> head;
  if (keep > 0 && keep < length(tokens)) {
    const Slot shared{{tokens.begin(), tokens.begin() + keep}, slot.scales, {}, slot.images};
    const Position from = cut_before(tokens, std::max(0, keep - kSpanTokens));
    const auto copy = [&](const RunningRequest& held) {
      return scheduler.controller().copy_span(held.sequence, from, keep);
    };
    try {
      head = {.from = from,
              .path = shared.tokens,
              .payload = hold.emplace(scheduler, caller, std::nullopt, shared).use(copy),
              .owner = {scope, caller.tenant}};
    } catch (const Error& error) {
      spdlog::warn("erasing a conversation also drops what others share with it: {}", error.what());
    }
  }
  const Position kept = scheduler.call([&] {
    scheduler.count_erasure(caller.scope);
    scheduler.queue().slots().assign(number, caller.scope, {});
    return scheduler.erase(tokens, scope, keep, slot.first_prompt_end);
  });
  if (hold) hold->release();  // a reply may be waiting for its sequence
  if (kept != keep) head.reset();
  if (scheduler.store() != nullptr)
    scheduler.store()->eraser().erase(tokens, scope, kept, head, slot.conversation);
}

}  // namespace

SlotTransfer save_to_file(Scheduler& scheduler, const Owner& caller, int number,
                          const std::filesystem::path& file) {
  const Slot slot = slot_at(scheduler, caller, number);
  storage::SlotWriter out(file, roots_for(scheduler, caller, slot.scales));
  if (!slot.tokens.empty()) {
    HeldConversation hold(scheduler, caller, number, slot);
    write_conversation(out, hold, slot.tokens, scheduler);
    hold.release();
  }
  return {length(slot.tokens), out.finish(slot.images)};
}

SlotTransfer restore_from_file(Scheduler& scheduler, const Owner& caller, int number,
                               const std::filesystem::path& file, const Scales& scales) {
  storage::SlotContents contents = storage::read_slot(file, roots_for(scheduler, caller, scales));
  if (length(contents.tokens) >= scheduler.engine().context()) {
    throw Error::invalid("filename", "has " + std::to_string(contents.tokens.size()) +
                                         " tokens, which do not fit in the context");
  }
  Slot slot{
      .tokens = std::move(contents.tokens), .scales = scales, .images = std::move(contents.images)};
  if (contents.is_stale) {
    tokenize_images_again(slot, scheduler.engine().projector());
    spdlog::info("prefilling a slot file's {} tokens again: another version of llama.cpp saved it",
                 slot.tokens.size());
    contents.entries.clear();
  }
  if (!slot.tokens.empty()) {
    HeldConversation hold(scheduler, caller, number, slot, std::move(contents.entries));
    hold.use([](const RunningRequest&) { return true; });  // waits until the restore is done
    hold.release();
  }
  return {length(slot.tokens), contents.bytes};
}

// After a failure the slot is made to name the conversation again. Otherwise a retry would find the
// slot empty and report success, although a store may still have the conversation.
Erased erase_conversation(Scheduler& scheduler, const Owner& caller, int number) {
  Slot slot = slot_at(scheduler, caller, number);
  if (slot.tokens.empty()) return {};
  try {
    erase_everywhere(scheduler, caller, number, slot);
  } catch (const std::exception&) {
    scheduler.call([&] {
      Slots& slots = scheduler.queue().slots();
      if (slots.at(number, caller.scope).tokens.empty()) slots.assign(number, caller.scope, slot);
    });
    throw;
  }
  return {length(slot.tokens), slot.conversation};
}

}  // namespace reprise::scheduler
