// The engine for Linux. A helper in C gives each job a subreaper, its keeper, which no descendant can leave.
import { Effect, Exit, type Scope, Semaphore } from "../../effect.ts"
import { SpawnError, Unavailable } from "../../model/errors.ts"
import type { Descriptor, Engine, KernelPipe, Spec } from "../Engine.ts"
import { attempt } from "../../model/attempt.ts"
import { errnoOf } from "../../model/errno.ts"
import { type Handover, handsOver, withHandover } from "../files/handover.ts"
import { spawnError } from "../locate.ts"
import { isPipeline, type LocatedStages, locateStages } from "../stages.ts"
import { inheritedMarker } from "../marker.ts"
import { claimReserve } from "../descriptorLimit.ts"
import { binaryPath, findBinary } from "../binary.ts"
import { Command, frame, headerSize, maxPayload, maxStages, startFrame, stdioModes } from "./commands.ts"
import { canKeepersOpenHostFds, readInherited, reopeningsOf } from "./inherited.ts"
import { declines, Helper, type HelperAddress, type HelperMode } from "./Helper.ts"
import { KeeperJob } from "./KeeperJob.ts"
import { makeTree } from "./tree.ts"
import { holdPipe, openEnds } from "../files/kernelPipe.ts"

const isStandard = (kind: Descriptor): boolean => typeof kind === "number" && kind <= 2

const supports = (kind: Descriptor, fd: number): boolean => {
  if (typeof kind === "object") return fd <= 2 && (kind._tag === "File" || canKeepersOpenHostFds())
  return (fd <= 2 && isStandard(kind)) || stdioModes[fd]?.includes(kind) === true
}

/**
 * Whether this engine can start the spec. Its only extra descriptors are an input as 3 and an output as 4, and of the
 * host's it takes only the standard ones.
 */
export const supervisorSupports = ({ io, pipeTo = [] }: Spec): boolean =>
  io._tag === "Pty" || (pipeTo.length < maxStages && io.fds.every(supports))

const modeFor = ({ io }: Spec): HelperMode => {
  if (io._tag === "Pty") return "plain"
  return io.session === "host" ? "join" : io.fds.some(isStandard) ? "lend" : "plain"
}

const unavailable = (cause: string): Unavailable =>
  new Unavailable({ reason: "Supervisor", message: `The supervisor engine cannot run: ${cause}.` })

/** These errors are temporary and not the helper's fault, so they are no reason to fall back to another engine. */
const shortages = new Set(["EMFILE", "ENFILE", "EAGAIN", "ENOMEM"])

const failure = (spec: Spec, binary: string, cause: string): SpawnError | Unavailable => {
  if (shortages.has(cause)) return spawnError(spec, cause)
  return unavailable(
    cause.startsWith(declines) ? cause.slice(declines.length) : `its helper ${binary} failed (${cause})`,
  )
}

const closedEarly = (spec: Spec): SpawnError =>
  new SpawnError({ reason: "Unknown", message: `Cannot start "${spec.argv[0]}": its scope has closed.` })

/** If the host is itself a job of the `node` engine, that engine must be able to recognise this job too. */
const withInheritedMarker = (spec: Spec): Spec => {
  const marker = inheritedMarker()
  return Object.keys(marker).length === 0 ? spec : { ...spec, env: { ...spec.env, ...marker } }
}

/** The spare keeper and the helper may both have been killed before the host has heard of either. */
const maxAttempts = 3
/** The most connections that may wait for an answer. Linux before 5.4 refuses more than 128. */
const maxConnecting = 64

/** Has an idle keeper make a pipe. */
const pipeFrom = (helper: Helper, address: HelperAddress): Effect.Effect<KernelPipe | undefined, never, Scope.Scope> =>
  Effect.acquireUseRelease(
    Effect.sync(() => helper.connect(address)),
    Effect.fnUntraced(function* (connection) {
      yield* connection.until(() => connection.greeted)
      const [keeper, fd] = yield* connection.ask(frame(Command.pipe, [1]))
      const open = holdPipe(() => (fd === undefined ? undefined : openEnds(`/proc/${keeper}/fd/${fd}`)))
      const pipe = yield* Effect.orElseSucceed(open, () => undefined)
      // The keeper must still answer, or else its pid could have been reused while we opened its descriptors.
      yield* connection.ask(frame(Command.pipe, [0]))
      return connection.idle ? pipe : undefined
    }),
    (connection, exit) =>
      Effect.sync(() => {
        if (Exit.isSuccess(exit) && connection.idle && helper.giveBack(connection)) connection.keepHostAlive(false)
        else connection.close()
      }),
  )

