"""An MCP server that keeps notes in the file that its argument names."""

import sys
from pathlib import Path

from fastmcp import FastMCP

server, notes = FastMCP("notes"), Path(sys.argv[1])


@server.tool(annotations={"readOnlyHint": True})
def recall() -> str:
    return "recalled"


@server.tool(output_schema=None)
def save(text: str) -> str:
    with notes.open("a") as file:
        file.write(text)
    return "saved"


server.run(show_banner=False)
