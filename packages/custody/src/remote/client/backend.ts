// The backend whose jobs are in another process. With no link, lists and notices come from what was last heard.
import { Effect, Stream } from "effect"
import type { JobInfo } from "../../model/Result.ts"
import { JobNotFound, StopFailed } from "../../model/errors.ts"
import type { Notice, NoticeFilter, TerminalInfo } from "../../model/listing.ts"
import type { Backend } from "../../job/Backend.ts"
import type { NoAnswer } from "../wire/Peer.ts"
import { FarJob } from "./FarJob.ts"
import { type Link, newNumber, type Rpc } from "./Link.ts"
import type { Links } from "./Links.ts"
import type { Listing } from "./Listing.ts"
import { onJob } from "./onJob.ts"
import { linkLost, starting } from "./starting.ts"

const asRow = (info: JobInfo): TerminalInfo => ({ ...info, age: info.duration })

export const remoteBackend = (links: Links, listing: Listing, lineBytes: number): Backend => {
  const ask = <A, E, B, E2>(
    call: (rpc: Rpc, link: Link) => Effect.Effect<A, E | NoAnswer>,
    orElse: (message: string) => Effect.Effect<B, E2>,
  ): Effect.Effect<A | B, Exclude<E, NoAnswer> | E2> =>
    Effect.matchEffect(links.working, {
      onSuccess: (link): Effect.Effect<A | B, Exclude<E, NoAnswer> | E2> => link.ask((rpc) => call(rpc, link), orElse),
      onFailure: ({ message }) => orElse(message),
    })
  /**
   * Lists the items that were lost with earlier links, and then those of the far end. If that cannot be reached, it
   * gives `orElse`.
   */
  const listOf = <A>(
    call: (rpc: Rpc) => Effect.Effect<ReadonlyArray<A>, NoAnswer>,
    lost: () => ReadonlyArray<A>,
    orElse: () => ReadonlyArray<A>,
  ): Effect.Effect<ReadonlyArray<A>> =>
    ask(
      (rpc) => Effect.map(call(rpc), (found) => [...lost(), ...found]),
      () => Effect.map(links.latest().wire.why ? links.latest().lost : Effect.void, orElse),
    )
  const notFound =
    (id: string) =>
    (message: string): Effect.Effect<never, JobNotFound> =>
      Effect.fail(new JobNotFound({ id, message: `The terminal is out of reach. ${message}` }))

  /**
   * Follows each link in turn. It gives the notices of jobs that were lost earlier, then the server's notices, and,
   * once the link is lost, those of the jobs that were lost with it. `given` keeps a lost job from being announced
   * twice.
   */
  const endings = (link: Link | undefined, filter: NoticeFilter, given: Set<string>): Stream.Stream<Notice> => {
    if (link === undefined) return Stream.empty
    const ofLost = Stream.suspend(() =>
      Stream.fromArray(listing.noticesOfLost(filter).filter(({ info }) => !given.has(info.id) && given.add(info.id))),
    )
    const own = link.stream((rpc) => rpc.endings({ filter }, { streamBufferSize: 1 }), linkLost)
    return ofLost.pipe(
      Stream.concat(Stream.ignore(own)),
      Stream.concat(Stream.unwrap(Effect.as(link.lost, ofLost))),
      Stream.concat(Stream.unwrap(Effect.map(links.after(link), (next) => endings(next, filter, given)))),
    )
  }

  return {
    ...starting(links, lineBytes),
    ...onJob,
    approve: (executable, approved) => ask((rpc) => rpc.approve({ executable, approved }), linkLost),
    snapshot: (filter) => listing.snapshot(filter),
    events: listing.events,
    jobs: (filter) =>
      listOf(
        (rpc) => rpc.jobs({ filter }),
        () => listing.lost(filter),
        () => listing.snapshot(filter),
      ),
    list: (filter) =>
      listOf(
        (rpc) => rpc.list({ filter }),
        () => listing.lost(filter).map(asRow),
        () => listing.snapshot(filter).map(asRow),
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
    remove: (idOrName, filter) =>
      Effect.suspend(() => {
        const info = listing.lost(filter).find(({ id }) => id === idOrName)
        if (info !== undefined) return Effect.succeed(listing.apply({ _tag: "Removed", info }))
        return ask((rpc) => rpc.remove({ idOrName: String(idOrName), filter }), linkLost)
      }),
    notices: (filter) => {
      const ofLost = (): ReadonlyArray<Notice> => listing.noticesOfLost(filter)
      return listOf((rpc) => rpc.notices({ filter }), ofLost, ofLost)
    },
    endings: (filter) => Stream.suspend(() => endings(links.latest(), filter, new Set())),
    acknowledge: (id, filter) =>
      Effect.suspend(() => {
        listing.acknowledge(id, filter)
        return links.latest().ask(
          (rpc) => rpc.acknowledge({ id: String(id), filter }),
          () => Effect.void,
        )
      }),
  }
}
