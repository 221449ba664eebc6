// A minimal server on the official SDK, whose start-up the benchmark compares with ours.
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js"
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js"

const server = new McpServer({ name: "minimal", version: "0" })
server.registerTool("ping", { description: "Answers." }, () => ({ content: [{ type: "text", text: "pong" }] }))
await server.connect(new StdioServerTransport())
