// Finds which session is a subagent of which, and ends the terminals of deleted sessions.
import { Effect, Stream } from "../../effect.ts"
import type { OpenCode } from "./host.ts"

/** Whether a session is a subagent of another, at any depth. */
export const descendsFrom = (host: OpenCode, sessionID: string, ancestor: string): Effect.Effect<boolean> =>
  host.session.get({ sessionID }).pipe(
    Effect.flatMap(({ parentID }) =>
      parentID === undefined || parentID === ancestor
        ? Effect.succeed(parentID === ancestor)
        : descendsFrom(host, parentID, ancestor),
    ),
    Effect.orElseSucceed(() => false),
  )

/** A job that another plugin starts for itself has an owner that is no session. */
export const isSession = (owner: string): boolean => owner.startsWith("ses")

type EndSession = (session: string) => Effect.Effect<void>

/** Ends those sessions that were deleted while the plugin was away. */
export const endDeleted = (host: OpenCode, end: EndSession, owners: Iterable<string>): Effect.Effect<void> =>
  Effect.forEach(
    [...owners].filter(isSession),
    (sessionID) =>
      Effect.catch(host.session.get({ sessionID }), (error) =>
        /NotFound/.test(Object(error)._tag) ? end(sessionID) : Effect.void,
      ),
    { concurrency: "unbounded", discard: true },
  )

/** Ends each session that is deleted. */
export const followDeletions = (host: OpenCode, end: EndSession): Effect.Effect<void> =>
  host.event.subscribe({ types: ["session.deleted"] }).pipe(
    Stream.mapEffect(({ data }) => end(data.sessionID), { concurrency: "unbounded", unordered: true }),
    Stream.runDrain,
    Effect.ignore({ log: "Error" }),
  )
