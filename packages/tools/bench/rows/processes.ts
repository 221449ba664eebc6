// Work that takes whole processes: starting one, its memory, and reaching into another.
import { execFileSync } from "node:child_process"
import { join } from "node:path"
import { Context, Effect, Layer } from "effect"
import { layer, Shell, TerminalManager } from "effect-custody"
import * as Remote from "effect-custody/remote"
import { serve, startSshd } from "../../ssh/sshd.ts"
import { MiB, randomFiles, scratch } from "../inputs.ts"
import { connect, mcpServers } from "../mcp.ts"
import { type Measure, timed } from "../measure.ts"
import { custody, program, runNode } from "../programs.ts"
import { measuring, type Pair, type Row, type Scoped } from "../ways.ts"
import { outputOf } from "./commands.ts"

const fresh = (measure: (run: () => Promise<string>) => Measure, ...args: ReadonlyArray<string>): Scoped<Pair> =>
  Effect.sync(() => {
    const [ours, peer] = [program("once"), program("oncePeer")]
    return { ours: measure(() => runNode([...ours, ...args])), peer: measure(() => runNode([...peer, ...args])) }
  })

const peakMemory =
  (run: () => Promise<string>): Measure =>
  async () =>
    Number(await run())

const untilListed =
  (server: ReadonlyArray<string>): Measure =>
  () => {
    const began = performance.now()
    return Effect.runPromise(Effect.scoped(Effect.map(connect(server), () => performance.now() - began)))
  }

/** Starts a command on a terminal, and measures the time from a key to its appearing there. */
const keyEcho = Effect.fnUntraced(function* ([file = "", ...args]: ReadonlyArray<string>) {
  const terminal = yield* Effect.acquireRelease(
    Effect.promise(async () => (await import("node-pty")).spawn(file, args, { name: "xterm-256color" })),
    (terminal) => Effect.sync(() => terminal.kill()),
  )
  const shows = (text: string): Promise<void> =>
    new Promise((resolve) => {
      const listener = terminal.onData((data) => data.includes(text) && resolve(listener.dispose()))
    })
  yield* Effect.promise(() => shows("ready"))
  return (): Promise<number> => timed(() => (terminal.write("~"), shows("~")))
})

const attaching: Scoped<Pair> = Effect.gen(function* () {
  // It echoes each key itself, as a shell's line editor does.
  const argv = ["sh", "-c", "stty raw -echo; echo ready; exec timeout --foreground 300 cat"]
  const context = yield* Layer.build(Layer.provideMerge(Remote.serve, layer()))
  yield* Context.get(context, TerminalManager).start(argv, { name: "echo", pty: true })
  const tmux = ["-S", join(scratch(), "tmux"), "-f", "/dev/null"]
  const peer = yield* keyEcho(["tmux", ...tmux, "new-session", ...argv])
  yield* Effect.addFinalizer(() => Effect.sync(() => execFileSync("tmux", [...tmux, "kill-server"])))
  return { ours: yield* keyEcho([process.execPath, custody, "attach", "echo"]), peer }
})

const overSsh: Scoped<Pair> = Effect.gen(function* () {
  const local = yield* Layer.build(layer())
  const { ssh, folder } = yield* Effect.provide(startSshd, local)
  const shell = Context.get(yield* Layer.build(Remote.layer({ command: ssh(serve) })), Shell)
  const shared = (line: string): ReadonlyArray<string> => ["-S", join(folder, "master"), ...ssh(line).slice(1)]
  yield* Context.get(local, Shell).start(["ssh", "-M", ...shared("echo ready; cat")], { ready: { text: "ready" } })
  return {
    ours: measuring(() => Effect.runPromise(shell.exec("echo hi"))),
    peer: measuring(() => outputOf("ssh", ...shared("echo hi"))),
  }
})

export const processes: ReadonlyArray<Row> = [
  {
    title: "A fresh process that runs one command",
    peer: "`effect` and execa",
    cells: () => ({ pairs: { library: fresh(measuring, "run", "/bin/echo", "hi") } }),
  },
  {
    title: "The memory of one that streams 1 GiB",
    peer: "`effect` and execa",
    unit: "MiB",
    cells: () => ({ pairs: { library: fresh(peakMemory, "stream", "cat", ...randomFiles(1024 * MiB)) } }),
  },
  {
    title: "A server's start, up to its list of tools",
    peer: "the official SDK",
    cells: () => ({
      pairs: { mcp: Effect.succeed({ ours: untilListed(mcpServers.ours), peer: untilListed(mcpServers.peer) }) },
    }),
  },
  { title: "A key's echo in `custody attach`", peer: "tmux", cells: () => ({ pairs: { cli: attaching } }) },
  { title: "`echo hi` over ssh", peer: "ssh with a master", cells: () => ({ pairs: { library: overSsh } }) },
]
