/** A seeded source of test data. */
export const random = (seed) => {
  const below = (limit) => {
    seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0
    return Math.floor((seed / 2 ** 32) * limit)
  }
  const list = (max, item) => Array.from({ length: below(max + 1) }, item)
  const pick = (items) => items[below(items.length)]
  const bytes = (max) => Buffer.from(list(max, () => below(256)))
  /** Changes a byte, cuts the end off, or adds to it. */
  const damage = (original) => {
    const copy = Buffer.from(original)
    if (below(3) === 0) return below(2) ? copy.subarray(0, below(copy.length)) : Buffer.concat([copy, bytes(8)])
    copy[below(Math.min(copy.length, pick([16, 48, Infinity])))] = pick([0, 1, 255, below(256)])
    return copy
  }
  return { below, list, pick, bytes, damage }
}
