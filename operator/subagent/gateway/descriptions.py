"""What a model reads when it decides whether and how to delegate."""

from subagent.gateway.settings import Policy
from subagent.wire.layout import WORKSPACE, WORKSPACE_ALIAS

INSTRUCTIONS = (
    "Delegates long tasks to Claude Code agents, each in its own sandbox. Start one with sub_agent. "
    "If it is still working when the call returns, collect its answer with sub_agent_status."
)

_DELEGATE = """\
Hand a task to an autonomous coding agent (Claude Code) in its own Linux sandbox, and get its summary back.

Use it for work of many steps: changing code and running its tests, investigating a repository, \
producing or analysing files. It takes from seconds to hours and costs money, so answer yourself \
whatever you can do in a step or two.

The agent knows only what you put in `prompt`. It cannot see this conversation and cannot ask you \
questions, so state the goal, the facts it needs, and what its answer must contain.

Files: it cannot see your files, the user's computer, or uploads that are only in this chat. {files} \
With `repository`, it works in a fresh clone{clone}; ask it to commit and push if the changes are to be kept.

The call waits for the answer. A timeout is not a failure: the agent keeps working, so do not start the \
task again; call `sub_agent_status`. To run several tasks at once (at most {limit}), or if your calls are \
cut off after a minute, pass `wait=false` and collect each with `sub_agent_status`. To follow up on a \
result, pass its session id as `resume_session_id`."""

_CHAT_FOLDER = (
    f"It works in this chat's folder, {WORKSPACE} (also {WORKSPACE_ALIAS}). Files there last from call to "
    "call, and agents that run at the same time share them. Files anywhere else are lost."
)
_EMPTY_FOLDER = (
    f"It starts in an empty folder, {WORKSPACE} (also {WORKSPACE_ALIAS}), which may be deleted minutes after "
    "the run ends. Until then a resumed session sees its files. Put small inputs in the prompt, and ask for "
    "small outputs in the answer."
)

STATUS = (
    "Get the answer of a run that `sub_agent` started, or what the agent is doing if it has not finished. "
    "With `wait_seconds` it returns as soon as the run ends, so prefer that to calling it again and again."
)
CANCEL = (
    "Stop a run and everything that its agent started, and get the agent's latest text. It cannot be undone, "
    "and what the agent has already pushed or written stays. A run that has ended is left as it is."
)
LIST = (
    "List your unfinished runs and your latest finished ones, newest first. Use it to find a run's name, and "
    "after a call that was cut off, to see whether its agent started before you start another."
)


def delegate(policy: Policy) -> str:
    return _DELEGATE.format(
        files=_CHAT_FOLDER if policy.chat_claim else _EMPTY_FOLDER,
        clone=" and does not see the chat's folder" if policy.chat_claim else "",
        limit=policy.max_runs_per_owner,
    )
