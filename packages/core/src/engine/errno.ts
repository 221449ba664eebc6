import { Predicate } from "effect"

/** The errno name of a thrown system error, such as `"EPERM"`, or else its text. */
export const errnoOf = (error: unknown): string =>
  Predicate.hasProperty(error, "code") && Predicate.isString(error.code) ? error.code : String(error)
