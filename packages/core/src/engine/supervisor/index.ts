// The engine for Linux. A helper in C gives each job a subreaper, its keeper, which no descendant can leave.
import { Effect, type Scope, Semaphore } from "effect"
import { SpawnError, Unavailable } from "../../model/errors.ts"
import type { Engine, Spec } from "../Engine.ts"
import { errnoOf } from "../../common/errno.ts"
import { locate, spawnError } from "../locate.ts"
import { inheritedMarker } from "../marker.ts"
import { binaryPath, findBinary } from "./binary.ts"
import { headerSize, maxPayload, startFrame, stdioModes } from "./commands.ts"
import { readHost } from "./host.ts"
import { Keepers } from "./Keepers.ts"
import { Session } from "./Session.ts"
import { makeTree } from "./tree.ts"

/** Whether this engine can start the spec: it has no inherited or extra descriptors, and no host session. */
export const supervisorSupports = ({ io }: Spec): boolean =>
  io._tag === "Pty" || (io.session === "own" && io.fds.every((kind, fd) => stdioModes[fd]?.includes(kind)))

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
  let current: Keepers | undefined
  let closed = false
  const connecting = Semaphore.makeUnsafe(maxConnecting)
  yield* Effect.addFinalizer(() => {
    closed = true
    return current?.close ?? Effect.void
  })

  const keepersFor = (identity: string): Keepers => {
    if (current?.serves(identity)) return current
    current?.dismiss()
    return (current = new Keepers(binary, identity))
  }

  /** Gives a session whose leader was forked, or else why there is none, in which case nothing has run. */
  const tryStart = Effect.fnUntraced(function* (spec: Spec, command: Buffer, identity: string) {
    if (closed) return yield* closedEarly(spec)
    const keepers = keepersFor(identity)
    const address = yield* keepers.address
    if (typeof address === "string") return yield* failure(spec, binary, address)

    const { link, session } = yield* Effect.acquireRelease(
      Effect.sync(() => {
        const link = keepers.take(address)
        return { link, session: new Session(link, spec.io) }
      }),
      ({ session }) => session.close((link) => keepers.giveBack(link)),
    )
    yield* session.start(command)
    if (session.failure !== undefined) return yield* spawnError(spec, session.failure)
    if (session.closed) return yield* closedEarly(spec)
    if (session.pid !== 0) return session
    const cause = link.ended ?? "it did not answer"
    if (!link.greeted && !shortages.has(cause)) keepers.dismiss()
    return cause
  })

  const start: Engine["start"] = Effect.fnUntraced(function* (spec) {
    if (!supervisorSupports(spec)) return yield* unavailable("the job needs inherited or extra descriptors")
    const file = yield* locate(spec)
    const host = yield* Effect.try({ try: readHost, catch: (error) => spawnError(spec, errnoOf(error)) })
    const command = startFrame(nested(spec), file, host.umask)
    if (command.length > headerSize + maxPayload) return yield* spawnError(spec, "E2BIG")
    for (let attempts = 1; ; attempts++) {
      const outcome = yield* connecting.withPermit(tryStart(spec, command, host.identity))
      if (typeof outcome !== "string") return makeTree(outcome, spec.io)
      if (attempts === maxAttempts) return yield* failure(spec, binary, outcome)
    }
  })

  return { name: "supervisor", start }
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
