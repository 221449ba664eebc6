// Serves one viewer, such as `custody ps`. It can watch, type into and stop the jobs that exist, and start none.
import { Effect, type Scope, Stream } from "effect"
import type { RpcGroup } from "effect/rpc"
import { JobNotFound } from "../../model/errors.ts"
import { NoCalls, type Row, ViewerCalls } from "../wire/calls.ts"
import { welcome } from "../wire/handshake.ts"
import { makePeer } from "../wire/Peer.ts"
import type { Wire } from "../wire/Wire.ts"
import { Attachment } from "./Attachment.ts"
import { logOf } from "./logs.ts"
import type { Found } from "./SharedTerminal.ts"
import type { Session } from "./Session.ts"

export type Shown = Pick<Session, "name" | "backend" | "runtime">

const rowsOf = Effect.fnUntraced(function* ({ name, backend }: Shown): Effect.fn.Return<ReadonlyArray<Row>> {
  const listed = yield* backend.list({})
  const others = (yield* backend.jobs({}))
    .filter(({ id, status, pid }) => status === "running" && pid !== undefined && !listed.some((one) => one.id === id))
    .map((info) => ({ ...info, age: info.duration }))
  return [...listed, ...others].map((row) => ({ ...row, host: name, hostPid: process.pid }))
})

/** How long a host that is closing waits for the viewer of a job that has ended. */
const lastWords = "5 seconds"

const notFound = (id: string): JobNotFound =>
  new JobNotFound({ id, message: `No job has the id ${JSON.stringify(id)}: it never existed, or is forgotten.` })

/** `used` gets the jobs that the viewer asks for. They stay within its reach, also once their host has forgotten them. */
const handlers = (
  shown: () => ReadonlyArray<Shown>,
  used: Map<string, Found>,
  attachment: Attachment,
): RpcGroup.HandlersFrom<ViewerCalls> => {
  /** Finds the job's entry directly, so that a viewer never takes the notice of the job's owner. */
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

  return {
    list: () => Effect.map(Effect.forEach(shown(), rowsOf), (rows) => rows.flat()),
    ping: () => Effect.void,
    wait: ({ id }) => Effect.flatMap(find(id), ({ entry }) => entry.progress.result),
    log: ({ id, ...request }) => Stream.unwrap(Effect.map(find(id), ({ live }) => logOf(live, request))),
    attach: ({ id, size, readOnly }) =>
      Stream.unwrap(Effect.map(find(id), (job) => attachment.open(job, size, readOnly))),
    typed: () => attachment.typed,
    resize: ({ size }) => attachment.resize(size),
    stop: ({ id, request }) => Effect.flatMap(find(id), ({ entry }) => entry.stop(request)),
  }
}

/** Returns when the viewer has gone. */
export const serveViewer = Effect.fnUntraced(function* (
  wire: Wire,
  shown: () => ReadonlyArray<Shown>,
): Effect.fn.Return<void, never, Scope.Scope> {
  const viewer = yield* makePeer(wire, NoCalls)
  const used = new Map<string, Found>()
  yield* viewer.serve(ViewerCalls, handlers(shown, used, new Attachment(wire)))
  // A host often exits as soon as its job has ended. It first gives that job's viewer time to read the last output and
  // leave.
  yield* Effect.addFinalizer(() =>
    [...used.values()].some(({ entry }) => entry.progress.isEnded)
      ? Effect.timeoutOption(viewer.lost, lastWords)
      : Effect.void,
  )
  welcome(wire, { listed: [] })
  yield* viewer.lost
})
