// From what happened to a job to its result. Nothing here throws, since waiters would then wait for ever.
import { Cause } from "effect"
import { errnoOf } from "../../common/errno.ts"
import type { LaunchError } from "../../model/errors.ts"
import type { Result } from "../../model/Result.ts"
import { Transcript } from "../../output/text/Transcript.ts"
import type { Entry } from "../Entry.ts"
import { type Aftermath, nameOf } from "./leftovers.ts"
import type { Event } from "./lifecycle.ts"

/** Runs a step of a job's ending. If it throws, that becomes a diagnostic. */
export const guarded = <A>(entry: Entry, what: string, step: () => A): A | undefined => {
  try {
    return step()
  } catch (error) {
    entry.report(`${what} failed (${errnoOf(error)}).`)
    return undefined
  }
}

/** The event for a start that failed, or for a defect in the manager. */
export const failureEvent = (entry: Entry, cause: Cause.Cause<LaunchError>): Event => {
  const [error] = cause.reasons.filter(Cause.isFailReason).map(({ error }) => error)
  const { stop } = entry.requests
  if (error?._tag === "Refused" && stop !== undefined) return { _tag: "Cancelled", reason: stop.reason }
  const message = error?.message ?? entry.redact(Cause.pretty(cause))
  const code = error?._tag === "SpawnError" ? error.code : undefined
  if (error === undefined) entry.report(message)
  return { _tag: "Failed", error: { reason: error?.reason ?? "Defect", ...(code !== undefined && { code }), message } }
}

/** Closes the job's output, and takes the job to its last state. */
export const resultOf = (entry: Entry, { leftovers, survivors }: Aftermath): Result => {
  const output = entry.progress.live?.output
  // Output that cannot be summed up counts as omitted, so that it does not pass for empty.
  const lost = { omittedBytes: output?.bytes ?? 0, stdoutOmittedBytes: output?.bytes ?? 0 }
  const summary = guarded(entry, "Summing up the output", () => output?.finish(entry.plan.withBytes ?? false))
  guarded(entry, "Closing the log", () => output?.log.close())
  entry.progress.apply({ _tag: "Settled" })
  return {
    ...entry.info,
    ...(summary ?? { ...new Transcript(entry.layer.limits).summary(false, String), ...lost }),
    droppedBytes: output?.log.dropped ?? 0,
    leftovers,
    survivors: survivors.map((member) => nameOf(entry, member)),
  }
}
