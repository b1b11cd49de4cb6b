#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "server/protocol/writer.h"

namespace reprise::server {

// A run of a reply that is all of one kind.
struct ContentBlock {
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
  std::string last_events(const ReplyOutcome& finished) final;
  Json document(const Output& output, const ReplyOutcome& finished) override;

 protected:
  // The last one is open.
  const std::vector<ContentBlock>& blocks() const { return blocks_; }
  // The events that open the stream, the first time.
  std::string begin(const scheduler::Usage& usage);
  // Those that open an empty block.
  std::string open_empty(ContentBlock::Kind kind) { return add(ContentBlock{.kind = kind}); }

 private:
  // A protocol's events, in the order of a stream. The three in the middle concern the last block.
  virtual std::string start_events(const scheduler::Usage& usage) = 0;
  virtual std::string open_events() = 0;
  virtual std::string delta_events(const std::string& text) = 0;
  virtual std::string close_events(bool cut_short) = 0;
  virtual std::string end_events(const ReplyOutcome& finished) = 0;

  virtual std::string heartbeat_events() = 0;
  virtual Json whole_document(const ReplyOutcome& finished) = 0;

  std::string add(const chat::Delta& delta);
  std::string add(ContentBlock part);

  std::vector<ContentBlock> blocks_;
  bool begun_ = false;
};

}  // namespace reprise::server
