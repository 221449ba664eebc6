import { Effect, Layer } from "effect"
import { realMachine, Machine } from "../../packages/custody/src/job/Machine.ts"
import { servicesOn } from "../support/services.ts"

/** The real services, with some of what they ask of the machine replaced. */
export const servicesWith = (machine, options = {}) =>
  Layer.provide(servicesOn(options), Layer.succeed(Machine, Object.assign({}, realMachine, machine)))

/** A real engine whose `start` is wrapped. */
export const wrappedEngine = (wrap) => (choice) =>
  Effect.map(realMachine.makeEngine(choice), (engine) => ({ ...engine, start: (spec) => wrap(engine.start(spec)) }))
