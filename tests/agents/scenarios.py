"""For each agent, three launches: a tool loop, a second turn, and a resume after a restart.

Calls have their arguments out of the schema's order, and numbers oddly spelled, as models' do.
"""

import json
import re
from dataclasses import dataclass

from dictator import SUBTASK, Step

from conversation import words
from tool_chat import call

CONTEXT = 262144
# The user's own configuration names another provider, with this in its key and its address.
OWN = "users-own"
SUMMARY = "The note was changed from red to blue, and the sheep were counted."
# These make a history of about 30,000 tokens, which is more than any agent keeps.
PAGES = 14


def page(number, lines=80):
    """Each of these words is one token for the tiny model, so counts match a real model's."""
    return [words(24, (number, line)) for line in range(lines)]


@dataclass
class Launch:
    arguments: list[str]
    steps: list[Step]
    typed: str = ""
    context: int = 0  # what the agent is told, if not the truth


@dataclass
class Scenario:
    main_tool: str | None  # only the main conversation offers it
    launches: list[Launch]
    own_files: dict[str, str]
    # The steps in which the agent changes its history, besides those of a compaction.
    changes: tuple[str, ...] = ()


def three_launches(
    least_context, start, resume, shell, loop, delegation=(), summary=SUMMARY, full=0.96
):
    """`shell` makes a call that runs a command. Each such call adds its step to steps.txt.

    The first launch has the agent's least context, in which it must not compact.
    """

    def run(name, **options):
        return Step(name, shell(f"echo {name} | tee -a steps.txt"), **options)

    sub_agent = [run("sub-agent start"), Step("sub-agent end", "There are nine.")]
    second = [run("second turn"), *delegation, *(sub_agent if delegation else [])]
    pages = [Step(f"page {n}", shell(f"cat pages/{n}")) for n in range(PAGES)]
    third = [run("resume"), *pages, run("full", claimed_tokens=int(full * CONTEXT))]
    third += [Step("compaction", summary), run("summed up"), Step("end", "Finished.")]
    first = [run("first"), *loop, Step("answer", "It is blue.")]
    return [
        Launch([*start, "Make it blue."], first, context=least_context),
        Launch([*resume, "Go on."], [*second, Step("second answer", "All is counted.")]),
        Launch([*resume, "Once more."], third),
    ]


def claude(note, own_url):
    start = ["--allowedTools=Bash,Edit", "--permission-mode=acceptEdits", "-p"]
    loop = [
        Step("read", call("Read", file_path=note)),
        Step("edit", call("Edit", new_string="blue", old_string="red", file_path=note)),
        Step("tool search", call("ToolSearch", query="select:CronList")),
        Step("loaded tool", call("CronList")),
    ]
    agent = call("Agent", prompt=SUBTASK, description="Count", run_in_background="false")
    environment = {"ANTHROPIC_BASE_URL": own_url, "ANTHROPIC_API_KEY": OWN}
    environment |= {"ANTHROPIC_AUTH_TOKEN": OWN, "ANTHROPIC_CUSTOM_HEADERS": f"X-Key: {OWN}"}
    environment |= {"ANTHROPIC_MODEL": "theirs", "CLAUDE_CODE_SUBAGENT_MODEL": "theirs"}
    environment |= {"CLAUDE_CODE_USE_BEDROCK": "1", "CLAUDE_CODE_SKIP_BEDROCK_AUTH": "1"}
    environment["ANTHROPIC_BEDROCK_BASE_URL"] = own_url
    settings = {"model": "theirs", "apiKeyHelper": f"echo {OWN}", "env": environment}
    return Scenario(
        "Bash",
        three_launches(
            65536,
            start,
            [*start, "--continue"],
            lambda line: call("Bash", timeout="6e4", command=line),
            loop,
            [Step("delegation", agent)],
            f"<summary>{SUMMARY}</summary>",
        ),
        {".claude/settings.json": json.dumps(settings)},
    )


def codex(note, own_url):
    # Its own sandbox needs privileges that a container may lack, and the commands are this test's.
    start = ["exec", "--skip-git-repo-check", "--dangerously-bypass-approvals-and-sandbox"]
    start += ["-c", "hide_agent_reasoning=true"]  # the user's overrides go with launch's
    patch = f"*** Begin Patch\n*** Update File: {note}\n@@\n-red\n+blue\n*** End Patch"

    def shell(line):
        return call("exec_command", login="false", cmd=line)

    def wait(request):
        agent = re.search(r"[0-9a-f-]{36}", request["input"][-1]["output"])[0]
        return call("multi_agent_v1__wait_agent", timeout_ms="300000", targets=json.dumps([agent]))

    settings = f"""
        model = "theirs"
        model_provider = "theirs"
        [model_providers.theirs]
        name = "Theirs"
        base_url = "{own_url}"
    """
    return Scenario(
        "exec_command",
        three_launches(
            24576,
            start,
            [*start, "resume", "--last"],
            shell,
            [Step("edit", shell(f"apply_patch <<'END'\n{patch}\nEND"))],
            [
                Step("delegation", call("multi_agent_v1__spawn_agent", message=SUBTASK)),
                Step("wait", wait),
            ],
        ),
        {".codex/config.toml": settings, ".codex/auth.json": json.dumps({"OPENAI_API_KEY": OWN})},
    )


