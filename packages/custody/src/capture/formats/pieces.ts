// A recording's text may be hundreds of megabytes. Even joining that would stall the host, so it stays in pieces.
import type { Steps } from "../../model/steps.ts"

/** Parts of one text, of which each is quick to scan. */
export type Pieces = ReadonlyArray<string>

export const pieceLength = 64 * 1024

export const piecesOf = (text: string): Pieces =>
  Array.from({ length: Math.ceil(text.length / pieceLength) }, (_, index) =>
    text.slice(index * pieceLength, (index + 1) * pieceLength),
  )

export const lengthOf = (text: Pieces): number => text.reduce((sum, piece) => sum + piece.length, 0)

/** The text without the blanks at its end. Its last piece holds enough for an edit of its last few characters. */
export function* trimmedEnd(text: Pieces): Steps<readonly [start: Pieces, end: string]> {
  let count = text.length
  while (count > 0 && text[count - 1]?.trimEnd() === "") yield void count--
  const cut = Math.max(0, count - 2)
  return [text.slice(0, cut), text.slice(cut, count).join("").trimEnd()]
}

/** Gathers short texts into pieces. Gives `undefined` as soon as they come to more than `mostBytes`. */
export function* gathered(texts: Iterable<string>, mostBytes: number): Steps<Pieces | undefined> {
  const pieces: Array<string> = []
  let [piece, room] = ["", mostBytes]
  for (const text of texts) {
    if ((piece += text).length < pieceLength) continue
    if ((room -= Buffer.byteLength(piece)) < 0) return undefined
    pieces.push(piece)
    piece = ""
    yield
  }
  return Buffer.byteLength(piece) > room ? undefined : [...pieces, piece]
}
