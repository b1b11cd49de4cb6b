// Seeded random traces of coding agents that share one server.
#pragma once

#include <array>
#include <string_view>

#include "simulate/trace.h"

namespace reprise::simulate {

// The parameters of one workload. Every agent calls tools in a loop, and compacts its history when
// that fills the context.
struct Mix {
  std::string_view name;
  int agents = 1;
  bool takes_turns = false;  // in a fixed order; if false, at random with a skew
  int longest_burst = 1;     // the most requests in a row from one agent

  // The chance, for each request, that:
  double sub_agent = 0;  // a title request and a sub-agent's whole loop come before it
  double tail_edit = 0;  // one of the last few messages is rewritten
  double new_date = 0;   // the date in the system prompt changes
  double leaves = 0;     // a new agent takes this one's place

  // The chance, for each agent, that:
  double prunes = 0;           // it shortens its fourth-last tool result in each request
  double drops_reasoning = 0;  // its template drops earlier reasoning at each user message

  int longest_sub_agent = 15;  // in requests
  Position context = 260'000;  // in tokens; an agent starts with 40% to 90% of it filled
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

// Generates a trace of at least `requests` requests. A seed gives the same trace on every system.
Trace record(const Mix& mix, int requests, unsigned seed);

}  // namespace reprise::simulate
