// The backend whose jobs are in another process. With no link, lists and notices come from what was last heard.
import { Effect, Stream } from "../../effect.ts"
import type { Backend } from "../../job/Backend.ts"
import {
  type Answer,
  type AnyAnswer,
  type Arguments,
  type Call,
  chain,
  type Declaration,
} from "../../job/operations/Declaration.ts"
import { serviceOperations } from "../../job/operations/table.ts"
import { JobNotFound, type Refused } from "../../model/errors.ts"
import { asRow, type Notice, type NoticeFilter } from "../../model/listing.ts"
import type { JobInfo } from "../../model/Result.ts"
import { callThrough } from "../wire/operations.ts"
import { type Link, linkLost, newNumber } from "./Link.ts"
import type { Links } from "./Links.ts"
import type { Listing } from "./Listing.ts"
import { RemoteJob } from "./RemoteJob.ts"
import { starting } from "./starting.ts"

type Operations = typeof serviceOperations

/** Calls an operation of the service. Whatever it is, it fails with `Refused` if the server cannot be reached. */
const serviceCall = (link: Effect.Effect<Link, Refused>): Call<Operations> =>
  ((name: keyof Operations, ...args: ReadonlyArray<unknown>): AnyAnswer => {
    const declaration: Declaration = serviceOperations[name]
    return chain(declaration, link, ({ rpc, refusal }) =>
      callThrough(rpc, `service.${name}`, declaration, { args }, () => refusal()),
    )
  }) as Call<Operations>

export const remoteBackend = (links: Links, listing: Listing, lineBytes: number): Backend => {
  const working = Effect.catchTag(links.working, "Unavailable", ({ message }) => linkLost(message))
  const call = serviceCall(working)

  /** Gives the items that were lost with earlier links and then the server's, or `known` if that cannot be reached. */
  const listOf = <A>(
    fromServer: Effect.Effect<ReadonlyArray<A>>,
    lost: () => ReadonlyArray<A>,
    known: () => ReadonlyArray<A>,
  ): Effect.Effect<ReadonlyArray<A>> =>
    Effect.match(fromServer, { onSuccess: (found) => [...lost(), ...found], onFailure: known })

  const findLost = (idOrName: string, filter: NoticeFilter): JobInfo | undefined =>
    listing.lost(filter).findLast(({ id, name }) => id === idOrName || name === idOrName)

  /** The server has never heard of a terminal that was lost with an earlier link, though the list shows it. */
  const explained = (error: JobNotFound, filter: NoticeFilter): JobNotFound => {
    const message = `The terminal "${error.id}" was lost with its link, and its server no longer has it.`
    return findLost(error.id, filter) === undefined ? error : new JobNotFound({ id: error.id, message })
  }

  /** Reads a stream from each link's server in turn. */
  const fromEachLink = <A>(read: (call: Call<Operations>) => Stream.Stream<A>): Stream.Stream<A> => {
    const from = (link: Link | undefined): Stream.Stream<A> =>
      link === undefined
        ? Stream.empty
        : Stream.concat(
            Stream.ignore(read(serviceCall(Effect.succeed(link)))),
            Stream.unwrap(Effect.map(links.after(link), from)),
          )
    return Stream.suspend(() => from(links.latest()))
  }

  /** These operations also cover the jobs that were lost with a link, of which no server knows. */
  const withLostJobs: {
    readonly [Name in keyof Operations]?: (...args: Arguments<Operations[Name]>) => Answer<Operations[Name]>
  } = {
    jobs: (filter) =>
      listOf(
        call("jobs", filter),
        () => listing.lost(filter),
        () => listing.snapshot(filter),
      ),
    list: (filter) =>
      listOf(
        call("list", filter),
        () => listing.lost(filter).map(asRow),
        () => listing.snapshot(filter).map(asRow),
      ),
    notices: (filter) => {
      const ofLost = (): ReadonlyArray<Notice> => listing.notices.pending(filter)
      return listOf(call("notices", filter), ofLost, ofLost)
    },
    endings: (filter) =>
      Stream.merge(
        listing.notices.stream(filter),
        fromEachLink((call) => call("endings", filter)),
      ),
    allEvents: () =>
      Stream.merge(
        Stream.filter(listing.events.stream, ({ info }) => info.error?.reason === "LinkLost"),
        fromEachLink((call) => call("allEvents")),
      ),
    acknowledge: (id, filter) =>
      Effect.suspend(() => {
        listing.notices.acknowledge(id, filter)
        return Effect.ignore(serviceCall(Effect.sync(links.latest))("acknowledge", id, filter))
      }),
    stop: (target, filter, options) =>
      Effect.catchTag(call("stop", target, filter, options), "JobNotFound", (error) => explained(error, filter)),
    remove: (idOrName, filter) =>
      Effect.catch(call("remove", idOrName, filter), (error) => {
        const isGone = error._tag === "JobNotFound" || error.reason !== "StillRunning"
        const info = isGone ? findLost(idOrName, filter) : undefined
        return info ? Effect.succeed(listing.apply({ _tag: "Removed", info })) : Effect.fail(error)
      }),
  }

  return {
    ...starting(links, lineBytes),
    get: (idOrName, filter) =>
      Effect.flatMap(working, (link) => {
        const job = newNumber()
        return link.rpc.get({ job, idOrName, filter }).pipe(
          Effect.catchTags({ RpcClientError: () => link.refusal(), JobNotFound: (error) => explained(error, filter) }),
          Effect.map((info) => new RemoteJob(link, job, info).watch()),
          Effect.onInterrupt(() => Effect.sync(() => link.tell(link.rpc.forget({ job })))),
        )
      }),
    call: (name, ...args) => withLostJobs[name]?.(...args) ?? call(name, ...args),
    snapshot: (filter) => listing.snapshot(filter),
    events: listing.events.stream,
  }
}
