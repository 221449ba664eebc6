import type { Socket } from "node:net"
import { Effect } from "effect"

/** Listens on loopback until the scope closes. `open` holds its connections. */
export const serving = (server) =>
  Effect.acquireRelease(
    Effect.callback<{ port: number; open: Set<Socket> }>((resume) => {
      const open = new Set<Socket>()
      server.on("connection", (socket) => open.add(socket.on("error", () => {}).on("close", () => open.delete(socket))))
      server.listen(0, "127.0.0.1", () => resume(Effect.succeed({ port: server.address().port, open })))
    }),
    ({ open }) =>
      Effect.callback((resume) => {
        for (const socket of open) socket.destroy()
        server.close(() => resume(Effect.void))
      }),
  )
