// The benchmark's peer: the plainest server on the official SDK that answers the same calls as `custody mcp`.
import { execFile, spawn } from "node:child_process"
import { promisify, stripVTControlCharacters } from "node:util"
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js"
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js"
import { z } from "zod"

const server = new McpServer({ name: "minimal", version: "0" })
const tool = (name, inputSchema, run) =>
  server.registerTool(name, { inputSchema }, async (input) => ({
    content: [{ type: "text", text: (await run(input)).slice(-16_384) }],
  }))

const bash = (command) => ["bash", ["--norc", "-c", command]]
const [command, name, wait] = [z.string(), z.string().optional(), z.object({ text: z.string() }).optional()]

/** A session runs its first command again before each later one. */
const sessions = new Map()

tool("shell", { command, session: name }, async ({ command, session }) => {
  const script = `${sessions.get(session) ?? ""}\n${command}`
  if (session !== undefined && !sessions.has(session)) sessions.set(session, command)
  return (await promisify(execFile)(...bash(script), { maxBuffer: Infinity })).stdout
})

const terminals = new Map()

const until = (terminal, wait) =>
  new Promise((resolve) => {
    let output = ""
    let last = ""
    terminal.onOutput = (data) => {
      output += data
      if ((last = last.slice(-100) + stripVTControlCharacters(data)).includes(wait?.text)) resolve(output)
    }
    if (wait === undefined) resolve("")
  })

const startOnPty = async (command, onData) => {
  const pty = (await import("node-pty")).spawn(...bash(command), { cols: 120, rows: 40 })
  pty.onData(onData)
  return pty
}

tool("terminal_start", { command, name, wait, pty: z.boolean().optional() }, async ({ command, name, wait, pty }) => {
  const terminal = {}
  const output = until(terminal, wait)
  const onData = (data) => terminal.onOutput(data)
  if (pty) terminal.pty = await startOnPty(command, onData)
  else
    spawn(...bash(command))
      .stdout.setEncoding("utf8")
      .on("data", onData)
  terminals.set(name, terminal)
  return output
})

tool("terminal_write", { id: z.string(), text: z.string(), wait }, ({ id, text, wait }) => {
  terminals.get(id).pty.write(text)
  return until(terminals.get(id), wait)
})

tool("pty_capture", { command }, async ({ command }) => {
  const { Terminal } = (await import("@xterm/headless")).default
  const emulator = new Terminal({ cols: 120, rows: 40, allowProposedApi: true })
  const pty = await startOnPty(command, (data) => emulator.write(data))
  await new Promise((resolve) => pty.onExit(() => emulator.write("", resolve)))
  const { active } = emulator.buffer
  return Array.from({ length: 40 }, (_, row) => active.getLine(active.baseY + row).translateToString(true)).join("\n")
})

await server.connect(new StdioServerTransport())
process.stdin.on("end", () => process.exit())
