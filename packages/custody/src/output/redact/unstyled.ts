// Removes the codes that only style output. `grep --color`, highlighters and line editors put them inside secrets.

const styles = new RegExp(
  [
    // Colours, the erasure that grep sends with each, and the character set that `tput sgr0` resets.
    /\x1b\[[0-9;:]{0,64}[mK]|\x1b\(B/,
    // How readline wraps a line: by a space and a return, or by a return and the last character again.
    / \r(?!\n)|\r(?<=([^\n])\r)\1/,
    // At the very end, what may yet become one of those.
    /(?:\x1b(?:\[[0-9;:]{0,64}|\()?|\r)$/,
  ]
    .map(({ source }) => source)
    .join("|"),
  "g",
)

export interface Unstyled {
  readonly bytes: Buffer
  /** The offset in the original of each of those bytes. */
  readonly offsets: Uint32Array
}

/** A terminal ends every line with a return and a line feed, and those need no search. */
const hasLoneReturn = (bytes: Buffer): boolean => {
  let at = bytes.indexOf(0x0d)
  while (at >= 0 && bytes[at + 1] === 0x0a) at = bytes.indexOf(0x0d, at + 2)
  return at >= 0
}

/** Gives `undefined` if there is no styling. `codes` says which to remove. */
export const unstyled = (original: Buffer, codes: RegExp = styles): Unstyled | undefined => {
  const found =
    original.includes(0x1b) || hasLoneReturn(original) ? [...original.toString("latin1").matchAll(codes)] : []
  if (found.length === 0) return undefined
  const bytes = Buffer.allocUnsafe(original.length)
  const offsets = new Uint32Array(original.length)
  let from = 0
  let length = 0
  const keepUntil = (end: number): void => {
    for (; from < end; from++, length++) {
      bytes[length] = original[from] ?? 0
      offsets[length] = from
    }
  }
  for (const { index, 0: style } of found) {
    keepUntil(index)
    from += style.length
  }
  keepUntil(original.length)
  return { bytes: bytes.subarray(0, length), offsets: offsets.subarray(0, length) }
}
