// Serves one viewer, such as `custody ps`. It can watch, type into, stop and restart the jobs that exist, and start
// no other.
import { Deferred, Effect, Scope, Stream } from "../../effect.ts"
import { RpcGroup } from "effect/rpc"
import type { Entry } from "../../job/Entry.ts"
import { stopRequestOf } from "../../job/manager/Requests.ts"
import { JobNotFound } from "../../model/errors.ts"
import { asRow } from "../../model/listing.ts"
import { describeEnding } from "../../model/Result.ts"
import { Window } from "../../output/screen/Window.ts"
import { welcome } from "../wire/handshake.ts"
import { makePeer } from "../wire/Peer.ts"
import { type HostedJobInfo, ViewerCalls } from "../wire/viewerCalls.ts"
import type { Wire } from "../wire/Wire.ts"
import type { ClientJobs } from "./ClientJobs.ts"
import { followName, type NameFollower } from "./followName.ts"
import { logOf } from "./logs.ts"
import { SharedTerminal, type ViewedJob } from "./SharedTerminal.ts"

/** The jobs of one layer, under the name that `custody ps` gives their host. */
export type ShownJobs = Pick<ClientJobs, "name" | "backend" | "runtime">

const rowsOf = Effect.fnUntraced(function* ({
  name,
  backend,
}: ShownJobs): Effect.fn.Return<ReadonlyArray<HostedJobInfo>> {
  const listed = yield* backend.call("list", {})
  const others = (yield* backend.call("jobs", {}))
    .filter(({ id, status, pid }) => status === "running" && pid !== undefined && !listed.some((one) => one.id === id))
    .map(asRow)
  return [...listed, ...others].map((row) => ({ ...row, host: name, hostPid: process.pid }))
})

/** How long a host that is closing waits for the viewer of a job that has ended. */
const timeToRead = "5 seconds"

/** How much of its log a job on pipes shows when a viewer attaches. */
const lastLines = 50

const notFound = (id: string): JobNotFound =>
  new JobNotFound({ id, message: `No job has the id ${JSON.stringify(id)}: it never existed, or is forgotten.` })

const neverStarted = ({ id, info }: Entry): JobNotFound =>
  new JobNotFound({ id, message: `${id} never started: it ${describeEnding(info)}.` })

/** The process of a viewer, and the job that it shows. Inside that job, it would print its own output again without end. */
interface Showing {
  readonly pid: number
  readonly entry: Entry
}

const showings = new Set<Showing>()

/**
 * Notes the viewer until the scope closes. Gives whether it is a member of its job, or of one whose output reaches that
 * job through other viewers.
 */
const feedsBack = Effect.fnUntraced(function* (showing: Showing): Effect.fn.Return<boolean, never, Scope.Scope> {
  yield* Effect.acquireRelease(
    Effect.sync(() => showings.add(showing)),
    () => Effect.sync(() => showings.delete(showing)),
  )
  const sources = new Set([showing.entry])
  for (const { state } of sources) {
    const members = new Set(state.live && (yield* state.live.tree.members).map(({ pid }) => pid))
    if (members.has(showing.pid)) return true
    for (const { pid, entry } of showings) if (members.has(pid)) sources.add(entry)
  }
  return false
})