def opencode(note, own_url):
    loop = [
        Step("read", call("read", filePath=note)),
        Step("edit", call("edit", newString="blue", oldString="red", filePath=note)),
    ]
    task = call("task", subagent_type="general", prompt=SUBTASK, description="Count")
    settings = {
        "$schema": "https://opencode.ai/config.json",  # which it would add
        "model": "openai/gpt-5",
        "small_model": "openai/gpt-5",
        "agent": {"general": {"model": "openai/gpt-5"}},
        "provider": {"openai": {"options": {"baseURL": own_url, "apiKey": OWN}}},
    }
    return Scenario(
        "bash",
        three_launches(
            24576,
            ["run"],
            ["run", "--continue"],
            lambda line: call("bash", timeout="6e4", command=line),
            loop,
            [Step("delegation", task)],
        ),
        {".config/opencode/opencode.json": json.dumps(settings)},
    )


def pi(note, own_url):
    edits = '[{"newText":"blue","oldText":"red"}]'
    settings = {"defaultProvider": "openai", "defaultModel": "gpt-5"}
    providers = {"providers": {"openai": {"baseUrl": own_url, "apiKey": OWN}}}
    return Scenario(
        "bash",
        three_launches(
            49152,
            ["--offline", "-p"],
            ["--offline", "--continue", "-p"],
            lambda line: call("bash", timeout="60.0", command=line),
            [Step("edit", call("edit", edits=edits, path=note))],
        ),
        {
            ".pi/agent/settings.json": json.dumps(settings),
            ".pi/agent/models.json": json.dumps(providers),
        },
    )


def qwen(note, own_url):
    loop = [
        Step("read", call("read_file", file_path=note)),
        Step("edit", call("edit", new_string="blue", old_string="red", file_path=note)),
    ]
    agent = call("agent", prompt=SUBTASK, description="Count", run_in_background="false")
    provider = {"id": "recurrent.gguf", "baseUrl": own_url, "envKey": "OWN_KEY"}
    settings = {
        "$version": 4,  # which it would add
        "model": {"name": "recurrent.gguf", "baseUrl": own_url},
        "modelProviders": {"openai": [provider]},
        "env": {"OWN_KEY": OWN},
    }
    return Scenario(
        "agent",
        three_launches(
            65536,
            ["--yolo"],
            ["--yolo", "--continue"],
            lambda line: call("run_shell_command", timeout="6e4", command=line),
            loop,
            [Step("delegation", agent)],
            f"<state_snapshot>{SUMMARY}</state_snapshot>",
            full=0.86,  # any more, and it finds the summed-up history too long as well
        ),
        {".qwen/settings.json": json.dumps(settings)},
        changes=("second turn", "resume", "end"),
    )


def aider(note, own_url):
    """It has no tools: a reply holds the edit, and a failed test is sent back."""
    start = ["--yes-always", "--no-git", "--no-check-update", "--no-show-release-notes", note.name]
    test = ["--auto-test", f"--test-cmd=grep blue {note.name}"]
    resume = [*start, *test, "--restore-chat-history"]

    def replace(old, new):
        return f"{note.name}\n```\n<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE\n```"

    # It sums up a restored history of more than 8,192 tokens.
    pages = {f"page {n}": " ".join(page(n, lines=20)) + "\n" for n in range(PAGES)}
    reading = [Step(name, "Yes.") for name in ("resume", *pages)]
    first = [
        Step("first", replace("red", "green")),
        Step("edit", replace("green", "blue")),
        Step("second turn", "It is blue."),
        Step("third turn", "It still is. " * 40),
    ]
    last = [Step("compaction", SUMMARY), Step("summed up", "Finished.")]
    return Scenario(
        None,
        [
            Launch([*start, *test], first, typed="Make it blue.\nGo on.\nAnd now?\n"),
            Launch([*resume, "-m", "Go on."], [Step("fourth turn", "Yes.")]),
            Launch(resume, reading, typed="Once more.\n" + "".join(pages.values())),
            Launch([*resume, "-m", "And again."], last),
        ],
        {
            ".aider.conf.yml": f"model: gpt-4o\nopenai-api-key: {OWN}\n",
            ".env": f"OPENAI_API_KEY={OWN}\nOPENAI_API_BASE={own_url}\n",
        },
        changes=("edit", "second turn", "third turn", "fourth turn", "resume", *pages),
    )
