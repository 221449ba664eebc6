import { join } from "node:path"
import { inject, onTestFinished } from "vitest"
import { clients } from "../../mcp/clients.ts"
import { scratchRuntimeFolder } from "../runtime.ts"
import { allGone } from "../waiting.ts"
import { scratchProject } from "./project.ts"

export const cli = join(inject("installed"), "node_modules/.bin/custody")

export const openMcp = async ({ connect, revision } = clients[1], args = [], env = {}) => {
  const directory = scratchProject()
  const runtime = env.XDG_RUNTIME_DIR ?? scratchRuntimeFolder()
  const server = {
    command: process.execPath,
    args: [cli, "mcp", ...args],
    cwd: directory,
    env: { TMPDIR: directory, XDG_RUNTIME_DIR: runtime, ...env },
  }
  const connection = await connect(server, revision)
  const { client, transport, callTool } = connection
  const errors = []
  client.onerror = (error) => errors.push(error)
  onTestFinished(() => client.close())
  const { pid } = transport
  let abort
  return {
    ...connection,
    directory,
    runtime,
    errors,
    pid,
    call: async (name, input = {}) => (await callTool({ name, arguments: input })).content[0].text,
    begin: async (name, input) => {
      abort = new AbortController()
      callTool({ name, arguments: input }, { signal: abort.signal }).catch(() => {})
    },
    cancel: async () => abort.abort(),
    kill: () => (process.kill(pid, "SIGKILL"), allGone([pid])),
  }
}
