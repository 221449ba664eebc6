// From what happened to a job to its result. Nothing here throws, since waiters would then wait for ever.
import { Cause } from "effect"
import { errnoOf } from "../../common/errno.ts"
import type { LaunchError } from "../../model/errors.ts"
import type { Result } from "../../model/Result.ts"
import { Streams } from "../../output/Streams.ts"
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
  const { bytes = 0 } = output ?? {}
  const text = guarded(entry, "Making the text", () => output?.finish())
  const streams = guarded(entry, "Summing up the output", () => output?.streams.summary(entry.plan.withBytes ?? false))
  guarded(entry, "Closing the log", () => output?.log.close())
  entry.progress.apply({ _tag: "Settled" })
  return {
    ...entry.info,
    // Output that cannot be summed up counts as omitted, so that it does not pass for empty.
    ...(text ?? { text: "", omittedBytes: bytes }),
    ...(streams ?? { ...new Streams(0).summary(false), stdoutOmittedBytes: bytes }),
    droppedBytes: output?.log.dropped ?? 0,
    leftovers,
    survivors: survivors.map((member) => nameOf(entry, member)),
  }
}
