// Plays a recording's frames into a terminal emulator.
import { Effect } from "../effect.ts"
import { bytesOf, type Frame, type Recording } from "../model/Capture.ts"
import type { Screen } from "../model/Screen.ts"
import { type Emulator, makeEmulator, scrollbackRows } from "../output/screen/emulator.ts"
import { isStyledText, withoutScrolledAway } from "../output/screen/scrolledAway.ts"

type Resize = Extract<Frame, { readonly type: "resize" }>

/** Each write has a cost of its own, so frames are joined. These bounds keep the joining itself short. */
const batchBytes = 1024 * 1024
const batchFrames = 8192

/** Gives the output in batches, with the resizes between them. */
function* batchesOf(frames: ReadonlyArray<Frame>): Generator<Buffer | Resize> {
  const batch: Array<Buffer> = []
  let size = 0
  for (const frame of frames) {
    if (frame.type === "resize" || size >= batchBytes || batch.length >= batchFrames) {
      yield Buffer.concat(batch.splice(0))
      size = 0
    }
    if (frame.type === "resize") yield frame
    if (frame.type !== "output") continue
    const bytes = bytesOf(frame)
    batch.push(bytes)
    size += bytes.length
  }
  yield Buffer.concat(batch)
}

/** The escapes that repeat a character, scroll, or erase, shift or switch the screen. */
const redrawing = /(?:\x1b\[|\xc2\x9b)\??(\d*)(?:[;:][\d;:]*)?([bJLMST]| [@A]|'[}~]|(?<=47|1049)[hl])|\x1b(?:[cM]|#8)/g

/** A terminal obeys these in the middle of an escape, and then goes on with the escape. */
const controls = /[\0-\x17\x19\x1c-\x1f\x7f]+/g

const cellsRedrawn = (
  [escape, digits, final = escape.slice(1)]: RegExpExecArray,
  cols: number,
  rows: number,
): number => {
  const count = Number(digits ?? 0)
  // Printing a cell takes about ten times as long as erasing it.
  if (final === "b") return 10 * Math.min(count, 65_535)
  if ("LMST".includes(final)) return Math.min(count + 1, rows) * cols
  // Erasing from the cursor on is how progress is redrawn, and it mostly finds few rows there.
  return final === "J" && count === 0 ? (cols * rows) / 5 : cols * rows
}

/**
 * A few bytes can make a terminal redraw a million cells, so a small file could take minutes to replay. A recording may
 * redraw a billion cells, which takes some seconds, and a hundred more for each byte of its output.
 */
export const isTooSlowToReplay = ({ cols, rows, frames }: Recording): boolean => {
  let allowed = frames.reduce((sum, frame) => sum + (frame.type === "output" ? 100 * frame.data.length : 0), 1e9)
  for (const batch of batchesOf(frames)) {
    if (Buffer.isBuffer(batch)) {
      const text = batch.toString("latin1").replace(controls, "")
      for (const escape of text.matchAll(redrawing)) allowed -= cellsRedrawn(escape, cols, rows)
    } else {
      allowed -= Math.max(cols, batch.cols) * (Math.max(rows, batch.rows) + scrollbackRows)
      cols = batch.cols
      rows = batch.rows
    }
    if (allowed < 0) return true
  }
  return false
}

export const tooSlowToReplay =
  "its repeats, erasures and resizes would take far longer to replay than its size warrants"

/** Gives the terminal as it is after all the frames. A live capture ends with this, so it must not stall the host. */
export const replay = Effect.fnUntraced(function* ({ cols, rows, frames }: Recording): Effect.fn.Return<Emulator> {
  const emulator = yield* makeEmulator({ cols, rows })
  for (const batch of batchesOf(frames)) {
    if (!Buffer.isBuffer(batch)) emulator.resize(batch)
    else if (emulator.hasMargins() || !isStyledText(batch.toString("latin1"))) yield* emulator.write(batch)
    else yield* emulator.write(withoutScrolledAway(batch, emulator.terminal.rows))
    yield* Effect.yieldNow
  }
  return emulator
})

export const finalScreen = (recording: Recording): Effect.Effect<Screen> =>
  Effect.flatMap(replay(recording), ({ readScreen }) => readScreen)
