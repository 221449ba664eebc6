// The engine for Linux. A helper in C gives each job a subreaper, its keeper, which no descendant can leave.
import { Effect, type Scope, Semaphore } from "effect"
import { SpawnError, Unavailable } from "../../model/errors.ts"
import type { Engine, Descriptor, Spec } from "../Engine.ts"
import { attempt } from "../../model/attempt.ts"
import { errnoOf } from "../../model/errno.ts"
import { type Handover, handsOver, withHandover } from "../files/handover.ts"
import { spawnError } from "../locate.ts"
import { isPipeline, locateStages, type Stages } from "../stages.ts"
import { inheritedMarker } from "../marker.ts"
import { binaryPath, findBinary } from "../binary.ts"
import { headerSize, maxPayload, maxStages, startFrame, stdioModes } from "./commands.ts"
import { isHostOpen, pipeFrom, reopeningsOf } from "./descriptors.ts"
import { readHost } from "./host.ts"
import type { HelperMode } from "./Helper.ts"
import { Keepers } from "./Keepers.ts"
import { Session } from "./Session.ts"
import { makeTree } from "./tree.ts"

const isStandard = (kind: Descriptor): boolean => typeof kind === "number" && kind <= 2

const supports = (kind: Descriptor, fd: number): boolean => {
  if (typeof kind === "object") return fd <= 2 && (kind._tag === "File" || isHostOpen())
  return (fd <= 2 && isStandard(kind)) || stdioModes[fd]?.includes(kind) === true
}

/** Whether this engine can start the spec. It takes no extra descriptors, and of the host's only the standard ones. */
export const supervisorSupports = ({ io, pipeTo = [] }: Spec): boolean =>
  io._tag === "Pty" || (pipeTo.length < maxStages && io.fds.every(supports))

const modeFor = ({ io }: Spec): HelperMode => {
  if (io._tag === "Pty") return "plain"
  return io.session === "host" ? "join" : io.fds.some(isStandard) ? "lend" : "plain"
}

const unavailable = (cause: string): Unavailable =>
  new Unavailable({
    reason: "Supervisor",
    message: `The supervisor engine cannot run: ${cause}. Use the engine "auto" or "node".`,
  })

/** These tell of the moment, not of the helper, so they are no reason to fall back to another engine. */
const shortages = new Set(["EMFILE", "ENFILE", "EAGAIN", "ENOMEM"])

const failure = (spec: Spec, binary: string, cause: string): SpawnError | Unavailable =>
  shortages.has(cause) ? spawnError(spec, cause) : unavailable(`its helper ${binary} failed (${cause})`)

const closedEarly = (spec: Spec): SpawnError =>
  new SpawnError({ reason: "Unknown", message: `Cannot start "${spec.argv[0]}": its scope has closed.` })

/** If the host is itself a job of the `node` engine, that engine must be able to recognise this job too. */
const nested = (spec: Spec): Spec => {
  const marker = inheritedMarker()
  return Object.keys(marker).length === 0 ? spec : { ...spec, env: { ...spec.env, ...marker } }
}

/** The spare keeper and the helper may both have been killed before the host has heard of either. */
const maxAttempts = 3
/** Connections that are not yet answered. Linux before 5.4 refuses more than 128. */
const maxConnecting = 64

/** Makes the engine from this build of the helper. */
export const makeEngineFrom = Effect.fnUntraced(function* (
  binary: string,
): Effect.fn.Return<Engine, never, Scope.Scope> {
  /** Only a job that asks for something of the host's goes to a helper that has it. */
  const helpers = new Map<HelperMode, Keepers>()
  let closed = false
  const connecting = Semaphore.makeUnsafe(maxConnecting)
  yield* Effect.addFinalizer(() => {
    closed = true
    return Effect.forEach(helpers.values(), ({ close }) => close, { concurrency: "unbounded", discard: true })
  })

  const keepersFor = (identity: string, mode: HelperMode): Keepers => {
    const current = helpers.get(mode)
    if (current?.serves(identity)) return current
    current?.dismiss()
    const keepers = new Keepers(binary, identity, mode)
    helpers.set(mode, keepers)
    return keepers
  }

  /** Gives a session whose leader was forked, or else why there is none, in which case nothing has run. */
  const tryStart = Effect.fnUntraced(function* (
    { spec, commit }: Handover,
    stages: Stages,
    command: Buffer,
    identity: string,
  ) {
    if (closed) return yield* closedEarly(spec)
    const keepers = keepersFor(identity, modeFor(spec))
    const address = yield* keepers.address
    if (typeof address === "string") return yield* failure(spec, binary, address)

    const { link, session } = yield* Effect.acquireRelease(
      Effect.sync(() => {
        const link = keepers.take(address)
        return { link, session: new Session(link, spec) }
      }),
      ({ session }) => session.close((link) => keepers.giveBack(link)),
    )
    yield* commit
    yield* session.start(command)
    if (session.failure !== undefined)
      return yield* spawnError(stages[session.leaders.started]?.spec ?? spec, session.failure)
    if (session.closed) return yield* closedEarly(spec)
    if (session.pid !== 0) return session
    const cause = link.ended ?? "it did not answer"
    if (!link.greeted && !shortages.has(cause)) keepers.dismiss()
    return cause
  })

  const startStages = Effect.fnUntraced(function* (handover: Handover, stages: Stages) {
    const { spec } = handover
    const { identity, umask, reopenings } = yield* Effect.try({
      try: () => ({ ...readHost(), reopenings: reopeningsOf(handover) }),
      catch: (error) => spawnError(spec, errnoOf(error)),
    })
    const command = startFrame(
      nested(spec),
      stages.map(({ file }) => file),
      umask,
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
    if (!supervisorSupports(spec)) return yield* unavailable("the job needs extra descriptors")
    const stages = yield* locateStages(spec, isPipeline(spec) || handsOver(spec))
    const session = yield* withHandover(spec, (handover) => startStages(handover, stages))
    const { tree } = yield* Effect.acquireRelease(
      Effect.sync(() => makeTree(session, spec)),
      ({ meter }) => Effect.sync(() => meter.close()),
    )
    return tree
  })

  const pipe: Engine["pipe"] = Effect.gen(function* () {
    const host = attempt(readHost)
    if (closed || host === undefined || !isHostOpen()) return undefined
    const keepers = keepersFor(host.identity, "plain")
    const address = yield* keepers.address
    return typeof address === "string" ? undefined : yield* connecting.withPermit(pipeFrom(keepers, address))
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
