// The CLI's side: reaches the daemon and every host that serves.
import { Deferred, Effect, Predicate, type Scope } from "../effect.ts"
import type { Unavailable } from "../model/errors.ts"
import { privateFolder } from "./sockets/folder.ts"
import { daemonSocket, hostSockets } from "./sockets/names.ts"
import { connectTo } from "./sockets/sockets.ts"
import { type HostedJobInfo, ViewerCalls } from "./wire/viewerCalls.ts"
import { greet } from "./wire/handshake.ts"
import { makePeer, type Peer } from "./wire/Peer.ts"
import { Wire } from "./wire/Wire.ts"

/** A job, and the connection to the process that runs it. */
export interface HostedJob {
  readonly row: HostedJobInfo
  readonly host: Peer<ViewerCalls>
}

/** What the jobs that take a name from one another have in common. All but the end of an id stands for a host's layer. */
const nameKey = ({ id, owner, name }: HostedJobInfo): string =>
  name === undefined ? id : JSON.stringify([id.replace(/\d+$/, ""), owner, name])

/** Keeps the newest job of each name, for each host and owner, and every job without a name. */
export const newestOfEachName = (jobs: ReadonlyArray<HostedJob>): ReadonlyArray<HostedJob> => [
  ...new Map(jobs.map((job) => [nameKey(job.row), job])).values(),
]

export interface Survey {
  /** The oldest is first. */
  readonly jobs: ReadonlyArray<HostedJob>
  /** A sentence for each host that is there and cannot be asked. */
  readonly problems: ReadonlyArray<string>
}

/** A host that is suspended keeps its connections and says nothing. It is given up after this many milliseconds. */
const patience = 5000

const jobsAt = Effect.fnUntraced(function* (
  path: string,
): Effect.fn.Return<ReadonlyArray<HostedJob>, string, Scope.Scope> {
  const socket = yield* Effect.mapError(connectTo(path), ({ message }) => message)
  if (socket === undefined) return []
  const wire = yield* Wire.open({ input: socket, output: socket })
  const problem = (why: string): string => `The process at ${path} ${why}.`
  yield* Effect.mapError(greet(wire, { _tag: "Viewer" }, patience), (why) =>
    Predicate.isString(why) ? problem(why) : why.message,
  )
  const host = yield* makePeer(wire, ViewerCalls)
  // A host sends a viewer no heartbeats, since it must not drop one that is slow to read. So the viewer asks for them.
  wire.keepAlive(patience)
  yield* Effect.forkScoped(Effect.ignore(Effect.forever(Effect.delay(host.rpc.ping(), patience / 10))))
  const rows = yield* Effect.mapError(host.rpc.list(), ({ reason }) => problem(reason.message))
  return rows.map((row) => ({ row, host }))
})

/** Asks all hosts at once, and waits for no other once a wanted job is found. It never starts the daemon. */
export const survey = Effect.fnUntraced(function* (
  isWanted: (row: HostedJobInfo) => boolean = () => false,
): Effect.fn.Return<Survey, Unavailable, Scope.Scope> {
  const folder = yield* privateFolder
  const paths = [daemonSocket(folder), ...(yield* hostSockets(folder))]
  const jobs: Array<HostedJob> = []
  const problems: Array<string> = []
  const isFound = Deferred.makeUnsafe<void>()
  const ask = (path: string): Effect.Effect<unknown, never, Scope.Scope> =>
    Effect.match(jobsAt(path), {
      onFailure: (problem) => problems.push(problem),
      onSuccess: (found) => {
        for (const job of found) jobs.push(job)
        if (found.some(({ row }) => isWanted(row))) Deferred.doneUnsafe(isFound, Effect.void)
      },
    })
  yield* Effect.raceFirst(Effect.forEach(paths, ask, { concurrency: "unbounded" }), Deferred.await(isFound))
  return { jobs: jobs.toSorted((a, b) => a.row.startedAt - b.row.startedAt), problems }
})
