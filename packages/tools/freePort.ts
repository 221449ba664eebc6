import { type AddressInfo, createServer } from "node:net"
import { Effect } from "effect"

/** A loopback port that was free a moment ago, for a program that cannot pick its own. */
export const freePort: Effect.Effect<number> = Effect.callback((resume) => {
  const server = createServer().listen(0, "127.0.0.1", () => {
    const { port } = server.address() as AddressInfo
    server.close(() => resume(Effect.succeed(port)))
  })
})
