// Processes for the doctor's probes. A witness shows that it lives by holding a connection to the doctor, so neither
// the engine under test nor `ps` has to be believed. It exits when that connection ends, or after a minute.
import { spawnSync } from "node:child_process"
import { createServer, type Socket } from "node:net"
import { Data, type Duration, Effect, Schedule, type Scope } from "../effect.ts"
import type { Job } from "../Job.ts"
import type { Result } from "../model/Result.ts"
import { Shell } from "../Shell.ts"
import type { StartError, StopFailed } from "../model/errors.ts"

/** A probe could not set up what it was to test, so its answer is neither yes nor no. */
export class Inconclusive extends Data.TaggedError("Inconclusive")<{ readonly message: string }> {}

const evaluate = process.versions.deno === undefined ? "-e" : "eval"

/** The command that runs JavaScript on this runtime, which is the one program that every system is sure to have. */
export const script = (code: string): readonly [string, string, string] => [process.execPath, evaluate, code]

/** Code that runs other code in a process of its own, by that function of `child_process`. */
export const spawning = (how: "spawn" | "spawnSync", code: string, options: string): string =>
  `process.getBuiltinModule("child_process").${how}(process.execPath, ${JSON.stringify([evaluate, code])}, ${options})`

/** Whether the condition comes true within the time. */
const within = (time: Duration.Input, condition: () => boolean): Effect.Effect<boolean> =>
  Effect.sync(condition).pipe(
    Effect.repeat({ until: (met) => met, schedule: Schedule.spaced(20) }),
    Effect.timeoutOrElse({ duration: time, orElse: () => Effect.sync(condition) }),
  )

export interface Witnesses {
  /** What a process runs to become one. */
  readonly code: string
  /** Waits until so many are alive. */
  readonly alive: (count: number) => Effect.Effect<void, Inconclusive>
  /** Whether they all end, well before they would by themselves. */
  readonly end: Effect.Effect<boolean>
}

export const witnesses: Effect.Effect<Witnesses, Inconclusive, Scope.Scope> = Effect.gen(function* () {
  const open = new Set<Socket>()
  const server = createServer((socket) => {
    open.add(socket)
    socket.on("error", () => {}).on("close", () => open.delete(socket))
    socket.resume()
  })
  yield* Effect.addFinalizer(() =>
    Effect.sync(() => {
      server.close()
      for (const socket of open) socket.destroy()
    }),
  )
  yield* Effect.callback<void, Inconclusive>((resume) => {
    server.on("error", ({ message }) => resume(Effect.fail(new Inconclusive({ message }))))
    server.listen(0, "127.0.0.1", () => resume(Effect.void))
  })
  const address = server.address()
  const port = typeof address === "string" ? 0 : (address?.port ?? 0)
  const absent = new Inconclusive({ message: "the probe's processes did not start" })
  return {
    code: `const leave = () => process.exit(); setTimeout(leave, 60000);
      process.getBuiltinModule("net").connect(${port}, "127.0.0.1").on("error", leave).on("close", leave).resume()`,
    alive: (count) =>
      Effect.flatMap(
        within("30 seconds", () => open.size >= count),
        (met) => (met ? Effect.void : Effect.fail(absent)),
      ),
    end: within("15 seconds", () => open.size === 0),
  }
})

/** Starts a job that runs the code for each connection, and gives the port that it prints. */
export const startListener = Effect.fnUntraced(function* (
  code: string,
): Effect.fn.Return<{ readonly job: Job; readonly port: number }, StartError | Inconclusive, Shell | Scope.Scope> {
  const listen = `const server = process.getBuiltinModule("net").createServer(() => { ${code} });
    server.listen(0, "127.0.0.1", () => console.log("port " + server.address().port + "."))`
  const job = yield* Shell.use((shell) => shell.start(script(listen), { timeout: "1 minute", linger: 0 }))
  const { match } = yield* job.waitFor({ text: /port \d+\./, timeout: "30 seconds" })
  if (match === undefined) return yield* new Inconclusive({ message: "the probe's server did not start" })
  return { job, port: Number.parseInt(match.slice("port ".length)) }
})

/**
 * Runs code, which must exit, in a job that the engine cannot watch meanwhile. The node engine looks at its jobs many
 * times a second, on this thread. So the thread is blocked from the connection that starts the code until the exit
 * closes it.
 */
export const runUnwatched = Effect.fnUntraced(function* (
  code: string,
): Effect.fn.Return<Result, StartError | StopFailed | Inconclusive, Shell | Scope.Scope> {
  const { job, port } = yield* startListener(code)
  const [program, ...args] = script(
    `process.getBuiltinModule("net").connect(${port}, "127.0.0.1").on("error", () => {}).resume()`,
  )
  const { status } = spawnSync(program, args, { stdio: "ignore", windowsHide: true, timeout: 30_000 })
  if (status !== 0) return yield* new Inconclusive({ message: "the probe's job could not be given its cue" })
  return yield* job.wait
})
