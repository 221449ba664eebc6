// From a scenario to the request for its capture: what may run, with which environment, and what is secret.
import { Effect, Redacted } from "../effect.ts"
import type { CaptureRequest } from "../job/Backend.ts"
import { environmentFor, resolveFromHost } from "../command/environment.ts"
import { type InvalidOptions, Refused, type StartError } from "../model/errors.ts"
import { pathOf, reveal } from "../model/options.ts"
import type { Scenario } from "../model/Scenario.ts"
import { invalid } from "../model/validate.ts"
import { planFor } from "../command/planFor.ts"
import type { Internals } from "../job/handle/start.ts"
import { secretIn } from "../job/io/controls.ts"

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
  const typed = [...secrets, ...hidden].map(secretIn)
  return [...named.map(reveal), ...typed]
})

/**
 * A capture takes only those defaults of the layer that cannot weaken it. The layer's `env` and `inheritEnv` decide what there
 * is to inherit, so that a scenario cannot ask for a variable that the layer withholds.
 */
export const planCapture = Effect.fnUntraced(function* (
  { backend, defaults }: Internals,
  approved: ReadonlyArray<string> | undefined,
  scenario: Scenario,
  owner: string | undefined,
): Effect.fn.Return<CaptureRequest, StartError> {
  const { args = [], cols = 80, rows = 24, inheritEnv = [], limits } = scenario
  const { cwd: home, wrap, grace, linger, stopSignal, stopOrder, maxMemory, uid, gid } = defaults.options
  const cwd = scenario.cwd ?? (yield* resolveFromHost(pathOf(home)))
  const server = defaults.server && (yield* defaults.server)
  const available = yield* environmentFor({ ...defaults.options, server, cwd, pty: true, unattended: false })
  const secrets = yield* defaults.secrets.including(yield* secretsOf(scenario, new Map(Object.entries(available))))
  const executable = yield* Effect.mapError(
    backend.call("approve", scenario.executable, approved ?? defaults.approved),
    ({ reason, message }) => new Refused({ reason, message: secrets.redact(message) }),
  )
  const inherited = Object.entries(available).filter(([name]) => inheritEnv.includes(name))
  const { plan } = yield* planFor(
    {
      options: { wrap, grace, linger, stopSignal, stopOrder, maxMemory, uid, gid, leftovers: "stop" },
      secrets,
      keepsLogs: defaults.keepsLogs,
    },
    { kind: "capture", gives: "job" },
    [executable, ...args],
    { cwd, owner, pty: { cols, rows }, inheritEnv: false, env: { ...Object.fromEntries(inherited), ...scenario.env } },
  )
  const events = scenario.events?.map((event) => (event.input ? { ...event, input: reveal(event.input) } : event))
  return { plan, scenario: { executable, args, cols, rows, events, limits } }
})
