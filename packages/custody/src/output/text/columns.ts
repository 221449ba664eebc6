// How many columns a text takes on a terminal.

const zeroWidth = /[\p{Mn}\p{Me}\p{Cf}\p{Emoji_Modifier}]/u
const doubleWidth = new RegExp(
  String.raw`(?!\p{RI})[\p{Emoji_Presentation}\p{Ideographic}` +
    String.raw`\u1100-\u115f\u2329\u232a\u2630-\u2637\u268a-\u268f\u2e80-\u303e\u3041-\u3247\u3250-\ua4cf\ua960-\ua97c` +
    String.raw`\uac00-\ud7a3\ufe10-\ufe19\ufe30-\ufe6f\uff01-\uff60\uffe0-\uffe6` +
    String.raw`\u{16fe0}-\u{16ff1}\u{1aff0}-\u{1b168}\u{1d300}-\u{1d376}\u{1f200}-\u{1f265}]`,
  "u",
)

export const isWide = (character: string): boolean => doubleWidth.test(character)

/** For each code point that has been met, its width plus one. */
let known: Uint8Array | undefined

const widthOf = (point: number): number => {
  known ??= new Uint8Array(0x110000)
  if (known[point] === 0) {
    const character = String.fromCodePoint(point)
    known[point] = zeroWidth.test(character) ? 1 : isWide(character) ? 3 : 2
  }
  return (known[point] ?? 2) - 1
}

/** A link's address is kept in its row between two control characters, and takes no columns there. */
export const hiddenAddress = (address: string): string => `\x01${address}\x02`

/** Puts each address after its link, unless the link's text is the address. */
export const showAddresses = (text: string): string =>
  text.includes("\x01")
    ? text.replace(/\x01([^\x02]*)\x02/g, (_, address: string, at: number) =>
        text.endsWith(address, at) ? "" : ` (${address})`,
      )
    : text

const nextTabStop = (column: number): number => column + 8 - (column % 8)

/** An index in a text, and the column at which it lies. */
export interface TextPosition {
  readonly index: number
  readonly column: number
}

/** Walks on through the text for as long as whole characters end at or before the column `limit`. */
export const fit = (text: string, limit: number, index: number = 0, column: number = 0): TextPosition => {
  while (index < text.length) {
    const point = text.codePointAt(index) ?? 0
    let next = column + 1
    if (point === 0x09) next = nextTabStop(column)
    else if (point === 0x01) next = column
    // What follows a zero-width joiner shares the cell of what came before it.
    else if (point >= 0x300) next = column + (text.charCodeAt(index - 1) === 0x200d ? 0 : widthOf(point))
    if (next > limit) break
    column = next
    index = point === 0x01 ? text.indexOf("\x02", index) + 1 : index + (point > 0xffff ? 2 : 1)
  }
  return { index, column }
}
