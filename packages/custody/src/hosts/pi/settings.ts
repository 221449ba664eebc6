// The extension's options, which are under `effectCustody` in pi's settings.
import { Result, Schema } from "../../effect.ts"
import { between } from "../../agent/tools/tool.ts"
import { longestKeepMs } from "../../agent/hosting.ts"

const Given = Schema.Struct({
  keepForMs: Schema.optionalKey(between(0, longestKeepMs)),
  keepAs: Schema.optionalKey(Schema.NonEmptyString),
  showJobs: Schema.optionalKey(Schema.Boolean),
})

const defaults = { keepForMs: 0, showJobs: false }

export type ExtensionSettings = typeof Given.Type & typeof defaults

/** Invalid settings are reported, and then none of them is used. */
export const settingsOf = (all: object, warn: (message: string) => void): ExtensionSettings =>
  Result.match(Schema.decodeUnknownResult(Given)(Object(all).effectCustody ?? {}, { onExcessProperty: "error" }), {
    onSuccess: (given) => ({ ...defaults, ...given }),
    onFailure: ({ message }) => {
      warn(
        `effect-custody: effectCustody in pi's settings is invalid, so no jobs are kept or shown. It takes keepForMs, keepAs and showJobs. ${message}`,
      )
      return defaults
    },
  })