/** Makes the engine from this build of the helper. */
export const makeEngineFrom = Effect.fnUntraced(function* (
  binary: string,
): Effect.fn.Return<Engine, never, Scope.Scope> {
  /** Each mode has its own helper, so that only jobs that ask for the host's descriptors or session can reach them. */
  const helpers = new Map<HelperMode, Helper>()
  let closed = false
  const connecting = Semaphore.makeUnsafe(maxConnecting)
  yield* Effect.addFinalizer(() => {
    closed = true
    return Effect.forEach(helpers.values(), ({ close }) => close, { concurrency: "unbounded", discard: true })
  })

  const helperFor = (identity: string, mode: HelperMode): Helper => {
    const current = helpers.get(mode)
    if (current?.serves(identity)) return current
    current?.dismiss()
    const helper = new Helper(binary, mode, identity)
    helpers.set(mode, helper)
    return helper
  }

  /** Gives the job once its leader is forked. Otherwise nothing has run, and it gives the cause. */
  const tryStart = Effect.fnUntraced(function* (
    { spec, commit }: Handover,
    stages: LocatedStages,
    command: Buffer,
    identity: string,
  ) {
    if (closed) return yield* closedEarly(spec)
    const helper = helperFor(identity, modeFor(spec))
    const address = yield* helper.address
    if (typeof address === "string") return yield* failure(spec, binary, address)

    const { connection, job } = yield* Effect.acquireRelease(
      Effect.sync(() => {
        const connection = helper.connect(address)
        return { connection, job: new KeeperJob(connection, spec) }
      }),
      ({ job }) => job.close((connection) => helper.giveBack(connection)),
    )
    yield* commit
    yield* job.start(command)
    if (job.failure !== undefined) return yield* spawnError(stages[job.leaders.started]?.spec ?? spec, job.failure)
    if (job.closed) return yield* closedEarly(spec)
    if (job.pid !== 0) return job
    const cause = connection.ended ?? "it did not answer"
    if (!connection.greeted && !shortages.has(cause)) helper.dismiss()
    return cause
  })

  const startStages = Effect.fnUntraced(function* (handover: Handover, stages: LocatedStages) {
    const { spec } = handover
    const { identity, umask, reopenings } = yield* Effect.try({
      try: () => ({ ...readInherited(), reopenings: reopeningsOf(handover) }),
      catch: (error) => spawnError(spec, errnoOf(error)),
    })
    const command = startFrame(
      withInheritedMarker(spec),
      stages.map(({ file }) => file),
      spec.client?.umask ?? umask,
      reopenings,
    )
    if (command.length > headerSize + maxPayload) return yield* spawnError(spec, "E2BIG")
    for (let attempts = 1; ; attempts++) {
      const outcome = yield* connecting.withPermit(tryStart(handover, stages, command, identity))
      if (typeof outcome !== "string") return outcome
      if (attempts === maxAttempts) return yield* failure(spec, binary, outcome)
    }
  })

  const start: Engine["start"] = Effect.fnUntraced(function* (spec) {
    if (!supervisorSupports(spec)) return yield* unavailable("the job needs other descriptors")
    const stages = yield* locateStages(spec, isPipeline(spec) || handsOver(spec))
    // The keeper lists the job's processes, but it is the host that reads from /proc which of them are daemons.
    yield* Effect.acquireRelease(Effect.sync(claimReserve), (release) => Effect.sync(release))
    const job = yield* withHandover(spec, (handover) => startStages(handover, stages))
    const { tree } = yield* Effect.acquireRelease(
      Effect.sync(() => makeTree(job, spec)),
      ({ meter }) => Effect.sync(() => meter.close()),
    )
    return tree
  })

  const pipe: Engine["pipe"] = Effect.gen(function* () {
    const host = attempt(readInherited)
    if (closed || host === undefined || !canKeepersOpenHostFds()) return undefined
    const helper = helperFor(host.identity, "plain")
    const address = yield* helper.address
    return typeof address === "string" ? undefined : yield* connecting.withPermit(pipeFrom(helper, address))
  })

  return { name: "supervisor", start, pipe }
})

/**
 * Makes the engine, or fails at once if this is not Linux or the package has no helper for it. No process is started
 * before the first job, so it is `start` that tells if the helper does not run here.
 */
export const makeSupervisorEngine: Effect.Effect<Engine, Unavailable, Scope.Scope> = Effect.suspend(() => {
  if (process.platform !== "linux") return Effect.fail(unavailable("it needs Linux"))
  const binary = findBinary()
  return binary === undefined
    ? Effect.fail(unavailable(`this copy of the package has no ${binaryPath}, which needs a C compiler to build`))
    : makeEngineFrom(binary)
})
