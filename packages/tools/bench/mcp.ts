// The least that an MCP client can be, so that a call's time is the server's.
import { execFileSync, spawn } from "node:child_process"
import { once } from "node:events"
import { existsSync } from "node:fs"
import { join } from "node:path"
import { createInterface } from "node:readline"
import { Effect, type Scope } from "effect"
import { check } from "./measure.ts"
import { custody, root } from "./programs.ts"

const sdk = join(root, "test/hosts/mcp")
if (!existsSync(join(sdk, "node_modules"))) execFileSync("npm", ["ci", "--loglevel=error"], { cwd: sdk })

export const mcpServers = { ours: [custody, "mcp"], peer: [join(sdk, "minimal.js")] }

/** Calls a tool, and checks that its answer holds this text. */
export type Call = (name: string, input: object, expected: string) => Promise<void>

const hello = { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: { name: "bench", version: "0" } }

/** Starts a server, and has it list its tools. */
export const connect = Effect.fnUntraced(function* (
  args: ReadonlyArray<string>,
): Effect.fn.Return<Call, never, Scope.Scope> {
  const server = yield* Effect.acquireRelease(
    Effect.sync(() => spawn(process.execPath, args, { stdio: ["pipe", "pipe", "inherit"], timeout: 600_000 })),
    (server) => Effect.promise(() => (server.stdin.end(), once(server, "exit"))),
  )
  const lines = createInterface({ input: server.stdout })[Symbol.asyncIterator]()
  const send = (message: object): boolean => server.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`)
  let id = 0
  const request = async (method: string, params: object, expected: string): Promise<void> => {
    send({ id: ++id, method, params })
    const answer = String((await lines.next()).value)
    check(answer.includes(expected) && !answer.includes('"isError":true'), `${expected} in ${answer.slice(0, 500)}`)
  }
  yield* Effect.promise(async () => {
    await request("initialize", hello, "serverInfo")
    send({ method: "notifications/initialized" })
    await request("tools/list", {}, "inputSchema")
  })
  return (name, input, expected) => request("tools/call", { name, arguments: input }, expected)
})
