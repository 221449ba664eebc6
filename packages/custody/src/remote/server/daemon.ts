// The user's daemon: `custody serve --daemon`, which a client starts when it finds none.
import { writeFileSync } from "node:fs"
import { Effect, Option, Scope } from "../../effect.ts"
import type { Unavailable } from "../../model/errors.ts"
import { attempt } from "../../model/attempt.ts"
import { privateFolder, restoreFolder } from "../sockets/folder.ts"
import { becomeDaemon } from "../sockets/names.ts"
import { listen } from "../sockets/sockets.ts"
import { HelloAnswer, awaitHello, say } from "../wire/handshake.ts"
import type { Wire } from "../wire/Wire.ts"
import { Clients } from "./Clients.ts"
import { serveOwner } from "./owner.ts"
import { preload } from "./preload.ts"
import { serveViewer } from "./viewer.ts"

const daemonName = "custody-daemon"

/** How many milliseconds it waits for its first client. */
const firstWait = 10_000
/** How many milliseconds it waits for another client after the last. */
const laterWait = 1000

/** Returns when nothing has been left to serve for a moment. `onReady` is called once a daemon listens, this or another. */
export const runDaemon = Effect.fnUntraced(function* (
  onReady: () => void,
): Effect.fn.Return<void, Unavailable, Scope.Scope> {
  process.title = daemonName
  // By this name the supervisor knows that the daemon is not a member of the job that happened to start it. No program or
  // script has it by chance, since a file's name cannot hold a slash.
  attempt(() => writeFileSync("/proc/self/comm", `${daemonName}/`))
  // The jobs end before the connections do, so that their clients are told how.
  const connections = yield* Scope.fork(yield* Effect.scope)
  const clients = new Clients(yield* Effect.scope)
  let hasServed = false
  let isLeaving = false

  const serve = Effect.fnUntraced(function* (wire: Wire) {
    const hello = yield* awaitHello(wire, false)
    if (isLeaving) return
    if (hello._tag === "Viewer") return yield* serveViewer(wire, () => clients.everyonesJobs)
    const membership = yield* Effect.tapError(clients.join(hello, wire), (error) =>
      Effect.sync(() => say(wire, HelloAnswer, error)),
    )
    hasServed = true
    clients.changed.fire()
    yield* serveOwner(wire, hello, membership)
  })

  const folder = yield* privateFolder
  const listening = Scope.provide(listen(folder, serve), connections)
  let listener = yield* listening
  const isDaemon = yield* becomeDaemon(folder, listener)
  if (isDaemon) yield* preload
  onReady()
  if (!isDaemon) return
  // A client that comes while the jobs are being stopped finds no daemon, and starts the next.
  yield* Effect.addFinalizer(() => Effect.sync(() => [(isLeaving = true), listener.close()]))

  // A logout or a cleaner can remove the socket. If another daemon has taken its place, our clients will go to that one.
  const stayReachable = Effect.gen(function* () {
    do {
      yield* Effect.sleep(1000)
      if (listener.isPublished()) continue
      if (!restoreFolder(folder)) {
        // The next login may bring the runtime folder back.
        yield* clients.unreachable.open
        continue
      }
      listener.close()
      listener = yield* listening
      if (!(yield* becomeDaemon(folder, listener))) return
      yield* clients.unreachable.close
    } while (!isLeaving)
  })
  yield* Effect.forkScoped(Effect.andThen(Effect.ignore(stayReachable), clients.unreachable.open))

  const arrival = (millis: number): Effect.Effect<boolean> =>
    clients.changed.until(() => clients.count > 0).pipe(Effect.timeoutOption(millis), Effect.map(Option.isSome))
  while ((yield* arrival(hasServed ? laterWait : firstWait)) || clients.count > 0) {
    yield* clients.changed.until(() => clients.count === 0)
  }
})
