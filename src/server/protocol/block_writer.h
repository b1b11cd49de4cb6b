#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "server/protocol/writer.h"

namespace reprise::server {

// A stretch of a reply that is all reasoning, all text, or one tool call.
struct ContentBlock {
  enum class Kind : std::uint8_t { kReasoning, kText, kCall };

  Kind kind = Kind::kText;
  std::string call_id;
  std::string name;  // for a call, the tool's name
  std::string text;  // the text so far, or for a call its arguments
};

// The base of the writers for Anthropic's Messages and OpenAI's Responses. In both, a reply is a
// list of content blocks, and a stream opens, extends and closes each block before the next. This
// class splits the parsed reply into blocks, and a subclass supplies the protocol's events.
class BlockWriter : public Writer {
 public:
  std::string events(const Output& output) override;
  std::string last_events(const ReplyOutcome& finished) final;
  Json document(const Output& output, const ReplyOutcome& finished) override;

 protected:
  // The blocks so far. The last one is still open.
  const std::vector<ContentBlock>& blocks() const { return blocks_; }
  // Returns the events that start the stream, and "" on later calls.
  std::string begin(const scheduler::Usage& usage);
  // Opens an empty block, and returns the events for that.
  std::string open_empty(ContentBlock::Kind kind) { return add(ContentBlock{.kind = kind}); }

 private:
  // The protocol's events, in the order of a stream. The open, delta and close events are about the
  // last of blocks().
  virtual std::string start_events(const scheduler::Usage& usage) = 0;
  virtual std::string open_events() = 0;
  virtual std::string delta_events(const std::string& text) = 0;
  virtual std::string close_events(bool cut_short) = 0;
  virtual std::string end_events(const ReplyOutcome& finished) = 0;

  // Events that add nothing, and keep a waiting client from timing out.
  virtual std::string heartbeat_events() = 0;
  // The response to a request that does not stream.
  virtual Json whole_document(const ReplyOutcome& finished) = 0;

  std::string add(const chat::Delta& delta);
  std::string add(ContentBlock part);

  std::vector<ContentBlock> blocks_;
  bool begun_ = false;
};

}  // namespace reprise::server
