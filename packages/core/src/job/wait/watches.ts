// Waits for what the system does not announce, and so must be asked: a listening port, and a wish for input.
import { connect } from "node:net"
import { Effect, Predicate, Schedule } from "effect"
import type { WaitRequest } from "../../backend/Backend.ts"
import type { Refused, Unavailable } from "../../model/errors.ts"
import type { Waited } from "../../model/waiting.ts"
import type { Entry, Live } from "../Entry.ts"
import { quiet } from "./silence.ts"

/** The pauses between questions grow, up to a tenth of a second. */
const evermoreRarely = Schedule.min([Schedule.exponential(10, 1.5), Schedule.spaced(100)])

const poll = <A, E>(ask: Effect.Effect<A | undefined, E>): Effect.Effect<A, E> =>
  Effect.repeat(ask, { schedule: evermoreRarely, until: Predicate.isNotUndefined }) as Effect.Effect<A, E>

const ownPort = ({ tree }: Live, port: number | "any"): Effect.Effect<number, Unavailable> =>
  poll(Effect.map(tree.ports, (ports) => ports.find((listening) => port === "any" || listening === port)))

const accepts = (host: string, port: number): Effect.Effect<boolean> =>
  Effect.callback((resume) => {
    const socket = connect({ host, port, timeout: 1000 })
    const answer = (accepted: boolean) => (): void => {
      socket.destroy()
      resume(Effect.succeed(accepted))
    }
    socket.on("connect", answer(true)).on("error", answer(false)).on("timeout", answer(false))
    return Effect.sync(() => socket.destroy())
  })

const anyonesPort = (port: number): Effect.Effect<number> =>
  poll(
    Effect.map(Effect.all([accepts("127.0.0.1", port), accepts("::1", port)]), (accepted) =>
      accepted.includes(true) ? port : undefined,
    ),
  )

/** A reader still looks blocked for a moment after input is sent, so it must look so twice, with nothing between. */
export const wantsInput = ({ tree, output }: Live): Effect.Effect<unknown, Unavailable> =>
  Effect.suspend(() => {
    let blockedSince: number | undefined
    let lastSeen = output.lastActivityAt
    const ask = Effect.gen(function* () {
      // A job that keeps writing is not waiting, and asking would only slow it down.
      const busy = lastSeen !== output.lastActivityAt
      lastSeen = output.lastActivityAt
      const blocked = !busy && (yield* tree.wantsInput)
      if (blocked) yield* tree.drain
      const settled = blocked && blockedSince === output.lastActivityAt
      blockedSince = blocked ? output.lastActivityAt : undefined
      return settled || undefined
    })
    return poll(ask)
  })

type Watch = Effect.Effect<Pick<Waited, "reason" | "port">, Refused | Unavailable>

export const watchesFor = ({ layer, progress }: Entry, live: Live, request: WaitRequest): Array<Watch> => {
  const { port, portOwner, input } = request
  const watches: Array<Watch> = []
  if (port !== undefined) {
    const listening = portOwner === "anyone" && port !== "any" ? anyonesPort(port) : ownPort(live, port)
    watches.push(Effect.map(listening, (port) => ({ reason: "port", port })))
  }
  if (request.quiet !== undefined) watches.push(Effect.as(quiet(layer.time, live, request.quiet), { reason: "quiet" }))
  if (input === true) watches.push(Effect.as(wantsInput(live), { reason: "input" }))
  // A job whose leader is gone is neither ready nor quiet, whoever still listens on its port.
  return watches.map((watch) =>
    Effect.tap(layer.time.use(watch), () => (progress.isLeaderGone ? Effect.never : Effect.void)),
  )
}
