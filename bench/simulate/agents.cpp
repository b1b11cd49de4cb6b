#include "simulate/agents.h"

#include <algorithm>
#include <random>
#include <ranges>
#include <utility>

#include "simulate/chat.h"

namespace reprise::simulate {
namespace {

struct Agent {
  TraceMessages messages;
  bool prunes = false;
  bool drops_reasoning = false;
};

Position size_of(const Agent& agent) {
  Position size = 0;
  for (const TraceMessage& message : agent.messages) {
    for (const Text& text_run : message.content) size += text_run.length;
    for (const Text& text_run : message.reasoning) size += text_run.length;
  }
  return size;
}

class MixRecorder {
 public:
  MixRecorder(const Mix& mix, unsigned seed) : mix_(mix), random_(seed) {}

  Trace run(int requests) {
    std::vector<Agent> agents(mix_.agents);
    for (Agent& agent : agents) agent = new_agent();
    for (int turn = 0; std::ssize(chat_.trace.requests()) < requests; ++turn) {
      Agent& agent = agents[mix_.takes_turns ? turn % mix_.agents : skewed(0, mix_.agents - 1)];
      for (int burst = between(1, mix_.longest_burst); burst > 0; --burst) step(agent);
    }
    return std::move(chat_.trace);
  }

 private:
  int between(int least, int most) {
    return least + static_cast<int>(random_() % (most - least + 1));
  }
  int skewed(int least, int most) {
    const int one = between(least, most);
    return std::min(one, between(least, most));
  }
  bool happens(double chance) { return between(0, 9999) < chance * 10'000; }
  TraceMessage result() {
    return chat_.tool(happens(0.2) ? between(2000, 9000) : between(50, 1500));
  }

  // All agents share the client's instructions and tools. Each has its own project description and
  // date in the system prompt, and starts with a long history.
  Agent new_agent() {
    Agent agent{.prunes = happens(mix_.prunes), .drops_reasoning = happens(mix_.drops_reasoning)};
    agent.messages = {
        {Speaker::kSystem,
         {client_, chat_.text(between(200, 3000)), date_label_, chat_.text(6), tools_}},
        chat_.user(between(20, 400))};
    for (const Position size = mix_.context / 100 * between(40, 90); size_of(agent) < size;) {
      agent.messages.push_back({Speaker::kAssistant, {chat_.text(between(200, 2000))}});
      agent.messages.push_back(chat_.user(between(2000, 9000)));
    }
    return agent;
  }

  void step(Agent& agent) {
    if (happens(mix_.leaves)) agent = new_agent();
    if (happens(mix_.sub_agent)) delegate();
    if (happens(mix_.new_date)) agent.messages[0].content[3] = chat_.text(6);
    if (happens(mix_.tail_edit)) edit_tail(agent.messages);
    if (agent.prunes) prune(agent.messages);
    if (size_of(agent) > mix_.context) {
      agent.messages = {agent.messages[0], chat_.user(between(2000, 6000))};
    }
    ask(agent);
    agent.messages.push_back(happens(0.1) ? chat_.user(between(20, 400)) : result());
  }

  void ask(Agent& agent) {
    const Position think = skewed(20, 1200);
    const Position say = skewed(30, 500);
    agent.messages.push_back(chat_.ask(agent.messages, think, say, !agent.drops_reasoning));
  }

  void delegate() {
    chat_.ask({titler_, chat_.user(between(50, 400))});
    Agent helper{{helper_, chat_.user(between(100, 800))}};
    for (int steps = between(3, mix_.longest_sub_agent); steps > 0; --steps) {
      ask(helper);
      helper.messages.push_back(result());
    }
  }

  void edit_tail(TraceMessages& messages) {
    const int kept = static_cast<int>(messages.size()) - 1 - (2 * skewed(1, 8));
    messages.resize(std::max(kept, 1));
    messages.push_back(chat_.user(between(20, 400)));
  }

  void prune(TraceMessages& messages) const {
    int results = 0;
    for (TraceMessage& message : std::views::reverse(messages)) {
      if (message.role == Speaker::kTool && ++results == 4) message.content = {pruned_};
    }
  }

  Mix mix_;
  std::mt19937 random_;
  Recorder chat_;
  Text client_ = chat_.text(1800);
  Text date_label_ = chat_.text(4);
  Text tools_ = chat_.text(5000);
  Text pruned_ = chat_.text(10);
  TraceMessage titler_ = chat_.system(300);
  TraceMessage helper_ = chat_.system(4000);
};

}  // namespace

Trace record(const Mix& mix, int requests, unsigned seed) {
  return MixRecorder(mix, seed).run(requests);
}

}  // namespace reprise::simulate
