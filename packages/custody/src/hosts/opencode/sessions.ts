// Finds which session is a subagent of which, and ends the terminals of deleted sessions.
import { Effect, Stream } from "../../effect.ts"
import type { Agent } from "../../agent/Agent.ts"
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

/** Stops and forgets the kept terminals of those sessions that were deleted while the plugin was away. */
export const endDeleted = (host: OpenCode, agent: Agent, owners: Iterable<string>): Effect.Effect<void> =>
  Effect.forEach(
    owners,
    (sessionID) =>
      Effect.catch(host.session.get({ sessionID }), (error) =>
        /NotFound/.test(Object(error)._tag) ? agent.endSession(sessionID) : Effect.void,
      ),
    { concurrency: "unbounded", discard: true },
  )

/** Stops and forgets the terminals of each session that is deleted. */
export const followDeletions = (host: OpenCode, agent: Agent): Effect.Effect<void> =>
  host.event.subscribe({ types: ["session.deleted"] }).pipe(
    Stream.mapEffect(({ data }) => agent.endSession(data.sessionID), { concurrency: "unbounded", unordered: true }),
    Stream.runDrain,
    Effect.ignore({ log: "Error" }),
  )
