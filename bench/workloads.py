"""Request shapes from public bug reports about prompt caches."""

from typing import Protocol

from conversation import system, tool, user, words
from harness import Json


class Chat(Protocol):
    def __call__(self, messages: list[Json], think: int = 12) -> Json: ...


def loop(
    chat: Chat, messages: list[Json], steps: int, size: int, seed: object, think: int = 12
) -> None:
    """An agent's tool loop, appended to `messages`."""
    for step in range(steps):
        messages += [chat(messages, think), tool(size, (seed, step))]
    messages.append(chat(messages, think))


def round_robin(chat: Chat) -> None:
    """Five unrelated chats take turns."""
    for _ in range(3):
        for size in (701, 1826, 3626, 5906, 16946):
            chat([system(words(size - 60, size)), user(30, size)])


def tail_edit(chat: Chat) -> None:
    """The end of the system prompt changes in every request."""
    for turn in range(5):
        chat([system(words(2590, 1) + " " + words(150, ("volatile", turn))), user(40, turn)])


def system_edit(chat: Chat) -> None:
    """A date in the middle of the system prompt changes now and then."""
    history = [user(50, 0)]
    for turn in range(8):
        head = system(f"{words(5180, 2)} {words(8, ('date', turn // 3))} {words(1500, 3)}")
        history += [chat([head, *history]), tool(700, turn)]


def shrink(chat: Chat) -> None:
    """A long tool loop is compacted, keeping the head of its system prompt."""
    head = words(9600, 4)
    messages = [system(f"{head} {words(900, 5)}"), user(60, 0)]
    loop(chat, messages, 36, 350, 0)
    chat([system(f"{head} {words(300, 6)}"), user(900, "summary")])


def swap(chat: Chat) -> None:
    """Two other requests come between the turns of a long chat."""
    first = [system(words(15000, 7)), user(40, 0)]
    first.append(chat(first))
    chat([system(words(5000, 8)), user(40, 1)])
    chat([user(2, 2)])
    chat([*first, user(30, 3)])


def sub_agents(chat: Chat) -> None:
    """A main agent is interrupted by title requests and sub-agents."""
    messages = [system(words(6000, 9)), user(80, 0)]
    for task in range(3):
        loop(chat, messages, 3, 500, ("main", task))
        chat([system(words(300, "title")), user(60, ("title", task))])
        loop(chat, [system(words(3000, 10)), user(200, ("task", task))], 4, 600, ("sub", task))
        messages.append(tool(200, ("result", task)))
    chat(messages)


def dropped_reasoning(chat: Chat) -> None:
    """The template drops a tool loop's reasoning when the next user turn arrives."""
    messages = [system(words(4000, 11))]
    for turn in range(2):
        messages.append(user(60, turn))
        loop(chat, messages, 40, 120, turn, think=30)
    chat([*messages, user(20, "last")])


def new_chats(chat: Chat) -> None:
    """New chats share one long system prompt."""
    for number in range(5):
        messages = [system(words(7000, 12)), user(700, ("chat", number))]
        loop(chat, messages, 2, 400, number)


WORKLOADS = {
    workload.__name__: workload
    for workload in (
        round_robin,
        tail_edit,
        system_edit,
        shrink,
        swap,
        sub_agents,
        dropped_reasoning,
        new_chats,
    )
}
