// Waits for what the system does not announce, and so must be asked: a listening port, and a wish for input.
import { connect } from "node:net"
import { Effect } from "effect"
import type { Unavailable } from "../../model/errors.ts"
import type { Entry, Live } from "../Entry.ts"

/** Asks at once, then ever more rarely, up to ten times a second. */
const poll = Effect.fnUntraced(function* <A, E>(
  entry: Entry,
  ask: Effect.Effect<A | undefined, E>,
): Effect.fn.Return<A, E> {
  for (let interval = 10; ; interval = Math.min(100, interval * 1.5)) {
    const answer = yield* ask
    if (answer !== undefined) return answer
    yield* entry.sleep(interval)
  }
})

export const ownPort = (entry: Entry, { tree }: Live, port: number | "any"): Effect.Effect<number, Unavailable> =>
  poll(
    entry,
    Effect.map(tree.ports, (ports) => ports.find((listening) => port === "any" || listening === port)),
  )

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

export const anyonesPort = (entry: Entry, port: number): Effect.Effect<number> =>
  poll(
    entry,
    Effect.map(Effect.all([accepts("127.0.0.1", port), accepts("::1", port)]), (accepted) =>
      accepted.includes(true) ? port : undefined,
    ),
  )

/** A reader still looks blocked for a moment after input is sent, so it must look so twice, with nothing between. */
export const wantsInput = (entry: Entry, { tree, output }: Live): Effect.Effect<unknown, Unavailable> =>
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
    return poll(entry, ask)
  })
