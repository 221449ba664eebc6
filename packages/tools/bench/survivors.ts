// What each library leaves alive. Every peer gets the options that do most against that.
import { spawn } from "node:child_process"
import { randomInt } from "node:crypto"
import { once } from "node:events"
import { readdirSync } from "node:fs"
import { setTimeout as sleep } from "node:timers/promises"
import { NodeServices } from "@effect/platform-node"
import { Effect, Layer, Logger, ManagedRuntime, Stream } from "effect"
import { ChildProcess } from "effect/process"
import { layer, Shell } from "effect-custody"
import { execa } from "execa"
import { x } from "tinyexec"
import { readProc } from "../../custody/src/engine/procfs.ts"
import { scratch } from "./inputs.ts"
import { check, printHead, printRow } from "./measure.ts"

const grace = 300

/** Runs a script until it ends or the signal aborts it, and says how it ended. */
type Runner = (script: string, signal: AbortSignal) => Promise<string>

const bash = (script: string): [string, Array<string>] => ["bash", ["--norc", "-c", script]]

const open = (engine: "supervisor" | "node"): ManagedRuntime.ManagedRuntime<Shell, Error> =>
  ManagedRuntime.make(Layer.provideMerge(layer({ engine }), Logger.layer([])))

const ours =
  (runtime: ReturnType<typeof open>): Runner =>
  async (script, signal) => {
    const result = await runtime.runPromise(
      Shell.use((shell) => shell.run(script, { grace })),
      { signal },
    )
    return result.signal ?? `exit ${result.exitCode}`
  }

const [supervisor, node] = [open("supervisor"), open("node")]
const effectNode = ManagedRuntime.make(NodeServices.layer)

const runners: Readonly<Record<string, Runner>> = {
  child_process: async (script, signal) => {
    const child = spawn(...bash(script))
    signal.addEventListener("abort", () => child.kill())
    const [code, killer] = await once(child, "close")
    return killer ?? `exit ${code}`
  },
  tinyexec: async (script, signal) => `exit ${(await x(...bash(script), { signal })).exitCode}`,
  execa: async (script, cancelSignal) => {
    const options = { cancelSignal, killDescendants: true, forceKillAfterDelay: grace, reject: false }
    const result = await execa(...bash(script), options)
    return result.signal ?? `exit ${result.exitCode}`
  },
  "Effect's spawner": (script, signal) => {
    const work = Effect.gen(function* () {
      const child = yield* ChildProcess.make(...bash(script), { forceKillAfter: grace })
      yield* Stream.runDrain(child.all)
      const status = yield* child.exitStatus
      return status._tag === "Exited" ? `exit ${status.code}` : status.signal
    })
    return effectNode.runPromise(Effect.scoped(work), { signal })
  },
  "`node` engine": ours(node),
  "`supervisor` engine": ours(supervisor),
}

/** A sleeper that can be told from every other process by its argument. */
const makeSleeper = (): { readonly command: string; readonly pids: () => ReadonlyArray<number> } => {
  const seconds = `20.${randomInt(2 ** 47)}`
  const isOurs = (pid: number): boolean => pid > 0 && readProc(`${pid}/cmdline`) === `/bin/sleep\0${seconds}\0`
  return { command: `/bin/sleep ${seconds}`, pids: () => readdirSync("/proc").map(Number).filter(isOurs) }
}

/** Starts the sleepers, ends their owner with the function that `begin` gives, and counts those that live on. */
const survivors = async (count: number, begin: (sleeper: string) => () => Promise<unknown>): Promise<string> => {
  const { command, pids } = makeSleeper()
  const end = begin(command)
  for (let tries = 0; pids().length < count; tries++, await sleep(20)) check(tries < 1000, "the sleepers to start")
  const hung = await Promise.race([end().then(() => false), sleep(3000, true, { ref: false })])
  await sleep(grace + 500)
  const left = pids()
  for (const pid of left) process.kill(pid, "SIGKILL")
  return hung ? `${left.length}, hangs` : `${left.length}`
}

const cancelled =
  (count: number, script: (sleeper: string) => string) =>
  (runner: Runner): Promise<string> =>
    survivors(count, (sleeper) => {
      const controller = new AbortController()
      const done = runner(script(sleeper), controller.signal).catch(() => {})
      return () => (controller.abort(), done)
    })

const never = new AbortController().signal
const quiet = ">/dev/null 2>&1"

const cases: Readonly<Record<string, (runner: Runner, name: string) => Promise<string>>> = {
  "a grandchild ignores SIGTERM": cancelled(1, (sleeper) => `(trap '' TERM; exec ${sleeper}) ${quiet} & wait`),
  "`setsid`": cancelled(1, (sleeper) => `setsid ${sleeper} ${quiet} & wait`),
  "`setsid`, double fork and `env -i`": cancelled(2, (one) => `(setsid env -i ${one} ${quiet} &); exec ${one}`),
  "a background child holds stdout": (runner) =>
    survivors(0, (sleeper) => () => runner(`${sleeper} & echo done`, never)),
  "the host gets SIGKILL": (_, name) =>
    survivors(3, (sleeper) => {
      const args = [import.meta.filename, name, `${sleeper} & ${sleeper} & exec ${sleeper}`]
      const host = spawn(process.execPath, args, { env: { ...process.env, TMPDIR: scratch() } })
      return () => (host.kill("SIGKILL"), once(host, "exit"))
    }),
  "death by real-time signal is reported as": (runner) => runner("kill -RTMIN+3 $$", never).catch(() => "an error"),
}

const [only, script] = process.argv.slice(2)
if (only !== undefined && script !== undefined) {
  await runners[only]?.(script, never)
} else {
  printHead(["Case", ...Object.keys(runners)])
  for (const [title, measure] of Object.entries(cases)) {
    printRow([title, ...(await Promise.all(Object.entries(runners).map(([name, runner]) => measure(runner, name))))])
  }
}
await Promise.all([supervisor.dispose(), node.dispose()])
