#include "simulate/workloads.h"

#include "simulate/chat.h"

namespace reprise::simulate {
namespace {

void loop(Recorder& chat, TraceMessages& messages, int steps, Position size, Position think = 12) {
  for (int step = 0; step < steps; ++step) {
    messages.push_back(chat.ask(messages, think));
    messages.push_back(chat.tool(size));
  }
  messages.push_back(chat.ask(messages, think));
}

void round_robin(Recorder& chat) {
  std::vector<TraceMessages> all;
  for (const Position size : {701, 1826, 3626, 5906, 16946}) {
    all.push_back({chat.system(size - 60), chat.user(30)});
  }
  for (int round = 0; round < 3; ++round) {
    for (const TraceMessages& messages : all) chat.ask(messages);
  }
}

void tail_edit(Recorder& chat) {
  const Text head = chat.text(2590);
  for (int turn = 0; turn < 5; ++turn) {
    chat.ask({{Speaker::kSystem, {head, chat.text(150)}}, chat.user(40)});
  }
}

void system_edit(Recorder& chat) {
  TraceMessages messages{{Speaker::kSystem, {chat.text(5180), {}, chat.text(1500)}}, chat.user(50)};
  for (int turn = 0; turn < 8; ++turn) {
    if (turn % 3 == 0) messages[0].content[1] = chat.text(8);
    messages.push_back(chat.ask(messages));
    messages.push_back(chat.tool(700));
  }
}

void shrink(Recorder& chat) {
  const Text head = chat.text(9600);
  TraceMessages messages{{Speaker::kSystem, {head, chat.text(900)}}, chat.user(60)};
  loop(chat, messages, 36, 350);
  chat.ask({{Speaker::kSystem, {head, chat.text(300)}}, chat.user(900)});
}

void swap_chats(Recorder& chat) {
  TraceMessages first{chat.system(15000), chat.user(40)};
  first.push_back(chat.ask(first));
  chat.ask({chat.system(5000), chat.user(40)});
  chat.ask({chat.user(2)});
  first.push_back(chat.user(30));
  chat.ask(first);
}

void sub_agents(Recorder& chat) {
  TraceMessages messages{chat.system(6000), chat.user(80)};
  const TraceMessage titler = chat.system(300);
  const TraceMessage helper = chat.system(3000);
  for (int task = 0; task < 3; ++task) {
    loop(chat, messages, 3, 500);
    chat.ask({titler, chat.user(60)});
    TraceMessages aside{helper, chat.user(200)};
    loop(chat, aside, 4, 600);
    messages.push_back(chat.tool(200));
  }
  chat.ask(messages);
}

void dropped_reasoning(Recorder& chat) {
  TraceMessages messages{chat.system(4000)};
  for (int turn = 0; turn < 2; ++turn) {
    messages.push_back(chat.user(60));
    loop(chat, messages, 40, 120, 30);
  }
  messages.push_back(chat.user(20));
  chat.ask(messages);
}

void new_chats(Recorder& chat) {
  const TraceMessage system = chat.system(7000);
  for (int count = 0; count < 5; ++count) {
    TraceMessages messages{system, chat.user(700)};
    loop(chat, messages, 2, 400);
  }
}

Trace record(void (*workload)(Recorder&)) {
  Recorder chat;
  workload(chat);
  return std::move(chat.trace);
}

}  // namespace

std::vector<std::pair<std::string_view, Trace>> workloads() {
  return {{"round_robin", record(round_robin)},
          {"tail_edit", record(tail_edit)},
          {"system_edit", record(system_edit)},
          {"shrink", record(shrink)},
          {"swap", record(swap_chats)},
          {"sub_agents", record(sub_agents)},
          {"dropped_reasoning", record(dropped_reasoning)},
          {"new_chats", record(new_chats)}};
}

}  // namespace reprise::simulate
