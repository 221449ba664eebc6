// Listening and connecting in the folder of sockets.
import { randomBytes } from "node:crypto"
import { chmodSync, linkSync, lstatSync, readdirSync, rmSync } from "node:fs"
import { createServer, type Socket } from "node:net"
import { join } from "node:path"
import { Effect, FiberSet, type Scope } from "../../effect.ts"
import type { Unavailable } from "../../model/errors.ts"
import { attempt } from "../../model/attempt.ts"
import { errnoOf } from "../../model/errno.ts"
import { connectReading } from "../../engine/pipes/connect.ts"
import { unavailable } from "../wire/handshake.ts"
import { Wire } from "../wire/Wire.ts"

/** Gives `undefined` if nothing listens there. The socket is paused, and its reader must copy what it keeps. */
export const connectTo = (path: string): Effect.Effect<Socket | undefined, Unavailable, Scope.Scope> =>
  Effect.suspend(() => {
    const stats = attempt(() => lstatSync(path))
    if (stats === undefined) return Effect.undefined
    if (!stats.isSocket() || stats.uid !== process.getuid?.()) {
      return Effect.fail(unavailable(`${path} is not a socket of this user's. Remove it.`))
    }
    const opening = Effect.callback<Socket | undefined, Unavailable>((resume) => {
      const socket: Socket = connectReading(path, (bytes) => socket.emit("data", bytes)).pause()
      socket.once("connect", () => resume(Effect.succeed(socket)))
      socket.on("error", (error) => {
        const code = errnoOf(error)
        const isDead = ["ECONNREFUSED", "ECONNRESET", "ENOENT"].includes(code)
        resume(isDead ? Effect.undefined : Effect.fail(unavailable(`Cannot connect to ${path} (${code}).`)))
      })
    })
    return Effect.acquireRelease(opening, (socket) => Effect.sync(() => socket?.destroy()))
  })

export const isListening = (path: string): Effect.Effect<boolean, Unavailable> =>
  Effect.scoped(Effect.map(connectTo(path), (socket) => socket !== undefined))

export const namesIn = (folder: string): ReadonlyArray<string> => attempt(() => readdirSync(folder)) ?? []

export const removeSocket = (path: string): void => attempt(() => rmSync(path))

export const uniqueName = (kind: string): string => `${kind}-${process.pid}-${randomBytes(4).toString("hex")}.sock`

export interface Listener {
  /**
   * Links the listening socket to its public name, and gives false if that is taken. So a client never finds a name on
   * which nothing listens yet.
   */
  readonly publishAs: (name: string) => boolean
  /** Whether its public name still leads to it. */
  readonly isPublished: () => boolean
  /** Takes no more connections. Those that it has go on. */
  readonly close: () => void
}

/** Each connection is served in a fiber and a scope of its own, which end with this scope. A failure ends only that one. */
export const listen = Effect.fnUntraced(function* <E>(
  folder: string,
  serve: (wire: Wire) => Effect.Effect<unknown, E, Scope.Scope>,
): Effect.fn.Return<Listener, Unavailable, Scope.Scope> {
  const fork = yield* FiberSet.makeRuntime()
  const path = join(folder, uniqueName("new"))
  const onConnection = (socket: Socket): void => {
    const wire = Wire.open({ input: socket.on("error", () => {}), output: socket, throttles: true })
    // The socket is closed in any case, also if the set of fibers has closed and this one never starts.
    const fiber = fork(Effect.catchCause(Effect.scoped(Effect.flatMap(wire, serve)), Effect.logDebug))
    fiber.addObserver(() => socket.end())
  }
  const server = yield* Effect.acquireRelease(
    Effect.sync(() => createServer(onConnection)),
    (server) => Effect.sync(() => server.close()),
  )
  yield* Effect.callback<void, Unavailable>((resume) => {
    server.on("error", (error) => resume(Effect.fail(unavailable(`Cannot listen in ${folder} (${errnoOf(error)}).`))))
    server.listen(path, () => resume(Effect.void))
  })
  attempt(() => chmodSync(path, 0o600))
  server.unref()
  const identityOf = (path: string): bigint | undefined => attempt(() => lstatSync(path, { bigint: true }).ino)
  const identity = identityOf(path)
  let publicPath = ""
  return {
    isPublished: () => identityOf(publicPath) === identity,
    close: () => void server.close(),
    publishAs: (name) => {
      publicPath = join(folder, name)
      const isPublished = attempt(() => (linkSync(path, publicPath), true)) === true
      if (isPublished) removeSocket(path)
      return isPublished
    },
  }
})
