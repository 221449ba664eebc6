// Jobs for the doctor's probes that listen on loopback.
import { spawnSync } from "node:child_process"
import { Effect, type Scope } from "effect"
import type { Job } from "../Job.ts"
import type { Result } from "../model/Result.ts"
import { Shell } from "../Shell.ts"
import type { StartError, StopFailed } from "../model/errors.ts"
import { Inconclusive, script } from "./witness.ts"

/** Starts a job that runs the code for each connection, and gives the port that it says it has. */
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
 * times a second, on this thread. So the thread is blocked from the code's cue until the exit ends that connection.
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
