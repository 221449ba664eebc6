// Live checks of what an engine guarantees on this machine. Each can pass or fail, and leaves no process behind.
import { type ChildProcess, spawn } from "node:child_process"
import { Data, Effect, type Scope } from "../effect.ts"
import { Shell } from "../Shell.ts"
import type { StartError, StopFailed } from "../model/errors.ts"
import { type Inconclusive, runUnwatched, script, spawning, startListener, witnesses } from "./probeProcesses.ts"

/** A probe fails with this when the guarantee does not hold, and the cause is known. */
class Refuted extends Data.TaggedError("Refuted")<{ readonly message: string }> {}

export interface Probe {
  readonly claim: string
  readonly holds: (
    engine: string,
  ) => Effect.Effect<boolean, StartError | StopFailed | Inconclusive | Refuted, Shell | Scope.Scope>
}

/** Windows may have no bash, and a probe of something else must not depend on one. */
const bashOr = (forBash: string, code: string): string | ReturnType<typeof script> =>
  process.platform === "win32" ? script(code) : forBash

/** Code that leaves a process in a session of its own, prints its pid and exits. */
const abandoning = (code: string, environment: string): string =>
  `const { pid } = ${spawning("spawn", code, `{ detached: true, stdio: "ignore", windowsHide: true, env: ${environment} }`)};
    process.getBuiltinModule("fs").writeSync(1, String(pid)); process.exit()`

const findsOrphan = (environment: string): Probe["holds"] =>
  Effect.fnUntraced(function* () {
    const { code, alive } = yield* witnesses
    // A `ps` that the engine had already started may still see the parent, so one success is not enough.
    for (let tries = 0; tries < 3; tries++) {
      const { stdout, leftovers } = yield* runUnwatched(abandoning(code, environment))
      if (!leftovers.some(({ pid }) => stdout.endsWith(`\n${pid}`))) return yield* Effect.as(alive(1), false)
    }
    return true
  })

/** Starts `custody run` as a process of its own. */
const startHost = (engine: string, argv: ReadonlyArray<string>): Effect.Effect<ChildProcess, never, Scope.Scope> => {
  const args = [process.argv[1] ?? "", "run", "--engine", engine, "--", ...argv]
  return Effect.acquireRelease(
    Effect.sync(() => spawn(process.execPath, args, { stdio: "ignore", windowsHide: true }).on("error", () => {})),
    (child) => Effect.sync(() => child.kill("SIGKILL")),
  )
}

/** This runs in a second host, because a child that dies of a real-time signal can crash Deno. */
const reportsRealTimeSignal: Probe["holds"] = Effect.fnUntraced(function* (engine) {
  const host = yield* startHost(engine, ["sh", "-c", "kill -37 $$"])
  return yield* Effect.callback<boolean>((resume) => {
    host.on("close", (exitCode) => resume(Effect.succeed(exitCode === 128 + 37)))
  })
})

const diesWithHost = (withOrphan: boolean): Probe["holds"] =>
  Effect.fnUntraced(function* (engine) {
    // The other host may happen to see the orphan below its parent, which would show nothing about those it misses.
    if (withOrphan && !(yield* findsOrphan("process.env")(engine))) return false
    const { code, alive, end } = yield* witnesses
    const first = withOrphan ? spawning("spawnSync", abandoning(code, "process.env"), '{ stdio: "ignore" }') : ""
    const host = yield* startHost(engine, script(`${first}; ${code}`))
    yield* alive(withOrphan ? 2 : 1)
    host.kill("SIGKILL")
    return yield* end
  })

const detectsInputWait: Probe["holds"] = Effect.fnUntraced(function* () {
  const shell = yield* Shell
  const read = bashOr("read line", 'process.getBuiltinModule("fs").readSync(0, Buffer.alloc(1))')
  const reader = yield* shell.start(read, { timeout: "1 minute" })
  const sleeper = yield* shell.start(script("setTimeout(() => {}, 60000)"), { timeout: "1 minute" })
  if ((yield* reader.waitFor({ input: true, timeout: "15 seconds" })).reason !== "input") return false
  return (yield* sleeper.waitFor({ input: true, timeout: "300 millis" })).reason === "timeout"
})

const detectsPorts: Probe["holds"] = Effect.fnUntraced(function* () {
  const { job, port } = yield* startListener("")
  return (yield* job.waitFor({ port: "any", timeout: "15 seconds" })).port === port
})

const givesTerminal: Probe["holds"] = () => {
  const check = bashOr("test -t 1 && echo yes", 'if (process.stdout.isTTY) console.log("yes")')
  return Shell.use((shell) => Effect.map(shell.run(check, { pty: true }), ({ text }) => text.trim() === "yes"))
}

const findsBash: Probe["holds"] = () =>
  Shell.use((shell) => Effect.map(shell.run("echo $((6 * 7))"), ({ stdout }) => stdout === "42\n")).pipe(
    Effect.mapError((error) =>
      error._tag === "SpawnError" && error.reason === "NotFound" ? new Refuted({ message: error.message }) : error,
    ),
  )

const onLinux: ReadonlyArray<Probe> = [{ claim: "reports death by a real-time signal", holds: reportsRealTimeSignal }]

const onPosix: ReadonlyArray<Probe> = [
  {
    claim: "lets a job write to /dev/stderr",
    holds: () => Shell.use((shell) => Effect.map(shell.run("echo x >/dev/stderr"), ({ stderr }) => stderr === "x\n")),
  },
]

const hog = script("const held = Buffer.alloc(200e6, 1); setTimeout(() => held, 30000)")

const onWindows: ReadonlyArray<Probe> = [
  {
    claim: "stops a job that passes its memory limit",
    holds: () =>
      Shell.use((shell) =>
        Effect.map(shell.run(hog, { maxMemory: 150e6 }), ({ stopReason }) => stopReason === "limit"),
      ),
  },
  { claim: "finds a bash to run scripts with", holds: findsBash },
]

export const probes: ReadonlyArray<Probe> = [
  { claim: "finds a process that leaves its session and its parent", holds: findsOrphan("process.env") },
  { claim: "finds one that also clears its environment", holds: findsOrphan("{}") },
  { claim: "stops jobs when the host is killed", holds: diesWithHost(false) },
  { claim: "then also stops a process that has left its session and its parent", holds: diesWithHost(true) },
  ...(process.platform === "linux" ? onLinux : []),
  ...(process.platform === "win32" ? onWindows : onPosix),
  { claim: "gives a job a terminal", holds: givesTerminal },
  { claim: "tells when a job wants input", holds: detectsInputWait },
  { claim: "tells on which ports a job listens", holds: detectsPorts },
]
