// The extension's options, which are under `effectCustody` in pi's settings.
import { Result, Schema } from "effect"
import { between, longestKeepMs } from "../../agent/src/index.ts"

const Given = Schema.Struct({
  keepForMs: Schema.optionalKey(between(0, longestKeepMs)),
  showJobs: Schema.optionalKey(Schema.Boolean),
})

export type Settings = Required<typeof Given.Type>

/**
 * Invalid settings are reported, and then no job is kept or shown, since the person may have meant to turn those off.
 */
export const settingsOf = (all: object, warn: (message: string) => void): Settings =>
  Result.match(Schema.decodeUnknownResult(Given)(Object(all).effectCustody ?? {}, { onExcessProperty: "error" }), {
    onSuccess: (given) => ({ keepForMs: 0, showJobs: true, ...given }),
    onFailure: ({ message }) => {
      warn(
        `effect-custody: effectCustody in pi's settings is invalid, so no jobs are kept or shown. It takes keepForMs and showJobs. ${message}`,
      )
      return { keepForMs: 0, showJobs: false }
    },
  })
