// `Job.expect`: a wait that goes on from the one before it, and whose timeout, or the job's end, is a failure.
import { Effect } from "../../effect.ts"
import { conditionsIn, type ExpectError, type Waited, type WaitRequest } from "../../model/waiting.ts"
import type { Entry, Live } from "../Entry.ts"
import { waitFailed } from "./explain.ts"
import { waitFor } from "./waitFor.ts"

const passedOver =
  "The text is in the output, but only before the last match of expect, or as the echo of input. waitFor finds it there."

/** How far the calls of `expect` on one handle have got in a job's output. */
export class Dialogue {
  private matched = 0
  /** The end of the output when a prompt or a screen was last seen, and how many inputs the job had had by then. */
  private asked = { cursor: 0, inputs: 0 }

  expect(entry: Entry, live: Live, request: WaitRequest): Effect.Effect<Waited, ExpectError> {
    return Effect.gen({ self: this }, function* () {
      const { typed } = live
      // A prompt has no match to go on from. Its text can still be expected, until it has been answered.
      if (typed.inputs > this.asked.inputs) this.matched = Math.max(this.matched, this.asked.cursor)
      const { cursor = this.matched, text } = request
      const waited = yield* waitFor(entry, live, { ...request, cursor }, { isExpected: true })
      if (waited.reason === "timeout" || (waited.reason === "ended" && conditionsIn(request).length > 0)) {
        const isThere =
          text !== undefined &&
          request.cursor === undefined &&
          (yield* waitFor(entry, live, { text, timeout: 0 })).reason === "text"
        return yield* waitFailed(entry, live, request, isThere ? { ...waited, hint: passedOver } : waited, "or")
      }
      if (waited.matchCursor !== undefined) this.matched = Math.max(this.matched, waited.matchCursor)
      else if (waited.reason === "input" || waited.reason === "text")
        this.asked = { cursor: waited.cursor, inputs: typed.inputs }
      typed.noteAnswer()
      return waited
    })
  }
}
