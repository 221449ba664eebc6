// A set of secrets, indexed for finding all of their forms in one pass.
import { secretForms } from "./secretForms.ts"
import { unstyled } from "./unstyled.ts"

/** What stands in for a secret. */
export const mask = "[REDACTED]"
export const maskBytes: Buffer = Buffer.from(mask)

export type Span = readonly [start: number, end: number]

/** Shorter patterns are searched one by one, since they would leave the others nothing to skip. */
const shortestIndexed = 8
const widestWindow = 64
/** How many bytes of colour codes each byte of a secret may bring. It bounds what is held back. */
const stylePerByte = 32

const pairAt = (bytes: Buffer, end: number): number => ((bytes[end - 1] ?? 0) << 8) | (bytes[end] ?? 0)

const groupBy = (patterns: ReadonlyArray<Buffer>, key: (pattern: Buffer) => number): Map<number, Array<Buffer>> => {
  const groups = new Map<number, Array<Buffer>>()
  for (const pattern of patterns) {
    const group = groups.get(key(pattern)) ?? []
    groups.set(key(pattern), group)
    group.push(pattern)
  }
  return groups
}

/** Whether the pattern and the bytes from `start` agree for as long as both last. */
const agrees = (pattern: Buffer, bytes: Buffer, start: number): boolean => {
  const length = Math.min(pattern.length, bytes.length - start)
  for (let i = 0; i < length; i++) if (pattern[i] !== bytes[start + i]) return false
  return true
}

/** Wu and Manber's search: the last two bytes of a window tell how far it can move without passing any pattern. */
const skipSearch = (patterns: ReadonlyArray<Buffer>): ((bytes: Buffer, found: Array<Span>) => void) => {
  const last = patterns.reduce((width, { length }) => Math.min(width, length), widestWindow) - 1
  const skips = new Uint8Array(0x10000).fill(last)
  for (const pattern of patterns) {
    for (let end = 1; end <= last; end++) {
      skips[pairAt(pattern, end)] = Math.min(skips[pairAt(pattern, end)] ?? 0, last - end)
    }
  }
  const candidates = groupBy(patterns, (pattern) => pairAt(pattern, last))
  return (bytes, found) => {
    for (let end = last; end < bytes.length;) {
      const skip = skips[pairAt(bytes, end)] ?? 0
      if (skip === 0) {
        const start = end - last
        for (const pattern of candidates.get(pairAt(bytes, end)) ?? []) {
          if (start + pattern.length <= bytes.length && agrees(pattern, bytes, start)) {
            found.push([start, start + pattern.length])
          }
        }
      }
      end += skip || 1
    }
  }
}

/** Immutable. */
export class Secrets {
  private static readonly indexed = new WeakMap<ReadonlyArray<string>, Secrets>()
  static readonly none: Secrets = new Secrets([])

  /** Indexes the values, unless they are the `values` of a set that has done so already. */
  static of(values: ReadonlyArray<string>): Secrets {
    return Secrets.indexed.get(values) ?? new Secrets(values)
  }

  readonly values: ReadonlyArray<string>
  private readonly short: ReadonlyArray<Buffer>
  private readonly searchLong: ReturnType<typeof skipSearch> | undefined
  private readonly byFirstByte: ReadonlyMap<number, ReadonlyArray<Buffer>>
  private readonly longest: number

  private constructor(values: ReadonlyArray<string>) {
    const patterns = [...new Set(values.flatMap(secretForms))].map((form) => Buffer.from(form))
    const long = patterns.filter(({ length }) => length >= shortestIndexed)
    this.values = values
    Secrets.indexed.set(values, this)
    this.short = patterns.filter(({ length }) => length < shortestIndexed)
    this.searchLong = long.length > 0 ? skipSearch(long) : undefined
    this.byFirstByte = groupBy(patterns, (pattern) => pattern[0] ?? 0)
    this.longest = patterns.reduce((most, { length }) => Math.max(most, length), 0)
  }

  get isEmpty(): boolean {
    return this.longest === 0
  }

  with(values: ReadonlyArray<string>): Secrets {
    const added = values.filter((value) => !this.values.includes(value))
    return added.length === 0 ? this : new Secrets([...this.values, ...added])
  }

  /** Every occurrence, overlapping and coloured ones too, in order of their starts. */
  find(bytes: Buffer): ReadonlyArray<Span> {
    const found = this.findExact(bytes)
    const plain = unstyled(bytes)
    for (const [start, end] of plain === undefined ? [] : this.findExact(plain.bytes)) {
      found.push([plain?.offsets[start] ?? 0, (plain?.offsets[end - 1] ?? 0) + 1])
    }
    return found.sort(([a], [b]) => a - b)
  }

  /** Where the longest ending that could still grow into a secret starts; the length if there is none. */
  unfinishedFrom(bytes: Buffer): number {
    const from = Math.max(0, bytes.length - this.longest * stylePerByte)
    const plain = unstyled(bytes.subarray(from))
    const coloured = plain?.offsets[this.unfinishedExact(plain.bytes)] ?? Infinity
    return Math.min(this.unfinishedExact(bytes), from + coloured)
  }

  /** Masks a text that is already whole. */
  redact(text: string): string {
    if (this.isEmpty) return text
    const bytes = Buffer.from(text)
    let redacted = ""
    let done = 0
    for (const [start, end] of this.find(bytes)) {
      if (start >= done) redacted += bytes.toString("utf8", done, start) + mask
      done = Math.max(done, end)
    }
    return redacted + bytes.toString("utf8", done)
  }

  /** Masks a text that may hold masks already, and leaves those alone. */
  redactAgain(text: string): string {
    if (this.isEmpty) return text
    return text
      .split(mask)
      .map((part) => this.redact(part))
      .join(mask)
  }

  private findExact(bytes: Buffer): Array<Span> {
    const found: Array<Span> = []
    this.searchLong?.(bytes, found)
    for (const pattern of this.short) {
      for (let at = bytes.indexOf(pattern); at >= 0; at = bytes.indexOf(pattern, at + 1)) {
        found.push([at, at + pattern.length])
      }
    }
    return found
  }

  private unfinishedExact(bytes: Buffer): number {
    for (let start = Math.max(0, bytes.length - this.longest + 1); start < bytes.length; start++) {
      for (const pattern of this.byFirstByte.get(bytes[start] ?? 0) ?? []) {
        if (start + pattern.length > bytes.length && agrees(pattern, bytes, start)) return start
      }
    }
    return bytes.length
  }
}