/** `viewed` gets the jobs that the viewer asks for. They stay within its reach, also once their host has forgotten them. */
const handlers = (
  shown: () => ReadonlyArray<ShownJobs>,
  viewed: Map<string, Entry>,
  followers: Set<NameFollower>,
  connection: Scope.Scope,
): RpcGroup.HandlersFrom<ViewerCalls> => {
  const window = new Window({ cols: 80, rows: 24 })

  /** Finds the job's entry directly, so that a viewer never takes the notice of the job's owner. */
  const locate = (id: string): Effect.Effect<ShownJobs & { readonly entry: Entry }, JobNotFound> =>
    Effect.suspend(() => {
      for (const jobs of shown()) {
        const entry = jobs.runtime.registry.entries().find((entry) => entry.id === id)
        if (entry !== undefined) return Effect.succeed({ ...jobs, entry })
      }
      return Effect.fail(notFound(id))
    })

  const view = Effect.fnUntraced(function* (id: string): Effect.fn.Return<Entry, JobNotFound> {
    const entry = viewed.get(id) ?? (yield* locate(id)).entry
    viewed.set(id, entry)
    return entry
  })

  /** Waits for the start of a job that is pending, as a restart's is while the old job stops. */
  const find = (id: string): Effect.Effect<ViewedJob, JobNotFound> =>
    Effect.flatMap(view(id), (entry) =>
      Effect.mapBoth(Deferred.await(entry.state.started), {
        onSuccess: (live) => ({ entry, live }),
        onFailure: () => neverStarted(entry),
      }),
    )

  return {
    list: () => Effect.map(Effect.forEach(shown(), rowsOf), (rows) => rows.flat()),
    ping: () => Effect.void,
    wait: ({ id }) => Effect.flatMap(view(id), (entry) => entry.state.result),
    stop: ({ id, options }) => Effect.flatMap(view(id), (entry) => entry.stop(stopRequestOf(options))),
    restart: Effect.fnUntraced(function* ({ id, options }) {
      const { backend } = yield* locate(id)
      // The backend has the host's guards. Under a subscriber of its own, the viewer takes no notice of the owner's.
      const next = yield* backend.call("restart", id, { subscriber: "custody restart" }, options)
      return (yield* view(next)).info
    }),
    feedsBack: ({ id, pid }) =>
      Effect.flatMap(locate(id), ({ entry }) => Scope.provide(feedsBack({ pid, entry }), connection)),
    log: ({ id, ...request }) => Stream.unwrap(Effect.map(find(id), ({ live }) => logOf(live, request))),
    followName: ({ id, ...request }) =>
      Effect.gen(function* () {
        const { runtime, entry } = yield* locate(id)
        const follower = yield* followName(runtime, entry, request)
        followers.add(follower)
        return follower.stream
      }).pipe(Stream.unwrap),
    attach: ({ id, size, readOnly }) =>
      Effect.gen(function* () {
        const job = yield* find(id)
        const { screen, feed } = job.live.output
        if (screen === undefined) return logOf(job.live, { asText: true, follow: true, lines: lastLines })
        const terminal = SharedTerminal.of(job)
        window.size = size
        if (!readOnly) yield* Effect.acquireRelease(terminal.fitTo(window), () => terminal.leave(window))
        return screen.showIn(window, () => feed.secrets)
      }).pipe(Stream.unwrap),
    type: ({ id, keys }) =>
      Effect.flatMap(find(id), (job) =>
        // The viewer hears of the job's end in another way.
        Effect.catch(SharedTerminal.of(job).type(keys, window), (refusal) =>
          job.entry.state.isLeaderGone ? Effect.void : refusal,
        ),
      ),
    resize: ({ id, size }) =>
      Effect.flatMap(find(id), (job) => {
        const terminal = SharedTerminal.of(job)
        window.size = size
        return Effect.map(terminal.has(window) ? terminal.fitTo(window) : Effect.void, () => window.onResize())
      }),
  }
}

/** Returns when the viewer has gone. */
export const serveViewer = Effect.fnUntraced(function* (
  wire: Wire,
  shown: () => ReadonlyArray<ShownJobs>,
): Effect.fn.Return<void, never, Scope.Scope> {
  const viewer = yield* makePeer(wire, RpcGroup.make())
  const viewed = new Map<string, Entry>()
  const followers = new Set<NameFollower>()
  yield* viewer.serve(ViewerCalls, handlers(shown, viewed, followers, yield* Effect.scope))
  // A host often exits as soon as its job has ended. It first gives that job's viewer time to read the last output and
  // leave. The follower of a name never leaves, so it is waited for only until it has that output.
  yield* Effect.addFinalizer(() => {
    const hasRead = [...viewed.values()].some(({ state }) => state.isEnded)
      ? Effect.never
      : Effect.forEach(followers, ({ caughtUp }) => caughtUp)
    return Effect.timeoutOption(Effect.raceFirst(hasRead, viewer.lost), timeToRead)
  })
  welcome(wire, { listed: [] })
  yield* viewer.lost
})
