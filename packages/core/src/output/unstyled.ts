// Output without its colour codes. `grep --color` and syntax highlighters put them in the middle of secrets.

const ESC = 0x1b
/** Colours, the erasure that grep sends with each, and at the very end what may yet become either. */
const styles = /\x1b\[[0-9;:]{0,64}[mK]|\x1b(?:\[[0-9;:]{0,64})?$/g

export interface Unstyled {
  readonly bytes: Buffer
  /** For each of them, its offset in the original. */
  readonly offsets: Uint32Array
}

/** Gives `undefined` if there are no escapes. `codes` says which to remove. */
export const unstyled = (original: Buffer, codes: RegExp = styles): Unstyled | undefined => {
  if (!original.includes(ESC)) return undefined
  const [bytes, offsets] = [Buffer.allocUnsafe(original.length), new Uint32Array(original.length)]
  let [from, length] = [0, 0]
  const keepUntil = (end: number): void => {
    for (; from < end; from++, length++) {
      bytes[length] = original[from] ?? 0
      offsets[length] = from
    }
  }
  for (const { index, 0: style } of original.toString("latin1").matchAll(codes)) {
    keepUntil(index)
    from += style.length
  }
  keepUntil(original.length)
  return { bytes: bytes.subarray(0, length), offsets: offsets.subarray(0, length) }
}
