// The supervisor engine on Windows. Each job has a helper of its own, which keeps it in a job object. Node makes the
// job's pipes.
import { Deferred, Effect, type Scope } from "../../effect.ts"
import { errnoOf } from "../../model/errno.ts"
import { type SpawnError, Unavailable } from "../../model/errors.ts"
import { binaryPath, findBinary } from "../binary.ts"
import type { Engine, Pipes, Spec, Tree } from "../Engine.ts"
import { type Handover, withHandover } from "../files/handover.ts"
import { type LocatedStages, locateStages, refusalOf, windowsLacks } from "../stages.ts"
import { cannotStart, spawnError } from "../locate.ts"
import { WindowsKeeper } from "./WindowsKeeper.ts"
import { makeTree } from "./tree.ts"
import { warnOfSurvivors } from "../treeParts.ts"

const unavailable = (cause: string): Unavailable =>
  new Unavailable({ reason: "Supervisor", message: `The supervisor cannot be used: ${cause}. Use the "node" engine.` })

/** The errno for each error of `CreateProcess` that has one. */
const errnos: Readonly<Record<number, string>> = {
  2: "ENOENT",
  3: "ENOENT",
  5: "EACCES",
  8: "ENOMEM",
  14: "ENOMEM",
  32: "ETXTBSY",
  193: "EFTYPE",
  206: "E2BIG",
  216: "EFTYPE",
  1455: "ENOMEM",
}
const needsElevation = 740

/** MAX_PATH, less a final backslash and a NUL. It holds for a new process even where long paths are switched on. */
const longestCwd = 258

const creationError = (spec: Spec, error: number): SpawnError => {
  if (error === needsElevation)
    return cannotStart(spec, "NotExecutable", "EACCES", "it must be run as an administrator")
  return spawnError(spec, errnos[error] ?? `error ${error}`)
}

/** The milliseconds between two samples of a job's memory, or 0 for none. */
const samplePause = ({ maxMemory, measure }: Spec): number =>
  maxMemory !== undefined ? 50 : measure === true ? 250 : 0

const startJob = Effect.fnUntraced(function* (
  binary: string,
  { spec, commit }: Handover,
  io: Pipes,
  stages: LocatedStages,
): Effect.fn.Return<Tree, SpawnError | Unavailable, Scope.Scope> {
  const keeper = yield* Effect.acquireRelease(
    Effect.try({
      try: () => new WindowsKeeper(binary, io, spec.env),
      // EBADF means that one of the job's own descriptors is bad, so there is no point in trying another engine.
      catch: (error) =>
        errnoOf(error) === "EBADF"
          ? spawnError(spec, "EBADF")
          : unavailable(`its helper could not be run (${errnoOf(error)})`),
    }),
    (keeper) => Effect.flatMap(keeper.close, () => warnOfSurvivors(keeper.survivors)),
  )
  const answer = yield* keeper.ask(
    "start",
    io.session === "own",
    io.fds[2] === "stdout",
    samplePause(spec),
    Math.ceil(Math.min(spec.maxMemory ?? 0, Number.MAX_SAFE_INTEGER)),
    spec.cwd,
    stages.length,
    ...stages.flatMap(({ file, commandLine = "" }) => [file, commandLine]),
  )
  if (answer === undefined) return yield* unavailable(`its helper ${yield* Deferred.await(keeper.ended)}`)
  if ("error" in answer) {
    yield* keeper.close
    return yield* creationError(stages[answer.stage]?.spec ?? spec, answer.error)
  }
  // Every leader exists and none has run, so the files are truncated only for a start that succeeds.
  yield* commit
  yield* keeper.ask("resume")
  return makeTree(keeper, answer.pids, spec)
})

const engineFrom = (binary: string): Engine => ({
  name: "supervisor",
  lacks: windowsLacks,
  start: Effect.fnUntraced(function* (spec) {
    const refusal = refusalOf(windowsLacks, spec)
    if (refusal !== undefined) return yield* refusal
    const stages = yield* locateStages(spec, false)
    // The length is checked here, because under Wine the attempt can crash the helper.
    if (spec.cwd.length > longestCwd) {
      const cause = `Windows starts no process in a working directory of over ${longestCwd} characters`
      return yield* cannotStart(spec, "BadCwd", "ENAMETOOLONG", cause)
    }
    return yield* withHandover(spec, (handover) => {
      const { io } = handover.spec
      return io._tag === "Pipes" ? startJob(binary, handover, io, stages) : Effect.die("A terminal was not refused.")
    })
  }),
})

/** Makes the engine, or fails at once if the package has no helper. It is `start` that tells if the helper does not run. */
export const makeWindowsEngine: Effect.Effect<Engine, Unavailable> = Effect.suspend(() => {
  const binary = findBinary()
  return binary === undefined
    ? Effect.fail(unavailable(`this copy of the package has no ${binaryPath}`))
    : Effect.succeed(engineFrom(binary))
})
