import { setImmediate } from "node:timers/promises"
import { Effect } from "effect"
import { Unavailable } from "../../model/errors.ts"
import { errnoOf } from "../../common/errno.ts"
import { hostPlatform, type Platform } from "../platform.ts"
import { inSlices } from "../../common/steps.ts"
import { isIsolated, type Listeners, listenersAround, portsHeldBy } from "./sockets.ts"

type Ports = Effect.Effect<ReadonlyArray<number>, Unavailable>

let nextReading: Promise<Listeners> | undefined

/** The host's listeners, as read after the call. Calls that come together share the reading. */
const hostListeners = (): Promise<Listeners> =>
  (nextReading ??= setImmediate().then(() => {
    nextReading = undefined
    return listenersAround("self")
  }))

const portsOf = (pids: ReadonlyArray<number>, listenersFor: (pid: number) => Listeners): Ports =>
  inSlices(function* () {
    const ports: Array<number> = []
    for (const pid of pids) {
      ports.push(...(yield* portsHeldBy(pid, listenersFor(pid))))
      yield
    }
    return ports
  }).pipe(Effect.catchDefect(procFailed))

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
  if (os === "win32") return Effect.fail(unavailable("Windows is not supported; wait for anyone's port instead"))
  if (pids.length === 0) return Effect.succeed([])
  const ports =
    os === "linux"
      ? Effect.flatMap(Effect.catchDefect(Effect.promise(hostListeners), procFailed), (listeners) =>
          portsOf(pids, () => listeners),
        )
      : Effect.tryPromise({
          try: () => fromLsof(pids, run),
          catch: (error) => unavailable(`lsof gave ${errnoOf(error)}; install it`),
        })
  return Effect.map(ports, inOrder)
}

/** The ports on which these processes listen in a network of their own, where the host cannot reach them. */
export const isolatedPorts = (pids: ReadonlyArray<number>): Ports =>
  Effect.map(
    portsOf(pids, (pid) => (isIsolated(pid) ? listenersAround(pid) : new Map())),
    inOrder,
  )
