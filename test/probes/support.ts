import { Effect, Layer } from "effect"
import { realSeams, Seams } from "../../packages/core/src/job/seams.ts"
import { servicesOn } from "../support/services.ts"

/** The real services, with some of what they ask of the machine replaced. */
export const servicesWith = (seams, options = {}) =>
  Layer.provide(servicesOn(options), Layer.succeed(Seams, Object.assign({}, realSeams, seams)))

/** A real engine whose `start` is wrapped. */
export const wrappedEngine = (wrap) => (choice) =>
  Effect.map(realSeams.makeEngine(choice), (engine) => ({ ...engine, start: (spec) => wrap(engine.start(spec)) }))
