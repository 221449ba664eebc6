// Tests of the services: on a real or a fake engine, with logs in a scratch folder, and always under a leak check.
import { describe, it } from "@effect/vitest"
import { Effect, Layer, Logger } from "effect"
import { Jobs, layer, type LayerOptions, Shell, TerminalManager } from "effect-custody"
import { leakCheck, makeFakeEngine } from "effect-custody/testing"
import { engines } from "./engines.ts"
import { scratch } from "./machine.ts"
import { through, transport } from "./transports.ts"

/** The services, with their logs in a scratch folder. Some projects run them through a transport. */
export const servicesOn = (options: LayerOptions = {}) =>
  Layer.unwrap(Effect.map(scratch, (logDir) => (transport ? through(transport) : layer)({ logDir, ...options })))

/** Runs a generator with `{ shell, terminals, jobs, folder, logged }`. `folder` is a scratch one. */
export const withServices = Effect.fnUntraced(
  function* (services, body, extra = {}) {
    const folder = yield* scratch
    const logged: Array<string> = []
    const logger = Logger.make(({ logLevel, message }) => logged.push(`${logLevel}: ${String(message)}`))
    const program = Effect.gen(function* () {
      const [shell, terminals, jobs] = yield* Effect.all([Shell, TerminalManager, Jobs])
      return yield* Effect.gen(() => body({ shell, terminals, jobs, folder, logged, ...extra }))
    })
    return yield* program.pipe(Effect.scoped, Effect.provide(Layer.provideMerge(services, Logger.layer([logger]))))
  },
  Effect.scoped,
  (effect) => leakCheck(effect, { settle: 15_000 }),
)

/** Declares the same tests for each real engine, or through a transport for the best.
 * `test(name, generator, layerOptions?)` also passes `context`. */
export const onEachEngine = (declare) =>
  describe.each(engines.map(({ name }) => name).slice(transport ? -1 : 0))("on the %s engine", (engine) =>
    declare(
      (name, body, options = {}) =>
        it.live(name, (context) => withServices(servicesOn({ engine, ...options }), body, { context })),
      engine,
    ),
  )

/** A test on the fake engine and `TestClock`. It also passes `processes`, the leaders that were started. */
export const fakeTest = (name, body, { script = {}, ...options } = {}) =>
  it.effect(name, () => {
    const { layer, processes } = makeFakeEngine(script)
    return withServices(layer(options), body, { processes })
  })
