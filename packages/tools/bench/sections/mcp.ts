// MCP: from the start of a server to its list of tools, beside a minimal server on the official SDK.
import { execFileSync, spawn } from "node:child_process"
import { once } from "node:events"
import { existsSync } from "node:fs"
import { join } from "node:path"
import { createInterface } from "node:readline"
import { heading, interleave, median, table, targets } from "../measure.ts"
import { root } from "../programs.ts"
import { check } from "../subjects.ts"

const sdk = join(root, "test/hosts/mcp")
if (!existsSync(join(sdk, "node_modules"))) execFileSync("npm", ["ci", "--loglevel=error"], { cwd: sdk })

const hello = { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: { name: "bench", version: "0" } }

const untilListed = async (...args: ReadonlyArray<string>): Promise<number> => {
  const began = performance.now()
  const server = spawn(process.execPath, args, { stdio: ["pipe", "pipe", "inherit"], timeout: 60_000 })
  const lines = createInterface({ input: server.stdout })[Symbol.asyncIterator]()
  const send = (message: object): boolean => server.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`)
  send({ id: 1, method: "initialize", params: hello })
  await lines.next()
  send({ method: "notifications/initialized" })
  send({ id: 2, method: "tools/list" })
  const { value } = await lines.next()
  const took = performance.now() - began
  check(String(value).includes('"inputSchema"'), "a list of tools")
  server.stdin.end()
  await once(server, "exit")
  return took
}

const samples = await interleave(15, {
  custody: () => untilListed(join(root, "dist/cli/custody.js"), "mcp"),
  minimal: () => untilListed(join(sdk, "minimal.js")),
})
const [ours, theirs] = [median(samples("custody")), median(samples("minimal"))]

heading("MCP", "From the start of the server's process to its answer to `tools/list`, as the median of 15 turns.")
table(["Server", "ms"], ["`custody mcp`", ours], ["One tool on `@modelcontextprotocol/sdk`", theirs])
targets(["`custody mcp` against the minimal server", ours / theirs, "at most", 1.25, "x"])
