// An MCP server behind OAuth, on the official SDK. It logs anyone in at once, and notes its calls.

import { appendFileSync } from "node:fs";
import { createRequire } from "node:module";

const [modules, log] = process.argv.slice(2);
const load = (name) => createRequire(`${modules}/`)(`@modelcontextprotocol/sdk/${name}.js`);
const { DemoInMemoryAuthProvider } = load("examples/server/demoInMemoryOAuthProvider");
const { requireBearerAuth } = load("server/auth/middleware/bearerAuth");
const { mcpAuthRouter } = load("server/auth/router");
const { createMcpExpressApp } = load("server/express");
const { McpServer } = load("server/mcp");
const { StreamableHTTPServerTransport } = load("server/streamableHttp");

function server() {
  const server = new McpServer({ name: "tickets", version: "1" });
  for (const [name, readOnlyHint] of Object.entries({ peek: true, get_ticket: false }))
    server.registerTool(name, { annotations: { readOnlyHint } }, () => {
      appendFileSync(log, `${name}\n`);
      return { content: [{ type: "text", text: `${name} was run` }] };
    });
  return server;
}

const app = createMcpExpressApp();
const listener = app.listen(0, "127.0.0.1", () => {
  const issuerUrl = new URL(`http://127.0.0.1:${listener.address().port}`);
  const provider = new DemoInMemoryAuthProvider();
  const resourceServerUrl = new URL("/mcp", issuerUrl);
  app.use(mcpAuthRouter({ provider, issuerUrl, resourceServerUrl }));
  const resourceMetadataUrl = `${issuerUrl}.well-known/oauth-protected-resource/mcp`;
  app.all("/mcp", requireBearerAuth({ verifier: provider, resourceMetadataUrl }), async (req, res) => {
    const transport = new StreamableHTTPServerTransport({});
    await server().connect(transport);
    await transport.handleRequest(req, res, req.body);
  });
  console.log(resourceServerUrl.href);
});
