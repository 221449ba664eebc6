// Serves one viewer, such as `custody ps`. It can watch, type into and stop the jobs that exist, and start none.
import { Effect, type Scope, Stream } from "effect"
import type { RpcGroup } from "effect/rpc"
import { type JobInfo, JobNotFound } from "effect-custody"
import type { Backend, JobRef } from "#far"
import { NoCalls, type Row, ViewerCalls } from "../wire/calls.ts"
import { welcome } from "../wire/handshake.ts"
import { makePeer } from "../wire/Peer.ts"
import type { Wire } from "../wire/Wire.ts"
import type { Session } from "./Session.ts"

export type Shown = Pick<Session, "name" | "backend" | "runtime">

const rowsOf = Effect.fnUntraced(function* ({ name, backend }: Shown): Effect.fn.Return<ReadonlyArray<Row>> {
  const listed = yield* backend.list({})
  const others = (yield* backend.jobs({}))
    .filter(({ id, status, pid }) => status === "running" && pid !== undefined && !listed.some((one) => one.id === id))
    .map((info) => ({ ...info, age: info.duration }))
  return [...listed, ...others].map((row) => ({ ...row, host: name, hostPid: process.pid }))
})

const handlers = (shown: () => ReadonlyArray<Shown>): RpcGroup.HandlersFrom<ViewerCalls> => {
  const notFound = (id: string): JobNotFound =>
    new JobNotFound({ id, message: `No job has the id ${JSON.stringify(id)}: it never existed, or is forgotten.` })

  /** The reference names no subscriber, so the job's owner still gets its notice. */
  const withJob = <A, E>(id: string, use: (backend: Backend, job: JobRef) => Effect.Effect<A, E>) =>
    Effect.suspend((): Effect.Effect<A, E | JobNotFound> => {
      for (const { backend, runtime } of shown()) {
        const live = runtime.registry.entries().find((entry) => entry.id === id)?.progress.live
        if (live !== undefined) return use(backend, { id, pid: live.tree.pid })
      }
      return Effect.fail(notFound(id))
    })
  const streamOf = <E>(id: string, use: (backend: Backend, job: JobRef) => Stream.Stream<Uint8Array, E>) =>
    Stream.chunks(Stream.unwrap(withJob(id, (backend, job) => Effect.succeed(use(backend, job)))))

  return {
    list: () => Effect.map(Effect.forEach(shown(), rowsOf), (rows) => rows.flat()),
    info: ({ id }) => {
      const infos: ReadonlyArray<JobInfo> = shown().flatMap(({ runtime }) => runtime.registry.infos())
      const info = infos.find((info) => info.id === id)
      return info === undefined ? Effect.fail(notFound(id)) : Effect.succeed(info)
    },
    read: ({ id, options }) => withJob(id, (backend, job) => backend.read(job, options)),
    output: ({ id }) => streamOf(id, (backend, job) => backend.output(job, false)),
    attach: ({ id }) => streamOf(id, (backend, job) => backend.attach(job)),
    type: ({ id, data }) => withJob(id, (backend, job) => backend.write(job, data)),
    resize: ({ id, size }) => withJob(id, (backend, job) => backend.resize(job, size)),
    stop: ({ id, request }) => withJob(id, (backend, job) => backend.stop(job, request)),
  }
}

/** Returns when the viewer has gone. */
export const serveViewer = Effect.fnUntraced(function* (
  wire: Wire,
  shown: () => ReadonlyArray<Shown>,
): Effect.fn.Return<void, never, Scope.Scope> {
  const viewer = yield* makePeer(wire, NoCalls)
  yield* viewer.serve(ViewerCalls, handlers(shown))
  welcome(wire, { _tag: "Viewer" }, { listed: [] })
  yield* viewer.lost
})
