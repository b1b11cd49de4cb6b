// Seeded random traces of coding agents that share one server.
#pragma once

#include <array>
#include <string_view>

#include "simulate/trace.h"

namespace reprise::simulate {

// Every agent runs tool loops, and compacts its history when it reaches the context's end.
struct Mix {
  std::string_view name;
  int agents = 1;
  bool takes_turns = false;  // in a fixed order; otherwise at random, some more often than others
  int longest_burst = 1;     // of requests from one agent

  // Chances for each request.
  double sub_agent = 0;  // that a title request and a sub-agent's whole loop come before it
  double tail_edit = 0;  // that one of the last few messages is rewritten
  double new_date = 0;   // that the date in the system prompt changes
  double leaves = 0;     // that another agent takes this one's place

  // Chances for each agent.
  double prunes = 0;           // that it cuts its fourth-last tool result down in each request
  double drops_reasoning = 0;  // that its template does, at each user message

  int longest_sub_agent = 15;  // in requests
  Position context = 260'000;  // an agent starts with between 0.4 and 0.9 of it
};

inline constexpr std::array kMixes{
    Mix{.name = "one agent, edits", .tail_edit = 0.1, .new_date = 0.01},
    Mix{.name = "sub-agents", .agents = 2, .longest_burst = 12, .sub_agent = 0.1},
    Mix{.name = "long sub-agents", .sub_agent = 0.03, .longest_sub_agent = 80},
    Mix{.name = "round robin", .agents = 4, .takes_turns = true},
    Mix{.name = "round robin, bursts", .agents = 4, .takes_turns = true, .longest_burst = 8},
    Mix{.name = "agents come and go", .agents = 4, .longest_burst = 3, .leaves = 0.03},
    Mix{.name = "pruned results", .agents = 3, .longest_burst = 8, .prunes = 1},
    Mix{.name = "dropped reasoning", .agents = 3, .longest_burst = 8, .drops_reasoning = 1},
    Mix{.name = "all of these",
        .agents = 4,
        .longest_burst = 8,
        .sub_agent = 0.04,
        .tail_edit = 0.05,
        .new_date = 0.005,
        .leaves = 0.01,
        .prunes = 0.3,
        .drops_reasoning = 0.5}};

// At least `requests` requests. A seed gives the same trace on every system.
Trace record(const Mix& mix, int requests, unsigned seed);

}  // namespace reprise::simulate
