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
  /** Where the byte at this index is in the original. Past the last byte it gives the original's length. */
  readonly offsetOf: (index: number) => number
}

/** A terminal ends every line with a return and a line feed, and those need no search. */
const hasLoneReturn = (bytes: Buffer): boolean => {
  let at = bytes.indexOf(0x0d)
  while (at >= 0 && bytes[at + 1] === 0x0a) at = bytes.indexOf(0x0d, at + 2)
  return at >= 0
}

const offsetsIn = (text: string, codes: RegExp, length: number): Uint32Array => {
  const offsets = new Uint32Array(length)
  let from = 0
  let kept = 0
  for (const { index, 0: code } of text.matchAll(codes)) {
    while (from < index) offsets[kept++] = from++
    from += code.length
  }
  while (kept < length) offsets[kept++] = from++
  return offsets
}

/** Gives `undefined` if there is no styling. `codes` says which to remove. */
export const unstyled = (original: Buffer, codes: RegExp = styles): Unstyled | undefined => {
  if (!original.includes(0x1b) && !hasLoneReturn(original)) return undefined
  const text = original.toString("latin1")
  const bytes = Buffer.from(text.replace(codes, ""), "latin1")
  if (bytes.length === original.length) return undefined
  // They are only needed where a secret is found, which is seldom.
  let offsets: Uint32Array | undefined
  const offsetOf = (index: number): number =>
    index < bytes.length ? ((offsets ??= offsetsIn(text, codes, bytes.length))[index] ?? 0) : text.length
  return { bytes, offsetOf }
}
