// Shows our jobs in the host's own views of shell commands: the live output in the transcript, the count under the
// prompt, the list with its key to kill, and the output dialog.
//
// The host has no API for adding to those. But they fetch through the client object that plugins are given, so its
// four `shell` calls are wrapped here, in this TUI only. The host's own commands pass through untouched. If the
// wrapping has no effect, the strip above the prompt shows what the host does not.
import { createEffect, createMemo, createSignal, onCleanup, untrack } from "solid-js"
import type { JobStore } from "./JobStore.ts"
import type { HostShell, ShellApi, Tui } from "./host.ts"
import { call, type RpcOutput } from "./remote.ts"
import { isRunning, plain } from "./describe.ts"

/** The ids of the host's own commands start with `sh_`. */
const isOurs = (id: string): boolean => id.startsWith("job-")

const statusOf = ({ status, stopReason }: RpcOutput<"get">): HostShell["status"] =>
  status === "running" || status === "exited" ? status : stopReason === "timeout" ? "timeout" : "killed"

const asShell = (info: RpcOutput<"get">, sessionID: string | undefined): HostShell => ({
  id: info.id,
  status: statusOf(info),
  command: plain(info.command),
  cwd: info.cwd,
  exit: info.exitCode,
  metadata: { sessionID },
  time: { started: info.startedAt },
})

const wrap = (tui: Tui, store: JobStore, own: ShellApi): ShellApi => ({
  list: async (...input) => {
    const listed = await own.list(...input)
    const here = store.rows().filter((row) => isRunning(row) && row.location.directory === listed.location.directory)
    // The host shows only the commands of the session in view, so a subagent's are given as that session's.
    return { ...listed, data: [...listed.data, ...here.map((row) => asShell(row, store.session()))] }
  },
  get: async (...input) => {
    const [{ id, location }] = input
    return isOurs(id) ? { data: asShell(await call(tui, location, "get", { id }), store.session()) } : own.get(...input)
  },
  output: async (...input) => {
    const [{ id, location, cursor = 0, limit = 65_536 }] = input
    if (!isOurs(id)) return own.output(...input)
    const { cursor: size } = await call(tui, location, "get", { id })
    if (cursor >= size) return { data: { output: "", cursor: size, size } }
    const read = await call(tui, location, "read", { id, cursor, maxBytes: limit })
    return { data: { output: plain(read.text), cursor: read.cursor, size: Math.max(size, read.cursor) } }
  },
  remove: (...input) => {
    const [{ id, location }] = input
    return isOurs(id) ? call(tui, location, "stop", { id }) : own.remove(...input)
  },
})

/** Lasts as long as the view that calls it. It gives whether the host's table has taken the jobs. */
export const joinHostShells = (tui: Tui, store: JobStore): (() => boolean) => {
  const { shell } = tui.client
  const own = { ...shell }
  const install = (api: ShellApi): void => {
    for (const [name, method] of Object.entries(api)) Reflect.set(shell, name, method)
  }

  const [isJoined, setJoined] = createSignal(true)
  const running = (): ReadonlyArray<string> => store.rows().flatMap((row) => (isRunning(row) ? row.id : []))
  const directories = new Set<string>()
  const reload = async (): Promise<void> => {
    const expected = running()
    for (const { location } of store.rows()) directories.add(location.directory)
    for (const directory of directories) tui.data.shell.invalidate({ directory })
    await Promise.allSettled([...directories].map((directory) => tui.data.shell.sync({ directory })))
    setJoined(expected.every((id) => tui.data.shell.get(id) !== undefined || !running().includes(id)))
  }

  install(wrap(tui, store, own))
  const shown = createMemo(() => [store.session(), ...running()].join())
  createEffect(() => {
    shown()
    void untrack(reload)
  })
  onCleanup(tui.data.on("server.connected", () => void reload()))
  onCleanup(() => {
    install(own)
    void reload()
  })
  return isJoined
}
