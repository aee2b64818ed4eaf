"""The example's web service, in Chromium."""

import runpy
import shutil
import socket
import threading
from pathlib import Path

import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright
from pydantic_ai import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

MARKUP = "<img src=x onerror=alert(1)>"


def answer(messages, _info):
    """The task is a customer's name."""
    name = messages[0].parts[-1].content
    calls = [
        ToolCallPart("find_customer", {"name": name}),
        ToolCallPart("send_email", {"to": f"{name}@example.com", "body": MARKUP}),
        ToolCallPart("open_ticket", {"title": name + MARKUP}),
        ToolCallPart("save_note", {"name": name, "text": MARKUP}),
    ]
    step = len(messages) // 2
    return ModelResponse([calls[step] if step < len(calls) else TextPart("Planned")])


@pytest.fixture
def service():
    service = runpy.run_path(str(Path(__file__).parent.parent / "examples/review_service.py"))
    service["agent"].model = FunctionModel(answer)
    server = uvicorn.Server(uvicorn.Config(service["app"], log_level="warning"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        yield service | {"url": f"http://127.0.0.1:{listener.getsockname()[1]}"}
        server.should_exit = True
        thread.join()


def test_two_people_each_tick_apply_and_undo_their_own(service, files, monkeypatch):
    # Chromium's socket needs a short path.
    monkeypatch.setenv("TMPDIR", "/tmp")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        pages = {name: browser.new_page() for name in ["first", "second"]}
        for name, page in pages.items():
            page.goto(service["url"])
            page.get_by_label("What should the agent do?").fill(name)
            page.get_by_role("button", name="Plan").click()
            expect(page.get_by_role("checkbox")).to_have_count(3, timeout=30_000)
            expect(page.locator("img")).to_have_count(0)
        assert (service["outbox"], service["tickets"], files()) == ([], {}, {})

        for name, labels in {"first": ["ticket", "create"], "second": ["Email", "ticket"]}.items():
            for label in labels:
                pages[name].get_by_label(label).check()
            pages[name].get_by_role("button", name="Apply").click()
            expect(pages[name].get_by_text("Applied: 2.")).to_be_visible(timeout=30_000)
        assert [it["to"] for it in service["outbox"]] == ["second@example.com"]
        assert (len(service["tickets"]), files()) == (2, {"notes/first": MARKUP.encode()})

        pages["first"].get_by_role("button", name="Undo").click()
        expect(pages["first"].get_by_text("Took back: 2.")).to_be_visible(timeout=30_000)
        assert (service["tickets"], files()) == ({2: "second" + MARKUP}, {})
