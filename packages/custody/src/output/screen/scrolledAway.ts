// Emulation costs far more than all else that is done with output. So lines that would leave no trace are spared it.
import { lastOfEach } from "../text/text.ts"
import { scrollbackRows } from "./emulator.ts"

const LF = 0x0a
const CR = 0x0d

/** Colours, the erasure that compilers send with each, and the character set that `tput sgr0` resets. */
const styles = /\x1b(?:\[[\d;:]{0,64}[mK]|\(B)/g
export const longestStyle = 67

/** Any other escape, the shifts between character sets, and what ends a control string. The text may end within a style. */
const notStyle = /\x1b(?!\[[\d;:]{0,64}(?:[mK]|$)|\(B|\(?$)|[\x07\x0e\x0f\x18\x1a]|\xc2[\x80-\x9f]/

/** Whether output, decoded as Latin-1, is only text and styles. Then it changes no mode and asks the terminal nothing. */
export const isStyledText = (latin1: string): boolean => !notStyle.test(latin1)

/** This much of the start is always kept, since it may finish an escape that began earlier. */
const keptStart = 4096

/** Leaves out the lines of styled text that later ones push out of the scrollback, but for the styles that they leave on. */
export const withoutScrolledAway = (bytes: Buffer, rows: number): Buffer => {
  const from = bytes.indexOf(LF, keptStart)
  let to = bytes.length
  for (let lines = scrollbackRows + 2 * rows; lines >= 0 && to > 0; lines--) to = bytes.lastIndexOf(LF, to - 1)
  if (from < 0 || to <= from + 1) return bytes
  // What follows must begin in the same column: after a return, or after nothing but line feeds.
  if (bytes[to - 1] !== CR && !bytes.subarray(from, to).equals(bytes.subarray(from + 1, to + 1))) return bytes
  const lasting = lastOfEach(bytes.toString("latin1", from, to).match(styles) ?? []).join("")
  return Buffer.concat([bytes.subarray(0, from + 1), Buffer.from(lasting), bytes.subarray(to - 1)])
}
