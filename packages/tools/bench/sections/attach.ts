// The echo of one key through `custody attach`, beside that through tmux.
import { execFileSync, spawn as spawnProcess } from "node:child_process"
import { once } from "node:events"
import { connect, createServer } from "node:net"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { Effect, Layer, Struct } from "effect"
import { spawn } from "node-pty"
import { layer, TerminalManager } from "effect-custody"
import * as Remote from "effect-custody/remote"
import { heading, interleave, median, quantile, scratch, table, targets, timed } from "../measure.ts"

/** It echoes each key itself, as a shell's line editor does. */
const program = ["sh", "-c", "stty raw -echo; echo ready; exec timeout --foreground 300 cat"]
const [warmUp, rounds] = [300, 1000]

/** The host is a process of its own, as tmux's server is. It ends when its stdin does. */
const beHost = Effect.gen(function* () {
  yield* (yield* TerminalManager).start(program, { name: "echo", pty: true })
  console.log("ready")
  yield* Effect.promise(() => once(process.stdin.resume(), "end"))
})

/** Two Node processes that only copy bytes, one at the program's terminal and one at the person's. */
const beBareHost = async (socket: string): Promise<void> => {
  const [file = "", ...args] = program
  const server = createServer((viewer) => {
    const terminal = spawn(file, args, {})
    terminal.onData((data) => viewer.write(data))
    viewer.on("data", (keys) => terminal.write(keys)).on("close", () => terminal.kill())
  }).listen(socket, () => console.log("ready"))
  await once(process.stdin.resume(), "end")
  server.close()
}

const beBareViewer = (socket: string): void => {
  process.stdin.setRawMode(true).pipe(connect(socket)).pipe(process.stdout)
}

const startHost = async (...args: ReadonlyArray<string>): Promise<() => Promise<unknown>> => {
  const host = spawnProcess(process.execPath, [import.meta.filename, ...args], { stdio: ["pipe", "pipe", "inherit"] })
  await once(host.stdout, "data")
  return () => (host.stdin.end(), once(host, "exit"))
}

/** Starts a command on a terminal. `echo` gives the milliseconds from a key to its appearing there. */
const onTerminal = async ([file = "", ...args]: ReadonlyArray<string>) => {
  const terminal = spawn(file, args, { name: "xterm-256color", cols: 80, rows: 24 })
  const shows = (text: string): Promise<void> =>
    new Promise((resolve) => {
      const listener = terminal.onData((data) => {
        if (!data.includes(text)) return
        listener.dispose()
        resolve()
      })
    })
  await shows("ready")
  return {
    close: () => terminal.kill(),
    echo: async (): Promise<number> => {
      await sleep(3)
      return timed(() => (terminal.write("~"), shows("~")))
    },
  }
}

const measure = async (): Promise<void> => {
  const folder = (process.env.XDG_RUNTIME_DIR = scratch())
  const bare = join(folder, "bare")
  const stops = [await startHost("host"), await startHost("bare-host", bare)]
  const tmux = ["-S", join(folder, "tmux"), "-f", "/dev/null"]
  const [direct, viaTmux, viaBare, viaAttach] = await Promise.all([
    onTerminal(program),
    onTerminal(["tmux", ...tmux, "new-session", ...program]),
    onTerminal([process.execPath, import.meta.filename, "bare-viewer", bare]),
    onTerminal([process.execPath, join(import.meta.dirname, "../../../../dist/cli/custody.js"), "attach", "echo"]),
  ])
  const contenders = {
    "the program alone": direct.echo,
    tmux: viaTmux.echo,
    "two bare Node relays": viaBare.echo,
    "`custody attach`": viaAttach.echo,
  }
  const times = await interleave(warmUp + rounds, contenders)
  execFileSync("tmux", [...tmux, "kill-server"])
  for (const { close } of [direct, viaBare, viaAttach]) close()
  for (const stop of stops) await stop()

  const names = Struct.keys(contenders)
  const warm = (name: (typeof names)[number]): ReadonlyArray<number> => times(name).slice(warmUp)
  heading(
    "Attaching",
    `One key goes to \`cat\` on a raw terminal and comes back, ${rounds} times after ${warmUp} to warm up.`,
  )
  table(
    ["", "Median, ms", "99th percentile, ms", "Median while warming up, ms"],
    ...names.map((name) => [
      name,
      median(warm(name)),
      quantile(warm(name), 0.99),
      median(times(name).slice(0, warmUp)),
    ]),
  )
  targets([
    "An echo in `custody attach`, against tmux",
    median(warm("`custody attach`")) / median(warm("tmux")),
    "at most",
    2,
    "x",
  ])
}

const [, , role, socket = ""] = process.argv
if (role === "host") {
  const services = Layer.provideMerge(Remote.serve, layer({ logDir: scratch() }))
  await Effect.runPromise(Effect.provide(Effect.scoped(beHost), services))
} else if (role === "bare-host") await beBareHost(socket)
else if (role === "bare-viewer") beBareViewer(socket)
else await measure()
