// The secrets that are written to a running job. They share one index, which grows.
import { Effect } from "../../effect.ts"
import { Refused } from "../../model/errors.ts"
import { Patterns } from "./Patterns.ts"
import { excessIn, type Secrets } from "./Secrets.ts"

/** How long the echo of an answer may take. */
export const echoMillis = 5000

/** Short pieces that together cover every beginning of the secret, from four characters up. */
export const partsOf = (secret: string): ReadonlyArray<string> => {
  const characters = Array.from(secret)
  const parts = characters.map((_, index) => characters.slice(Math.max(0, index - 7), index + 1).join(""))
  return parts.filter((part) => Array.from(part.trim()).length >= 4)
}

export class TypedSecrets {
  /** The secrets that the job started with, and those that were written since. */
  all: Secrets
  private readonly index = new Patterns()
  /** Every secret that counts towards the limits, and whether its indexing has finished. */
  private readonly indexed: Map<string, boolean>
  private bytes: number

  constructor(first: Secrets) {
    this.all = first
    this.indexed = new Map(first.values.map((value) => [value, true]))
    this.bytes = first.values.reduce((sum, value) => sum + Buffer.byteLength(value), 0)
  }

  add(secret: string): Effect.Effect<void, Refused> {
    return Effect.gen({ self: this }, function* () {
      if (secret === "" || this.indexed.get(secret) === true) return
      if (!this.indexed.has(secret)) {
        const size = Buffer.byteLength(secret)
        const excess = excessIn(this.indexed.size + 1, size, this.bytes + size)
        if (excess !== undefined) {
          return yield* new Refused({ reason: "InputFull", message: `Nothing was sent: ${excess}.` })
        }
        this.bytes += size
        this.indexed.set(secret, false)
      }
      yield* this.index.addSecrets([secret])
      this.indexed.set(secret, true)
      this.all = this.all.sharing(this.index, [secret])
    })
  }
}
