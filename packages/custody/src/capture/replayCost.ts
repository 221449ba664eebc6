// A few bytes can ask a terminal for a great deal of work. This estimates that work before a replay begins, by counting
// and not by timing, so that a recording is accepted or refused alike on every machine. A unit is about a nanosecond.
import type { Effect } from "effect"
import { inSlices, type Steps } from "../model/steps.ts"
import type { Recording } from "../model/Capture.ts"
import { scrollbackRows } from "../output/screen/emulator.ts"
import type { Size } from "../output/text/Sheet.ts"
import { stretchesOf } from "./stretches.ts"

/** Every recording may ask for this much, and for this much more with each byte of its output. */
const [allowance, allowancePerByte] = [5e9, 500]

/** The escapes whose cost does not follow from their length. */
const costly = /(?:\x1b\[|\xc2\x9b)([?\d;:]{0,64})([bhlJKLMPSTX@]| [@A]|'[}~])|\x1b(?:c|M|#8)/g

const costOf = ([escape, given = "", final = escape]: RegExpExecArray, { cols, rows }: Size): number => {
  const count = Number.parseInt(given) || 1
  const [redraw, scroll] = [10 * cols * rows, 10 * cols + 30 * rows]
  switch (final) {
    case "b":
      return 60 * Math.min(count, 65_535)
    case "J":
      // Erasing from the cursor on is how progress is redrawn, and mostly finds few rows there.
      return given === "" || given === "0" ? redraw / 10 : redraw / 2
    case "h":
    case "l":
      return /^\?(?:.*;)?(?:47|1047|1049)(?:;|$)/.test(given) ? redraw : 0
    case "\x1bM":
      return scroll
    default:
      if ("LMST".includes(final)) return Math.min(count, rows) * scroll
      return "KPX@".includes(final) ? 4 * cols : redraw
  }
}

function* isAffordable({ frames, cols, rows }: Recording): Steps<boolean> {
  let size: Size = { cols, rows }
  let [left, written] = [allowance, 0]
  for (const frame of frames) if (frame.type === "output") left += frame.data.length * allowancePerByte
  for (const stretch of stretchesOf(frames)) {
    if (Buffer.isBuffer(stretch)) {
      written += stretch.length
      let count = 0
      for (const escape of stretch.toString("latin1").matchAll(costly)) {
        left -= costOf(escape, size)
        if (++count % 1024 === 0) yield
      }
    } else {
      // A resize wraps the lines of the scrollback anew.
      const lines = Math.max(size.rows, stretch.rows) + Math.min(scrollbackRows, written / 16)
      left -= 10 * lines * Math.max(size.cols, stretch.cols)
      size = stretch
    }
    if (left < 0) return false
    yield
  }
  return true
}

/** Whether the work of replaying it is in proportion to its size. */
export const canReplay = (recording: Recording): Effect.Effect<boolean> => inSlices(() => isAffordable(recording))

export const tooCostly = "its repeats, erasures and resizes would take far longer to replay than its size warrants"
