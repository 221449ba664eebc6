// Serves one viewer, such as `custody ps`. It can watch, type into and stop the jobs that exist, and start none.
import { Effect, type Scope, Stream } from "effect"
import type { RpcGroup } from "effect/rpc"
import { JobNotFound, Refused } from "effect-custody"
import { Window } from "#far"
import { NoCalls, type Row, ViewerCalls } from "../wire/calls.ts"
import { welcome } from "../wire/handshake.ts"
import { makePeer } from "../wire/Peer.ts"
import type { Wire } from "../wire/Wire.ts"
import { makeKeyQueue } from "./keyQueue.ts"
import { logOf } from "./logs.ts"
import { type Found, Seats } from "./Seats.ts"
import type { Session } from "./Session.ts"

export type Shown = Pick<Session, "name" | "backend" | "runtime">

const rowsOf = Effect.fnUntraced(function* ({ name, backend }: Shown): Effect.fn.Return<ReadonlyArray<Row>> {
  const listed = yield* backend.list({})
  const others = (yield* backend.jobs({}))
    .filter(({ id, status, pid }) => status === "running" && pid !== undefined && !listed.some((one) => one.id === id))
    .map((info) => ({ ...info, age: info.duration }))
  return [...listed, ...others].map((row) => ({ ...row, host: name, hostPid: process.pid }))
})

const notFound = (id: string): JobNotFound =>
  new JobNotFound({ id, message: `No job has the id ${JSON.stringify(id)}: it never existed, or is forgotten.` })

const makeHandlers = Effect.fnUntraced(function* (
  shown: () => ReadonlyArray<Shown>,
): Effect.fn.Return<RpcGroup.HandlersFrom<ViewerCalls>, never, Scope.Scope> {
  /** The jobs that this viewer has used. They stay within its reach, also once their host has forgotten them. */
  const used = new Map<string, Found>()
  const windows = new Map<string, Window>()
  const inOrder = yield* makeKeyQueue

  /** Nothing here goes through the notices, so the job's owner still gets its own. */
  const find = (id: string): Effect.Effect<Found, JobNotFound> =>
    Effect.suspend(() => {
      for (const { runtime } of used.has(id) ? [] : shown()) {
        const entry = runtime.registry.entries().find((entry) => entry.id === id)
        const live = entry?.progress.live
        if (entry && live) used.set(id, { entry, live })
      }
      const found = used.get(id)
      return found === undefined ? Effect.fail(notFound(id)) : Effect.succeed(found)
    })

  const attach = Effect.fnUntraced(function* (id: string, window: Window, readOnly: boolean) {
    const found = yield* find(id)
    const { screen, feed } = found.live.output
    if (screen === undefined) return yield* new Refused({ reason: "NotATerminal", message: "The job runs on pipes." })
    windows.set(id, window)
    const seats = Seats.of(found)
    if (!readOnly) yield* Effect.acquireRelease(seats.lead(window), () => seats.leave(window))
    return screen.showIn(window, () => feed.secrets)
  })

  return {
    list: () => Effect.map(Effect.forEach(shown(), rowsOf), (rows) => rows.flat()),
    ping: () => Effect.void,
    wait: ({ id }) => Effect.flatMap(find(id), ({ entry }) => entry.progress.result),
    log: ({ id, ...request }) => Stream.unwrap(Effect.map(find(id), ({ live }) => logOf(live, request))),
    attach: ({ id, size, readOnly }) => Stream.unwrap(attach(id, new Window(size), readOnly)),
    type: ({ id, data }) =>
      inOrder(
        data,
        Effect.flatMap(find(id), (found) => Seats.of(found).type(data, windows.get(id))),
      ),
    resize: ({ id, size }) => {
      const window = windows.get(id)
      if (window === undefined) return Effect.void
      window.size = size
      return Effect.flatMap(find(id), (found) => {
        const seats = Seats.of(found)
        const redraw = Effect.sync(() => window.onResize())
        return seats.has(window) ? Effect.andThen(seats.lead(window), redraw) : redraw
      })
    },
    stop: ({ id, request }) => Effect.flatMap(find(id), ({ entry }) => entry.stop(request)),
  }
})

/** Returns when the viewer has gone. */
export const serveViewer = Effect.fnUntraced(function* (
  wire: Wire,
  shown: () => ReadonlyArray<Shown>,
): Effect.fn.Return<void, never, Scope.Scope> {
  const viewer = yield* makePeer(wire, NoCalls)
  yield* viewer.serve(ViewerCalls, yield* makeHandlers(shown))
  welcome(wire, { listed: [] })
  yield* viewer.lost
})
