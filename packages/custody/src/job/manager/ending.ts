// From what happened to a job to its result. Nothing here throws, since waiters would then wait for ever.
import { Cause } from "../../effect.ts"
import { errnoOf } from "../../model/errno.ts"
import type { LaunchError } from "../../model/errors.ts"
import { guardResult, type Show } from "../../model/guarded.ts"
import { asResult, type Result } from "../../model/Result.ts"
import { maskAll } from "../../output/redact/Redactor.ts"
import { Streams } from "../../output/Streams.ts"
import type { Output } from "../io/Output.ts"
import type { Entry } from "../Entry.ts"
import { endedMidway, type LeftoverReport } from "./leftovers.ts"
import { nameOf } from "./naming.ts"
import type { LifecycleEvent } from "./lifecycle.ts"

/** Runs a step of a job's ending. If it throws, that becomes a diagnostic. */
export const orDiagnostic = <A>(entry: Entry, what: string, step: () => A): A | undefined => {
  try {
    return step()
  } catch (error) {
    entry.report(`${what} failed (${errnoOf(error)}).`)
    return undefined
  }
}

/** The event for a start that failed, or for a defect in the manager. */
export const failureEvent = (entry: Entry, cause: Cause.Cause<LaunchError>): LifecycleEvent => {
  const [error] = cause.reasons.filter(Cause.isFailReason).map(({ error }) => error)
  const { stop } = entry.requests
  if (error?._tag === "Refused" && stop !== undefined) return { _tag: "Cancelled", reason: stop.reason }
  const message = error?.message ?? entry.redact(Cause.pretty(cause))
  const code = error?._tag === "SpawnError" ? error.code : undefined
  if (error === undefined) entry.report(message)
  return { _tag: "Failed", error: { reason: error?.reason ?? "Defect", ...(code !== undefined && { code }), message } }
}

/** It holds the bytes and the secrets, and nothing else of the job, since a result can live for long. */
const showing = ({ streams, feed, mayHoldSecret }: Output, result: Result): Show => {
  const secrets = mayHoldSecret ? feed.masking.everySecret : undefined
  const wasCut = endedMidway(result.status, result)
  return (name) => {
    const isCapped = streams.isCapped(name)
    if (secrets === undefined && !isCapped) return undefined
    const exact = streams.bytesOf(name)
    const bytes = secrets === undefined ? exact : maskAll(exact, secrets, isCapped || wasCut)
    return !isCapped && bytes.equals(exact) ? undefined : bytes
  }
}

/** Closes the job's output, and takes the job to its last phase. */
export const resultOf = (
  entry: Entry,
  { leftovers, survivors, cutOff = [] }: LeftoverReport,
  more: Pick<Result, "stages" | "usage">,
): Result => {
  const output = entry.state.live?.output
  const { bytes = 0, masks = 0 } = output ?? {}
  const text = orDiagnostic(entry, "Making the text", () => output?.finish())
  const streams = orDiagnostic(entry, "Summing up the output", () =>
    output?.streams.summary(entry.plan.withBytes ?? false),
  )
  orDiagnostic(entry, "Closing the log", () => output?.log.close())
  entry.state.apply({ _tag: "Settled" })
  const result = asResult({
    ...entry.info,
    // Output that cannot be summed up counts as omitted, so that it does not pass for empty.
    ...(text ?? { text: "", omittedBytes: bytes }),
    ...(streams ?? { ...new Streams(0).summary(false), stdoutOmittedBytes: bytes }),
    droppedBytes: output?.log.dropped ?? 0,
    redacted: masks,
    leftovers,
    survivors: survivors.map((member) => nameOf(entry, member)),
    ...(cutOff.length > 0 && { cutOff }),
    ...more,
  })
  const isPlain = !output?.mayHoldSecret && result.stdoutOmittedBytes + result.stderrOmittedBytes === 0
  return output === undefined || isPlain ? result : guardResult(result, showing(output, result))
}
