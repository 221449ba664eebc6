// The backend whose jobs are in another process. With no link, lists and notices come from what was last heard.
import { Effect, Stream } from "effect"
import { type JobInfo, JobNotFound, type Notice, type OwnerFilter, StopFailed } from "effect-custody"
import type { Backend } from "#far"
import type { NoAnswer } from "../wire/Peer.ts"
import { FarJob } from "./FarJob.ts"
import { type Link, newNumber, type Rpc } from "./Link.ts"
import type { Links } from "./Links.ts"
import type { Listing } from "./Listing.ts"
import { onJob } from "./onJob.ts"
import { linkLost, starting } from "./starting.ts"

const noticesOf = (infos: ReadonlyArray<JobInfo>, { owner }: OwnerFilter): ReadonlyArray<Notice> =>
  infos
    .filter((info) => info.error?.reason === "LinkLost" && (owner === undefined || info.owner === owner))
    .map((info) => ({ info, tail: "" }))

export const remoteBackend = (links: Links, listing: Listing, lineBytes: number): Backend => {
  const ask = <A, E, B, E2>(
    call: (rpc: Rpc, link: Link) => Effect.Effect<A, E | NoAnswer>,
    orElse: (message: string) => Effect.Effect<B, E2>,
  ): Effect.Effect<A | B, Exclude<E, NoAnswer> | E2> =>
    Effect.matchEffect(links.working, {
      onSuccess: (link): Effect.Effect<A | B, Exclude<E, NoAnswer> | E2> => link.ask((rpc) => call(rpc, link), orElse),
      onFailure: ({ message }) => orElse(message),
    })
  const lastHeard = (filter: OwnerFilter) => (): Effect.Effect<ReadonlyArray<JobInfo>> =>
    Effect.suspend(() =>
      Effect.map(links.latest().wire.why ? links.latest().lost : Effect.void, () => listing.snapshot(filter)),
    )
  const notFound =
    (id: string) =>
    (message: string): Effect.Effect<never, JobNotFound> =>
      Effect.fail(new JobNotFound({ id, message: `The terminal is out of reach. ${message}` }))

  /** One link's notices, then one for each job that was lost with it, and then the next link's. */
  const endings = (link: Link | undefined, filter: Parameters<Backend["endings"]>[0]): Stream.Stream<Notice> =>
    link === undefined
      ? Stream.empty
      : link
          .stream(
            (rpc) => rpc.endings({ filter }, { streamBufferSize: 1 }),
            () => Effect.fail("lost" as const),
          )
          .pipe(
            Stream.ignore,
            Stream.concat(Stream.fromIterableEffect(Effect.map(link.lost, (lost) => noticesOf(lost, filter)))),
            Stream.concat(Stream.unwrap(Effect.map(links.after(link), (next) => endings(next, filter)))),
          )

  return {
    ...starting(links, lineBytes),
    ...onJob,
    approve: (executable, approved) => ask((rpc) => rpc.approve({ executable, approved }), linkLost),
    snapshot: (filter) => listing.snapshot(filter),
    events: listing.events,
    jobs: (filter) => ask((rpc) => rpc.jobs({ filter }), lastHeard(filter)),
    list: (filter) =>
      ask(
        (rpc) => rpc.list({ filter }),
        () => Effect.map(lastHeard(filter)(), (infos) => infos.map((info) => ({ ...info, age: info.duration }))),
      ),
    get: (given, filter) =>
      ask(
        (rpc, link) => {
          const job = newNumber()
          return rpc.get({ job, idOrName: String(given), filter }).pipe(
            Effect.map((found) => new FarJob(link, job, found)),
            Effect.onInterrupt(() => Effect.sync(() => link.tell((rpc) => rpc.forget({ job })))),
          )
        },
        notFound(String(given)),
      ),
    stopAll: (target, filter, request) =>
      ask(
        (rpc) => rpc.stopAll({ target: "owner" in target ? target : target.map(String), filter, request }),
        (message) => {
          const id = "owner" in target ? "" : target.join(", ")
          return Effect.fail(
            new StopFailed({ id, survivors: [], message: `The stop may not have arrived. ${message}` }),
          )
        },
      ),
    remove: (idOrName, filter) => ask((rpc) => rpc.remove({ idOrName: String(idOrName), filter }), linkLost),
    notices: (filter) =>
      ask(
        (rpc) => rpc.notices({ filter }),
        () => Effect.map(lastHeard(filter)(), (infos) => noticesOf(infos, filter)),
      ),
    endings: (filter) => Stream.suspend(() => endings(links.latest(), filter)),
    acknowledge: (id, filter) =>
      ask(
        (rpc) => rpc.acknowledge({ id: String(id), filter }),
        () => Effect.void,
      ),
  }
}
