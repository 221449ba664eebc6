// The user's daemon: `custody serve --daemon`, which a client starts when it finds none.
import { writeFileSync } from "node:fs"
import type { Socket } from "node:net"
import { Effect, Option, Scope } from "effect"
import type { Unavailable } from "effect-custody"
import { attempt } from "#far"
import { privateFolder } from "../sockets/folder.ts"
import { becomeDaemon } from "../sockets/names.ts"
import { listen } from "../sockets/sockets.ts"
import { Answer, awaitHello, say } from "../wire/handshake.ts"
import { mostBytes, Wire } from "../wire/Wire.ts"
import { Clients } from "./Clients.ts"
import { serveOwner } from "./owner.ts"
import { serveViewer } from "./viewer.ts"

/** By this name the supervisor knows that the daemon is not a member of the job that happened to start it. */
const daemonName = "custody-daemon"

/** How many milliseconds it waits for its first client, and then for another after the last. */
const [firstWait, laterWait] = [10_000, 1000]

/** Returns when nothing has been left to serve for a moment. `onReady` is called once a daemon listens, this or another. */
export const runDaemon = Effect.fnUntraced(function* (
  onReady: () => void,
): Effect.fn.Return<void, Unavailable, Scope.Scope> {
  process.title = daemonName
  attempt(() => writeFileSync("/proc/self/comm", daemonName))
  // The jobs end before the connections do, so that their clients are told how.
  const connections = yield* Scope.fork(yield* Effect.scope)
  const clients = new Clients(yield* Effect.scope)
  let hasServed = false

  const serve = Effect.fnUntraced(function* (socket: Socket) {
    const limits = { receives: mostBytes.fromOwner, sends: mostBytes.fromServer }
    const wire = yield* Wire.open({ input: socket, output: socket, throttles: true, ...limits })
    const hello = yield* awaitHello(wire)
    if (hello._tag === "Viewer") return yield* serveViewer(wire, () => clients.sessions)
    const membership = yield* Effect.tapError(clients.join(hello, wire), (error) =>
      Effect.sync(() => say(wire, Answer, error)),
    )
    hasServed = true
    clients.changed.fire()
    yield* serveOwner(wire, hello, membership)
  })

  const folder = yield* privateFolder
  const isDaemon = yield* becomeDaemon(folder, yield* Scope.provide(listen(folder, serve), connections))
  onReady()
  if (!isDaemon) return
  const arrival = (millis: number): Effect.Effect<boolean> =>
    clients.changed.until(() => clients.count > 0).pipe(Effect.timeoutOption(millis), Effect.map(Option.isSome))
  while ((yield* arrival(hasServed ? laterWait : firstWait)) || clients.count > 0) {
    yield* clients.changed.until(() => clients.count === 0)
  }
})
