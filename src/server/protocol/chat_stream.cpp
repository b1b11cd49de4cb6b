#include "server/protocol/chat_stream.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "base/error.h"
#include "scheduler/engine_client.h"
#include "scheduler/request/stop_checker.h"
#include "server/fields/choices.h"
#include "server/fields/request_fields.h"

namespace reprise::server {
namespace {

// Wraps a protocol's writer. It parses the generated text into reasoning, content and tool calls,
// and passes those on. It also has the prompt builder remember the reply's tokens.
class ParsingWriter : public Writer {
 public:
  ParsingWriter(const RequestContext& call, const scheduler::Request& request, chat::Prompt prompt,
                std::unique_ptr<Writer> protocol)
      : scheduler_(call.service.scheduler()),
        vocabulary_(call.service.vocabulary),
        predicted_request_{.scope = call.scope, .tenant = call.tenant(), .scales = request.scales},
        stop_checker_(request.stops),
        prompt_(std::move(prompt)),
        protocol_(std::move(protocol)) {}

  std::string events(const Output& output) override {
    return protocol_->events(
        with_delta(cut_at_stop_string(prompt_.parser.feed(output.text)), output));
  }

  std::string last_events(const ReplyOutcome& finished) override {
    prompt_.remember(reply_);
    const Output held{.usage = finished.usage, .delta = finish("")};
    const std::string events = held.delta.empty() ? "" : protocol_->events(held);
    return events + protocol_->last_events(finished);
  }

  std::string error_events(const Failure& failure) override {
    return protocol_->error_events(failure);
  }

  Json document(const Output& output, const ReplyOutcome& finished) override {
    Output whole = with_delta({}, output);
    whole.delta = finish(output.text);
    prompt_.remember(reply_);
    return protocol_->document(whole, finished);
  }

  Json join(Json documents) const override { return protocol_->join(std::move(documents)); }

  // Asks the scheduler to prefill the predicted start of the next turn while it is idle.
  void delivered() override {
    predicted_request_.prompt = prompt_.next_turn_prefix(reply_);
    if (!predicted_request_.prompt.empty())
      scheduler_.expect(std::move(predicted_request_), erasures_);
  }

  void close() override { protocol_->close(); }

 private:
  // Removes a stop string from the content, and holds back text that might begin one.
  chat::Delta cut_at_stop_string(chat::Delta delta) {
    delta.content = stop_checker_.append(delta.content);
    if (!delta.calls.empty()) delta.content += stop_checker_.flush();
    return delta;
  }

  chat::Delta finish(std::string_view text) {
    const bool ended = !reply_.empty() && vocabulary_.ends_reply(reply_.back());
    chat::Delta delta = cut_at_stop_string(
        prompt_.parser.finish(text, ended ? chat::Ending::kOwn : chat::Ending::kCut));
    delta.content += stop_checker_.flush();
    return delta;
  }

  Output with_delta(chat::Delta delta, Output output) {
    for (const Choice& choice : output.choices) reply_.push_back(choice.token);
    output.delta = std::move(delta);
    return output;
  }

