// Waits for what the system does not announce, and so must be asked: a listening port, and a wish for input.
import { connect } from "node:net"
import { Effect, Predicate, Schedule } from "effect"
import type { Unavailable } from "../../model/errors.ts"
import type { Live } from "../Entry.ts"

/** The pauses between questions grow, up to a tenth of a second. */
const evermoreRarely = Schedule.min([Schedule.exponential(10, 1.5), Schedule.spaced(100)])

const poll = <A, E>(ask: Effect.Effect<A | undefined, E>): Effect.Effect<A, E> =>
  Effect.repeat(ask, { schedule: evermoreRarely, until: Predicate.isNotUndefined }) as Effect.Effect<A, E>

export const ownPort = ({ tree }: Live, port: number | "any"): Effect.Effect<number, Unavailable> =>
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

export const anyonesPort = (port: number): Effect.Effect<number> =>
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
