#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "server/protocol/writer.h"

namespace reprise::server {

// A run of a reply that is all of one kind.
struct Block {
  enum class Kind : std::uint8_t { kReasoning, kText, kCall };

  Kind kind = Kind::kText;
  std::string call_id;
  std::string name;  // of a call's tool
  std::string text;  // so far; a call's arguments
};

// Anthropic's messages and OpenAI's responses are both a list of blocks, each of which a stream
// opens, extends and closes before the next.
class BlockWriter : public Writer {
 public:
  std::string events(const Output& output) override;
  std::string last_events(const Outcome& finished) final;
  Json document(const Output& output, const Outcome& finished) override;

 protected:
  // The last one is open.
  const std::vector<Block>& blocks() const { return blocks_; }
  // The events that open the stream, the first time.
  std::string begin(const scheduler::Usage& usage);
  // Those that open an empty block.
  std::string open_empty(Block::Kind kind) { return add(Block{.kind = kind}); }

 private:
  // A protocol's events, in the order of a stream. The three in the middle concern the last block.
  virtual std::string started(const scheduler::Usage& usage) = 0;
  virtual std::string opened() = 0;
  virtual std::string extended(const std::string& text) = 0;
  virtual std::string closed(bool cut_short) = 0;
  virtual std::string ended(const Outcome& finished) = 0;

  virtual std::string idled() = 0;
  virtual Json whole(const Outcome& finished) = 0;

  std::string add(const chat::Delta& delta);
  std::string add(Block part);

  std::vector<Block> blocks_;
  bool begun_ = false;
};

}  // namespace reprise::server
