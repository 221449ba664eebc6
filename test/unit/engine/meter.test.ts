import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { servicesOn, withServices } from "../../support/services.ts"
import { Meter } from "../../../packages/custody/src/engine/usage/Meter.ts"

describe.runIf(process.platform === "linux")("a meter", () => {
  it.live("an idle tree is measured again after a sample that failed halfway", () =>
    withServices(servicesOn(), function* ({ shell }) {
      const jobs = yield* Effect.replicateEffect(
        shell.start(["sh", "-c", "printf go?; read line"], { timeout: "1 minute" }),
        2,
      )
      for (const job of jobs) yield* job.expect({ prompt: true })
      // A sum over the limit is checked against a second listing, and that one fails, as for want of descriptors.
      let listings = 0
      const pids = Effect.suspend(() =>
        ++listings === 2 ? Effect.die("EMFILE") : Effect.succeed(jobs.map(({ pid }) => pid)),
      )
      const meter = new Meter({ maxMemory: 1 }, { pids, isOver: () => false })
      yield* Effect.addFinalizer(() => Effect.sync(() => meter.close()))
      expect(yield* meter.usage).toEqual({})
      expect((yield* meter.usage).memory).toBeGreaterThan(1)
      expect(yield* meter.overLimit).toBeGreaterThan(1)
    }),
  )
})
