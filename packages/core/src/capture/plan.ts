// From a scenario to the plan of its job: what may run, with which environment, and what is secret.
import { realpathSync } from "node:fs"
import { resolve } from "node:path"
import { Effect, Redacted } from "effect"
import { environmentFor, hostDirectory } from "../command/environment.ts"
import { pathOf, reveal } from "../model/options.ts"
import { invalid } from "../model/validate.ts"
import { attempt } from "../common/attempt.ts"
import { type InvalidOptions, Refused } from "../model/errors.ts"
import type { Plan } from "../backend/Plan.ts"
import { type Defaults, planFor } from "../client/planFor.ts"
import type { Secrets } from "../output/redact/Secrets.ts"
import type { Scenario } from "../model/Scenario.ts"

/** A path that leads nowhere stands for itself, so that the start can say what is wrong with it. */
const resolved = (path: string): string => attempt(() => realpathSync.native(path)) ?? path

/**
 * Gives the approved spelling of the executable, which is what runs. The scenario's own could be a link that changes
 * after this check, or another name of a program that acts on its name, as busybox does.
 */
const approve = (
  executable: string,
  approved: ReadonlyArray<string>,
  secrets: Secrets,
): Effect.Effect<string, Refused> => {
  if (approved.includes(executable)) return Effect.succeed(executable)
  const file = resolved(executable)
  const match = approved.includes(file) ? file : approved.find((path) => resolved(path) === file)
  if (match !== undefined) return Effect.succeed(match)
  const message =
    `Cannot capture ${executable}${file === executable ? "" : ` (which is ${file})`}: it is not approved. ` +
    `Add it to the layer's "approved" list, or pass it to --approve.`
  return Effect.fail(new Refused({ reason: "NotApproved", message: secrets.redact(message) }))
}

const secretsOf = Effect.fnUntraced(function* (
  { env = {}, inheritEnv = [], secretEnv = [], secrets = [], events = [] }: Scenario,
  inheritable: ReadonlyMap<string, string>,
): Effect.fn.Return<ReadonlyArray<string>, InvalidOptions> {
  const own = new Map(Object.entries(env))
  // A misspelt name would leave its secret in the recording.
  const stray = secretEnv.findIndex((name) => !own.has(name) && !inheritEnv.includes(name) && !inheritable.has(name))
  if (stray >= 0) {
    return yield* invalid(`secretEnv.${stray}`, "it is in neither env nor inheritEnv, so check its spelling and case")
  }
  const named = secretEnv.flatMap((name) => [own.get(name) ?? "", inheritable.get(name) ?? ""])
  const hidden = [...own.values(), ...events.map(({ input }) => input)].filter((given) => Redacted.isRedacted(given))
  const typed = [...secrets, ...hidden].map((secret) => reveal(secret).replace(/[\r\n]+$/, ""))
  return [...named.map(reveal), ...typed]
})

/** A plan, and the approved path that it runs. */
export interface CapturePlan {
  readonly plan: Plan
  readonly executable: string
}

/**
 * Of the layer's defaults, only those count that cannot weaken a capture. Its `env` and `inheritEnv` decide what there
 * is to inherit, so that a scenario cannot ask for a variable that the layer withholds.
 */
export const planCapture = Effect.fnUntraced(function* (
  defaults: Defaults,
  approved: ReadonlyArray<string>,
  scenario: Scenario,
  owner: string | undefined,
): Effect.fn.Return<CapturePlan, InvalidOptions | Refused> {
  const { args = [], cols = 80, rows = 24, inheritEnv = [] } = scenario
  const { cwd: home, wrap, grace, linger } = defaults.options
  const cwd = scenario.cwd ?? resolve(hostDirectory(), pathOf(home))
  const available = yield* environmentFor({ ...defaults.options, cwd, pty: true, unattended: false })
  const secrets = defaults.secrets.with(yield* secretsOf(scenario, new Map(Object.entries(available))))
  const executable = yield* approve(scenario.executable, approved, secrets)
  const inherited = Object.entries(available).filter(([name]) => inheritEnv.includes(name))
  const plan = yield* planFor(
    { options: { wrap, grace, linger }, secrets },
    { kind: "capture", attended: true },
    [executable, ...args],
    { cwd, owner, pty: { cols, rows }, inheritEnv: false, env: { ...Object.fromEntries(inherited), ...scenario.env } },
  )
  return { plan, executable }
})
