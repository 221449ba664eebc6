// The CLI's side: reaches the daemon and every host that serves.
import { Effect, Predicate, type Scope } from "effect"
import type { Unavailable } from "effect-custody"
import { privateFolder } from "./sockets/folder.ts"
import { daemonSocket, hostSockets } from "./sockets/names.ts"
import { connectTo } from "./sockets/sockets.ts"
import { ViewerCalls } from "./wire/calls.ts"
import { greet } from "./wire/handshake.ts"
import { makePeer, type Peer } from "./wire/Peer.ts"
import { mostBytes, Wire } from "./wire/Wire.ts"

export type Host = Peer<ViewerCalls>

/** A host that is suspended takes a connection and says nothing. It is given up after this many milliseconds. */
const patience = 5000

const reach = Effect.fnUntraced(function* (path: string): Effect.fn.Return<Host | undefined, string, Scope.Scope> {
  const socket = yield* Effect.mapError(connectTo(path), ({ message }) => message)
  if (socket === undefined) return undefined
  const limits = { receives: mostBytes.fromServer, sends: mostBytes.fromViewer }
  const wire = yield* Wire.open({ input: socket, output: socket, ...limits })
  yield* Effect.mapError(greet(wire, { _tag: "Viewer" }, patience), (why) =>
    Predicate.isString(why) ? `The process at ${path} ${why}.` : why.message,
  )
  return yield* makePeer(wire, ViewerCalls)
})

/** Also gives a sentence for each that is there and cannot be reached. It never starts the daemon. */
export const reachHosts: Effect.Effect<
  { readonly hosts: ReadonlyArray<Host>; readonly problems: ReadonlyArray<string> },
  Unavailable,
  Scope.Scope
> = Effect.gen(function* () {
  const folder = yield* privateFolder
  const paths = [daemonSocket(folder), ...(yield* hostSockets(folder))]
  const results = yield* Effect.forEach(paths, (path) => Effect.result(reach(path)), { concurrency: "unbounded" })
  return {
    hosts: results.flatMap((result) => (result._tag === "Success" ? (result.success ?? []) : [])),
    problems: results.flatMap((result) => (result._tag === "Failure" ? result.failure : [])),
  }
})
