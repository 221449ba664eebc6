import { Effect, Schema } from "../../effect.ts"
import type { InvalidOptions } from "../../model/errors.ts"
import { LayerOptions } from "../../model/options.ts"
import * as Is from "../../model/validate.ts"

const fields = {
  /** A command whose stdin and stdout reach `custody serve --stdio`, such as `ssh`. */
  command: Is.expecting<ReadonlyArray<string>>(
    "a program and its arguments",
    (input) => Array.isArray(input) && input.every(Is.isSystemString) && Boolean(input[0]),
  ),
  /** Or else the user's daemon on this machine, which is started on demand. */
  daemon: Schema.Boolean,
  /** The name under which this program finds its detached jobs again. */
  client: Is.Label,
  /** How long those outlive the client: not at all by default. It needs `client`. */
  keepFor: Is.FiniteDuration,
  /** A link that is silent for this long is lost: 20 seconds by default. */
  linkTimeout: Is.FiniteDuration,
}

type Own = Is.Options<typeof fields>

/** Where the jobs run, and all options of a local layer. */
export type Options = LayerOptions & Own

const validOwn = Is.validator("options", Is.optionsOf(fields))
const validLayer = Is.validator("options", LayerOptions)

export const checkOptions = Effect.fnUntraced(function* (
  given: Options,
): Effect.fn.Return<readonly [Own, LayerOptions], InvalidOptions> {
  const { command, daemon, client, keepFor, linkTimeout, ...rest } = given ?? {}
  const own = yield* validOwn({ command, daemon, client, keepFor, linkTimeout })
  if ((command === undefined) === (daemon !== true)) return yield* Is.invalid("options", "give command or daemon: true")
  if (client === undefined && Is.toMillis(keepFor ?? 0) > 0) {
    return yield* Is.invalid("keepFor", "it needs client, the name under which to come back")
  }
  if (Is.toMillis(linkTimeout ?? 500) < 500)
    return yield* Is.invalid("linkTimeout", "expected at least 500 milliseconds")
  return [own, yield* validLayer(rest)]
})
