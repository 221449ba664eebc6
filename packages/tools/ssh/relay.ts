// Stands for the network between two machines.
import { once } from "node:events"
import { type AddressInfo, connect, createServer, type Socket } from "node:net"
import { Effect, type Scope } from "effect"

export interface Relay {
  readonly port: number
  /** The open connections pass nothing on from now, not even their closing. */
  readonly silence: () => void
  /** Closes the open connections. New ones still get through. */
  readonly cut: () => void
}

/** Passes connections on to a loopback port, until the scope closes. */
export const relayTo = Effect.fnUntraced(function* (port: number): Effect.fn.Return<Relay, never, Scope.Scope> {
  const sockets = new Set<Socket>()
  const options = { allowHalfOpen: true, noDelay: true }
  const server = createServer(options, (near) => {
    const far = connect({ host: "127.0.0.1", port, ...options })
    near.pipe(far).pipe(near)
    for (const socket of [near, far]) sockets.add(socket.on("error", () => {}))
  })
  const cut = (): void => sockets.forEach((socket) => socket.destroy())
  yield* Effect.acquireRelease(
    Effect.promise(() => once(server.listen(0, "127.0.0.1"), "listening")),
    () =>
      Effect.andThen(
        Effect.sync(cut),
        Effect.promise(() => once(server.close(), "close")),
      ),
  )
  return {
    port: (server.address() as AddressInfo).port,
    silence: () => sockets.forEach((socket) => socket.unpipe()),
    cut,
  }
})
