import { realpathSync } from "node:fs"
import { Effect } from "../effect.ts"
import { attempt } from "../model/attempt.ts"
import { Refused } from "../model/errors.ts"

/** The real path. One that leads nowhere stands for itself, so that whoever uses it can say what is wrong with it. */
export const resolved = (path: string): string => attempt(() => realpathSync.native(path)) ?? path

/**
 * Gives the approved spelling of the executable, which is what runs. The scenario's own could be a link that changes
 * after this check, or another name of a program that acts on its name, as busybox does.
 */
export const approve = (executable: string, approved: ReadonlyArray<string>): Effect.Effect<string, Refused> => {
  if (approved.includes(executable)) return Effect.succeed(executable)
  const file = resolved(executable)
  const match = approved.includes(file) ? file : approved.find((path) => resolved(path) === file)
  if (match !== undefined) return Effect.succeed(match)
  const message =
    `Cannot capture ${executable}${file === executable ? "" : ` (which is ${file})`}: it is not approved. ` +
    `Add it to the layer's "approved" list, or pass it to --approve.`
  return Effect.fail(new Refused({ reason: "NotApproved", message }))
}
