import { setImmediate } from "node:timers/promises"
import { Context, Effect } from "effect"
import { Unavailable } from "../../model/errors.ts"
import { errnoOf } from "../../model/errno.ts"
import { hostPlatform, type Platform } from "../platform.ts"
import { isIsolated, type Listeners, listenersAround, portsOf, socketsOf } from "./sockets.ts"

type Ports = Effect.Effect<ReadonlyArray<number>, Unavailable>

/** A recent reading of the host's listeners, for a caller that will ask again when there is a newer one. */
export const KnownListeners = Context.Reference<Listeners | undefined>("effect-custody/KnownListeners", {
  defaultValue: () => undefined,
})

let nextReading: Promise<Listeners> | undefined

/** The host's listeners, as read after the call. Calls that come together share the reading. */
const hostListeners = (): Promise<Listeners> =>
  (nextReading ??= setImmediate().then(() => {
    nextReading = undefined
    return listenersAround("self")
  }))

const fromProc = Effect.fnUntraced(function* (pids: ReadonlyArray<number>): Effect.fn.Return<ReadonlyArray<number>> {
  const sockets = yield* Effect.promise(() => socketsOf(pids))
  return sockets.length === 0 ? [] : portsOf(sockets, (yield* KnownListeners) ?? (yield* Effect.promise(hostListeners)))
})

const fromLsof = async (pids: ReadonlyArray<number>, run: Platform["run"]): Promise<ReadonlyArray<number>> => {
  const { stdout } = await run("lsof", ["-nP", "-a", "-p", pids.join(","), "-iTCP", "-sTCP:LISTEN", "-Fn"])
  return Array.from(stdout.matchAll(/^n.*:(\d+)$/gm), ([, port]) => Number(port))
}

const unavailable = (cause: string): Unavailable =>
  new Unavailable({ reason: "PortDetection", message: `Cannot tell on which ports a job listens: ${cause}.` })

const procFailed = (error: unknown): Effect.Effect<never, Unavailable> =>
  Effect.fail(unavailable(`/proc gave ${errnoOf(error)}`))

const inOrder = (ports: ReadonlyArray<number>): ReadonlyArray<number> => [...new Set(ports)].sort((a, b) => a - b)

/**
 * The TCP ports of the host's network on which these processes listen, in rising order. Reads `/proc` on Linux, and runs
 * `lsof` elsewhere.
 */
export const listeningPorts = (
  pids: ReadonlyArray<number>,
  { os, run }: Pick<Platform, "os" | "run"> = hostPlatform,
): Ports => {
  if (pids.length === 0) return Effect.succeed([])
  if (os === "win32") return Effect.fail(unavailable("Windows is not supported; wait for anyone's port instead"))
  const ports =
    os === "linux"
      ? Effect.catchDefect(fromProc(pids), procFailed)
      : Effect.tryPromise({
          try: () => fromLsof(pids, run),
          catch: (error) => unavailable(`lsof gave ${errnoOf(error)}; install it`),
        })
  return Effect.map(ports, inOrder)
}

/** The ports on which these processes listen in a network of their own, where the host cannot reach them. */
export const isolatedPorts = (pids: ReadonlyArray<number>): Ports =>
  Effect.promise(async () => {
    const ports: Array<number> = []
    for (const pid of pids.filter(isIsolated)) {
      const sockets = await socketsOf([pid])
      if (sockets.length > 0) ports.push(...portsOf(sockets, listenersAround(pid)))
    }
    return inOrder(ports)
  }).pipe(Effect.catchDefect(procFailed))
