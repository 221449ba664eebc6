// Finds the secrets that a screen shows. Cursor moves can draw one that the output never held in one piece.
import type { IBuffer } from "@xterm/headless"
import { Effect } from "../../effect.ts"
import { mask, type Secrets } from "../redact/Secrets.ts"
import { yieldIfBusy } from "../../model/yieldIfBusy.ts"

/** The mask takes exactly the secret's cells, so that the program's later moves still find their places. */
const fill = (rowMask: Buffer, start: number, secret: string): void => {
  const characters = Array.from(secret)
  let at = start
  for (const [index, character] of characters.entries()) {
    const shown = characters.length < mask.length ? "*" : (mask[index] ?? " ")
    rowMask.fill(shown, at, (at += Buffer.byteLength(character)))
  }
}

/** Gives, for each row, the character that stands in for each byte of its text. Zero leaves a byte as it is. */
export const maskCells = Effect.fnUntraced(function* (
  page: IBuffer,
  cols: number,
  secrets: Secrets,
): Effect.fn.Return<ReadonlyArray<Uint8Array>> {
  if (secrets.isEmpty) return []
  const rows: Array<{ readonly text: string; readonly rowMask: Buffer; readonly isFull: boolean }> = []
  for (let y = 0; y < page.length; y++) {
    const line = page.getLine(y)
    const text = line?.translateToString(true, 0, cols) ?? ""
    const last = line?.getCell(cols - 1)
    rows.push({
      text,
      rowMask: Buffer.alloc(Buffer.byteLength(text)),
      isFull: last?.getCode() !== 0 || last.getWidth() === 0,
    })
    yield* yieldIfBusy
  }
  // A person reads on from a full row into the next, whether it has wrapped or the program has moved there.
  for (const joinsFullRows of [false, true]) {
    const pieces = rows.map(({ text, isFull }, y) =>
      page.getLine(y + 1)?.isWrapped === true || (joinsFullRows && isFull) ? text : `${text.trimEnd()}\n`,
    )
    const whole = Buffer.from(pieces.join(""))
    const found = Buffer.alloc(whole.length)
    yield* yieldIfBusy
    for (const [start, end] of secrets.find(whole)) {
      fill(found, start, whole.toString("utf8", start, end))
      yield* yieldIfBusy
    }
    let end = 0
    for (const [y, { rowMask }] of rows.entries()) {
      const start = end
      end += Buffer.byteLength(pieces[y] ?? "")
      for (let at = start; at < end && at - start < rowMask.length; at++) rowMask[at - start] ||= found[at] ?? 0
      yield* yieldIfBusy
    }
  }
  return rows.map(({ rowMask }) => rowMask)
})
