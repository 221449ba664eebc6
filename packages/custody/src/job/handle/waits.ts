// A job's `waitFor` and `expect`.
import { Effect } from "effect"
import type { Backend, JobRef } from "../Backend.ts"
import { describeEnding } from "../../model/Result.ts"
import * as Is from "../../model/validate.ts"
import { WaitFailed, WaitOptions } from "../../model/waiting.ts"
import type { Job } from "../../Job.ts"

const validOptions = Is.validator("options", WaitOptions)

const shownLines = 20

/** The kinds of condition, but not their values, which may be secrets. */
const conditionsOf = ({ text, screen, port, url, quiet, input, prompt }: WaitOptions): ReadonlyArray<string> =>
  Object.entries({ text, "text on the screen": screen, "a port": port, "a URL": url, quiet, input, "a prompt": prompt })
    .filter(([, value]) => value !== undefined && value !== false)
    .map(([name]) => name)

export const waitsOf = (backend: Backend, job: JobRef): Pick<Job, "waitFor" | "expect"> => {
  const waitFor: Job["waitFor"] = Effect.fnUntraced(function* (options) {
    const { quiet, timeout, url, ...rest } = yield* validOptions(options)
    if (rest.portOwner === "anyone" && (rest.port === "any" || (rest.port ?? url) === undefined)) {
      return yield* Is.invalid("port", 'portOwner: "anyone" needs the number of a port, or a url')
    }
    return yield* backend.waitFor(job, {
      ...rest,
      url: url?.toString(),
      quiet: Is.millisIfAny(quiet),
      timeout: Is.millisIfAny(timeout),
    })
  })

  const expect: Job["expect"] = Effect.fnUntraced(function* (options) {
    const waited = yield* waitFor(options)
    const { reason, info, hint } = waited
    const conditions = conditionsOf(options)
    // With no condition, the end is what was expected.
    if (reason !== "timeout" && (reason !== "ended" || conditions.length === 0)) return waited
    const { text } = yield* info.pty ? backend.screen(job) : backend.tail(job, shownLines)
    const what = reason === "timeout" ? "The timeout passed" : `It ${describeEnding(info)}`
    const shown =
      text.trim() === ""
        ? "It showed nothing."
        : `${info.pty ? "Its screen" : "Its last output"}:\n${text.slice(-8000).trimEnd()}`
    const causes = [...info.diagnostics, ...(hint === undefined ? [] : [hint])].map((cause) => `${cause} `).join("")
    const message = `Waited in vain for ${conditions.join(" or ") || "the end"} from "${info.command.slice(0, 200)}". ${what}. ${causes}${shown}`
    return yield* new WaitFailed({ reason, waited, message: message.toWellFormed() })
  })

  return { waitFor, expect }
}
