// `Job.expect`: a wait whose timeout, or the job's end, is a failure that shows what the job last wrote.
import { Effect } from "../../effect.ts"
import type { Job } from "../../Job.ts"
import { describeEnding } from "../../model/Result.ts"
import { WaitFailed, type WaitOptions } from "../../model/waiting.ts"

const shownLines = 20

/** The kinds of condition, but not their values, which may be secrets. */
const conditionsOf = ({ text, screen, port, url, quiet, input, prompt }: WaitOptions): ReadonlyArray<string> =>
  Object.entries({ text, "text on the screen": screen, "a port": port, "a URL": url, quiet, input, "a prompt": prompt })
    .filter(([, value]) => value !== undefined && value !== false)
    .map(([name]) => name)

export const expect = (
  job: Pick<Job, "waitFor" | "screen" | "tail">,
  options: WaitOptions,
): ReturnType<Job["expect"]> =>
  Effect.gen(function* () {
    const waited = yield* job.waitFor(options)
    const { reason, info, hint } = waited
    const conditions = conditionsOf(options)
    // With no condition, the end is what was expected.
    if (reason !== "timeout" && (reason !== "ended" || conditions.length === 0)) return waited
    const { text } = yield* info.pty
      ? job.screen
      : Effect.orElseSucceed(job.tail(shownLines), () => ({ text: waited.output }))
    const what = reason === "timeout" ? "The timeout passed" : `It ${describeEnding(info)}`
    const shown =
      text.trim() === ""
        ? "It showed nothing."
        : `${info.pty ? "Its screen" : "Its last output"}:\n${text.slice(-8000).trimEnd()}`
    const causes = [...info.diagnostics, ...(hint === undefined ? [] : [hint])].map((cause) => `${cause} `).join("")
    const message = `Waited in vain for ${conditions.join(" or ") || "the end"} from "${info.command.slice(0, 200)}". ${what}. ${causes}${shown}`
    return yield* new WaitFailed({ reason, waited, message: message.toWellFormed() })
  })
