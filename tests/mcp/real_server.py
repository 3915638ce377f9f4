"""A server built on the `mcp` package. Run as a program, it speaks over stdio."""

import io

from mcp.server.mcpserver import Image, MCPServer
from mcp_types import ToolAnnotations


def build(**options):
    server = MCPServer("real", log_level="CRITICAL", **options)

    @server.tool(annotations=ToolAnnotations(read_only_hint=True))
    def add(a: int, b: int) -> int:
        """Adds two numbers."""
        return a + b

    @server.tool()
    def long(size: int) -> str:
        return "x" * size + "END"

    @server.tool()
    def picture():
        from PIL import Image as pillow

        pillow.new("RGB", (30, 20)).save(file := io.BytesIO(), "PNG")
        return Image(data=file.getvalue(), format="png")

    @server.resource("note://today")
    def note() -> str:
        return "Buy milk"

    @server.prompt()
    def review(code: str, tone: str = "kind") -> str:
        return f"Review {code} and be {tone}"

    return server


if __name__ == "__main__":
    build().run()