  scheduler::EngineClient& scheduler_;
  const engine::Vocabulary& vocabulary_;
  scheduler::Request predicted_request_;
  scheduler::StopChecker stop_checker_;
  // The scope's count of erasures when the request began. The scheduler drops the prediction if the
  // count has changed, so that idle prefill cannot bring back an erased conversation.
  std::uint64_t erasures_ = scheduler_.erasures(predicted_request_.scope);
  chat::Prompt prompt_;
  std::unique_ptr<Writer> protocol_;
  Tokens reply_;
};

// Finds where the system prompt ends in `warmed`, the tokens of a request that only warms the
// cache. A template without a system role puts the system prompt inside the user's message, where
// the prompt builder looks for no boundary. So render again with another message, and take the
// common prefix. Its last token is left out, since it may merge with the start of a real message.
Position find_system_end(const Service& service, chat::Conversation other, const Tokens& warmed) {
  other.messages.back().content = "a";
  const Tokens tokens = service.prompt_builder().prompt(std::move(other)).tokens;
  return std::max(0, common_prefix(warmed, tokens) - 1);
}

PreparedChat prepare_as_given(const RequestContext& call, ParsedChat chat) {
  scheduler::Request request = parse_request(call);
  Outline outline = outline_of(chat, call.document);
  chat.conversation.own_grammar = !request.sampling.grammar.empty();
  chat::Prompt prompt =
      call.service.prompt_builder().prompt(std::move(chat.conversation), call.service.context);
  request.prompt = std::move(prompt.tokens);
  request.images = std::move(prompt.images);
  outline.set_tools_print(prompt.tools_hash);
  request.chat = outline.prints;
  request.conversation = prompt.conversation;
  request.boundaries = prompt.boundaries;
  if (chat.only_warms && request.boundaries.system_end == 0) {
    request.boundaries.system_end =
        find_system_end(call.service, outline.conversation(), request.prompt);
  }
  request.spelled.insert(request.spelled.end(), prompt.spelled.begin(), prompt.spelled.end());
  // Stop strings apply only to the content, so the scheduler gets a parser of its own to extract
  // it.
  if (!request.stops.empty()) {
    request.answer_in = [parser = prompt.parser](std::string_view piece) mutable {
      return parser.feed(piece).content;
    };
  }
  set_constraint(prompt.constraint, call, request);
  return {std::move(request), std::move(prompt), std::move(outline)};
}

// Prepares the chat with its conversation's earlier tools. Returns nothing if the chat has tools of
// its own, requires a call, or had none. It also returns nothing if the tools would leave too
// little room for the reply, since agents ask for a summary just when the context is nearly full.
std::optional<PreparedChat> prepare_with_earlier_tools(const RequestContext& call,
                                                       const ParsedChat& chat) {
  constexpr Position kRoomForSummary = 2048;
  const chat::Conversation& asked = chat.conversation;
  if (!asked.tools.empty() || asked.tool_choice == chat::ToolChoice::kRequired) return {};
  std::vector<Json> tools = call.service.prompt_builder().earlier_tools(asked);
  if (tools.empty()) return {};
  ParsedChat with_tools = chat;
  with_tools.conversation.tools = std::move(tools);
  with_tools.conversation.tool_choice = chat::ToolChoice::kNone;
  try {
    PreparedChat prepared = prepare_as_given(call, std::move(with_tools));
    const Position room = call.service.context - length(prepared.request.prompt);
    if (room < std::min(kRoomForSummary, call.service.context / 16)) return {};
    prepared.outline.has_kept_tools = true;
    return prepared;
  } catch (const Error& error) {
    if (!error.overflow()) throw;
    return {};
  }
}

}  // namespace

PreparedChat prepare_chat(const RequestContext& call, ParsedChat chat) {
  chat.conversation.scope = call.scope;
  chat.conversation.keeps_tools = call.keeps_tools;
  if (call.keeps_tools) {
    if (auto prepared = prepare_with_earlier_tools(call, chat)) return std::move(*prepared);
  }
  return prepare_as_given(call, std::move(chat));
}

std::unique_ptr<ResponseStream> stream_chat(const RequestContext& call, ParsedChat chat,
                                            const MakeWriter& make_writer, int most_choices) {
  OpenReply::require_room(call);
  std::vector<Submission> all;
  const auto add = [&](ParsedChat one) {
    PreparedChat prepared = prepare_chat(call, std::move(one));
    auto& [request, prompt, outline] = prepared;
    make_choice(call, all.size(), request);
    std::unique_ptr<Writer> protocol = make_writer(prepared);
    auto writer =
        std::make_unique<ParsingWriter>(call, request, std::move(prompt), std::move(protocol));
    all.push_back({std::move(request), std::move(outline), std::move(writer)});
  };
  for (int left = parse_choice_count(call.body(), most_choices); left > 1; --left) {
    call.memory->add_values(*call.document);
    add(chat);
  }
  add(std::move(chat));
  return std::make_unique<ResponseStream>(call, std::move(all));
}

}  // namespace reprise::server
