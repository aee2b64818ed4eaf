"""A web service in which an agent plans, a person ticks the changes to make, and we apply those.

pip install "agent-dryrun[pydantic-ai]" "pydantic-ai-slim[anthropic]" "fastapi[standard]"
ANTHROPIC_API_KEY=... fastapi dev review_service.py
"""

import itertools
import secrets
from html import escape
from pathlib import Path
from typing import Annotated

from fastapi import Cookie, Depends, FastAPI, Form, HTTPException, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from pydantic_ai import Agent

from agent_dryrun import Change, DryRunError, Outcome, Plan, Tool, create_dry_run_hooks
from agent_dryrun.pydantic_ai import DryRun, functions

NOTES = Path("notes")
NOTES.mkdir(exist_ok=True)

# These stand for your own systems.
outbox: list[dict[str, str]] = []
tickets: dict[int, str] = {}
ticket_numbers = itertools.count(1)

agent = Agent("anthropic:claude-sonnet-4-5", defer_model_check=True)


@agent.tool_plain
def find_customer(name: str) -> str:
    """Gives a customer's email address."""
    return f"{name.lower()}@example.com"


@agent.tool_plain
def send_email(to: str, body: str) -> None:
    """Sends an email."""
    outbox.append({"to": to, "body": body})


@agent.tool_plain
def open_ticket(title: str) -> int:
    """Opens a ticket, and gives its number."""
    number = next(ticket_numbers)
    tickets[number] = title
    return number


@agent.tool_plain
def save_note(name: str, text: str) -> None:
    """Saves a note."""
    (NOTES / name).write_text(text)


# All that dryrun needs to know. A tool that is not named here is held too.
READS = ["find_customer"]
TOOLS = {
    "send_email": Tool(preview=lambda it: f"Email {it['to']}"),
    "open_ticket": Tool(
        preview=lambda it: f"Open the ticket “{it['title']}”",
        undo=lambda _, number: tickets.pop(number),
    ),
    "save_note": Tool(
        acts_as=lambda it: ("Write", {"file_path": it["name"], "content": it["text"]})
    ),
}

app = FastAPI()

# The plan of each session. A real service has a login, and keeps these paths in its database.
plan_paths: dict[str, Path | None] = {}


async def own_plan(session: Annotated[str, Cookie()] = "") -> Plan:
    if not (path := plan_paths.get(session)):
        raise HTTPException(303, headers={"Location": "/"})
    return await Plan.load_async(path)


OwnPlan = Annotated[Plan, Depends(own_plan)]


@app.get("/")
def start() -> Response:
    return page("""<form method=post action=/plan>
        <label>What should the agent do? <input name=task size=50 required></label>
        <button>Plan</button></form>""")


@app.post("/plan")
async def make_plan(task: Annotated[str, Form()]) -> Response:
    # New hooks start a new plan, so no two people share one.
    hooks = create_dry_run_hooks(project=NOTES, reads=READS, tools=TOOLS)
    answer = await agent.run(task, capabilities=[DryRun(hooks)])
    if hooks.plan_path is None:
        return page(f"<p>{escape(answer.output)}<p>Nothing needs to change.")
    plan_paths[session := secrets.token_urlsafe()] = hooks.plan_path
    response = RedirectResponse("/review", 303)
    response.set_cookie("session", session, httponly=True, samesite="strict")
    return response


@app.get("/review")
def review(plan: OwnPlan) -> Response:
    return page(f"""<form method=post action=/apply>{"".join(map(row, plan.changes))}
        <input type=hidden name=digest value={plan.digest}><button>Apply</button></form>""")


@app.post("/apply")
async def apply(
    plan: OwnPlan,
    digest: Annotated[str, Form()],
    ticked: Annotated[list[str] | None, Form()] = None,
) -> Response:
    ids = [it for change in plan.changes if key(change) in (ticked or []) for it in change.ids]
    tools = [await functions(agent), TOOLS]
    # With `expect`, a plan that has changed since the page was drawn is refused.
    outcome = await plan.apply_async(accept=ids, expect=digest, tools=tools)
    return page(
        report("Applied", outcome) + "<form method=post action=/undo><button>Undo</button></form>"
    )


@app.post("/undo")
async def undo(plan: OwnPlan) -> Response:
    return page(report("Took back", await plan.undo_async(tools=TOOLS)))


@app.exception_handler(DryRunError)
def refused(_request: object, error: DryRunError) -> Response:
    return page(f"<p>Nothing was changed: {escape(str(error))}", 409)


def key(change: Change) -> str:
    return str(change.ids[0])


def row(change: Change) -> str:
    """All of a change comes from the agent, so all of it is escaped."""
    state = "disabled checked" if change.applied else ""
    return f"""<label><input type=checkbox name=ticked value={key(change)} {state}>
        {escape(change.summary)}</label> <small>{escape(", ".join(change.warnings))}</small>
        <pre>{escape(change.diff or change.text or "")}</pre>"""


def report(verb: str, outcome: Outcome) -> str:
    lines = [f"{verb}: {len(outcome.done)}."]
    lines += [f"Skipped action {it.id}: {it.why}" for it in outcome.skipped]
    lines += [f"Action {it} cannot be taken back." for it in outcome.not_undone]
    lines += [f"Stopped: {outcome.failure.why}"] if outcome.failure else []
    return "".join(f"<p>{escape(line)}" for line in lines)


def page(body: str, status: int = 200) -> Response:
    style = """body { font: 16px sans-serif; max-width: 45em; margin: 2em auto }
        pre { white-space: pre-wrap; background: #eee; padding: 0.5em }"""
    return HTMLResponse(f"<!doctype html><title>Review</title><style>{style}</style>{body}", status)
