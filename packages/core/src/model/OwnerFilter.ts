import { Effect } from "effect"
import * as Is from "./validate.ts"
import type { InvalidOptions } from "./errors.ts"

/** Narrows an operation to one owner's jobs. Without an owner it sees all. */
export interface OwnerFilter {
  readonly owner?: string | undefined
}

const validFilter = Is.validator("filter", Is.optionsOf({ owner: Is.Label }))

/** A misspelt filter is refused, because ignoring it would reach every owner's jobs. */
export const ownerIn = (filter: OwnerFilter = {}): Effect.Effect<string | undefined, InvalidOptions> =>
  Effect.map(validFilter(filter), ({ owner }) => owner)
