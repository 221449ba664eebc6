// A set of secrets, indexed for finding all of their forms.
import { Effect } from "../../effect.ts"
import type { InvalidOptions } from "../../model/errors.ts"
import { invalid } from "../../model/validate.ts"
import { Patterns, type Span } from "./Patterns.ts"
import { secretForms } from "./secretForms.ts"
import { unstyled } from "./unstyled.ts"

export type { Span } from "./Patterns.ts"

/** What stands in for a secret. */
export const mask = "[REDACTED]"
export const maskBytes: Buffer = Buffer.from(mask)

/** How many bytes of colour codes each byte of a secret may bring. It bounds what is held back. */
const stylePerByte = 32

const MiB = 1024 * 1024

/** How much can be masked for one job. The index of a secret takes some twenty times its size. */
const secretLimits = { each: MiB, together: 4 * MiB, count: 10_000 } as const

/** What is wrong with this many secrets, of which the largest and the total have these sizes in bytes. */
export const excessIn = (count: number, largest: number, total: number): string | undefined => {
  if (largest > secretLimits.each) return `a secret may have at most ${secretLimits.each / MiB} MiB`
  if (count > secretLimits.count) return `a job may have at most ${secretLimits.count} secrets`
  if (total > secretLimits.together)
    return `a job's secrets may have at most ${secretLimits.together / MiB} MiB together`
  return undefined
}

/** What is wrong with these secrets, if they are over a limit. It never repeats one. */
export const excessOf = (secrets: ReadonlyArray<string>): string | undefined => {
  const sizes = secrets.map((secret) => Buffer.byteLength(secret))
  return excessIn(
    sizes.length,
    sizes.reduce((most, size) => Math.max(most, size), 0),
    sizes.reduce((sum, size) => sum + size, 0),
  )
}

/** A set shares the indexes of the one that it was made from, so a layer's secrets are indexed once for all its jobs. */
export class Secrets {
  private static readonly indexed = new WeakMap<ReadonlyArray<string>, Secrets>()
  static readonly none: Secrets = new Secrets([], [])

  /** Indexes the values, unless they are the `values` of a set that has done so already. */
  static of(values: ReadonlyArray<string>): Secrets {
    const secrets = Secrets.indexed.get(values) ?? Secrets.none.with(values)
    Secrets.indexed.set(values, secrets)
    return secrets
  }

  readonly values: ReadonlyArray<string>
  private readonly indexes: ReadonlyArray<Patterns>

  private constructor(values: ReadonlyArray<string>, indexes: ReadonlyArray<Patterns>) {
    this.values = values
    this.indexes = indexes
    Secrets.indexed.set(values, this)
  }

  get isEmpty(): boolean {
    return this.indexes.length === 0
  }

  /** The most bytes that one match can span, with its colour codes. */
  get reach(): number {
    return stylePerByte * this.indexes.reduce((most, { longest }) => Math.max(most, longest), 0)
  }

  /** Adds values that are known to be within the limits. */
  with(values: ReadonlyArray<string>): Secrets {
    const added = this.newAmong(values)
    if (added.length === 0) return this
    const index = new Patterns()
    for (const value of added) for (const form of secretForms(value)) index.add(form)
    return this.sharing(index, added)
  }

  /** Adds values from a caller. It refuses what is over the limits, and yields while it indexes the rest. */
  including(values: ReadonlyArray<string>): Effect.Effect<Secrets, InvalidOptions> {
    const added = this.newAmong(values)
    if (added.length === 0) return Effect.succeed(this)
    const excess = excessOf([...this.values, ...added])
    if (excess !== undefined) return Effect.fail(invalid("secrets", excess))
    const index = new Patterns()
    return Effect.map(index.addSecrets(added), () => this.sharing(index, added))
  }

  /** Returns a set that finds what either set finds. Its `values` are only those of this one. */
  and(other: Secrets | undefined): Secrets {
    return other === undefined ? this : new Secrets([...this.values], [...this.indexes, ...other.indexes])
  }

  /** Makes a set with an index that the caller owns, and so can add to later. */
  sharing(index: Patterns, values: ReadonlyArray<string>): Secrets {
    return new Secrets(
      this.values.concat(values),
      this.indexes.includes(index) ? this.indexes : [...this.indexes, index],
    )
  }

  /** Spans that cover every occurrence, overlapping and coloured ones too, in order of their starts. */
  find(bytes: Buffer): ReadonlyArray<Span> {
    const found = this.findExact(bytes)
    const plain = unstyled(bytes)
    if (plain !== undefined)
      for (const [start, end] of this.findExact(plain.bytes))
        found.push([plain.offsetOf(start), plain.offsetOf(end - 1) + 1])
    return found.sort(([a], [b]) => a - b)
  }

  /** Where the longest ending that could still grow into a secret starts; the length if there is none. */
  unfinishedFrom(bytes: Buffer): number {
    const from = Math.max(0, bytes.length - this.reach)
    const plain = unstyled(bytes.subarray(from))
    const coloured = plain?.offsetOf(this.unfinishedExact(plain.bytes)) ?? Infinity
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

  private newAmong(values: ReadonlyArray<string>): ReadonlyArray<string> {
    if (values.length === 0) return values
    const known = new Set(["", ...this.values])
    return [...new Set(values)].filter((value) => !known.has(value))
  }

  private findExact(bytes: Buffer): Array<Span> {
    const found: Array<Span> = []
    for (const index of this.indexes) index.find(bytes, found)
    return found
  }

  private unfinishedExact(bytes: Buffer): number {
    return this.indexes.reduce((first, index) => Math.min(first, index.unfinishedFrom(bytes)), bytes.length)
  }
}
