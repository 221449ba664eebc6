import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { engines } from "../support/engines.ts"
import { servicesOn, withServices } from "../support/services.ts"

describe.each(engines.map(({ name }) => name))("on the %s engine", (engine) => {
  it.live(
    "3,000 starts at once all succeed",
    () =>
      withServices(servicesOn({ engine }), function* ({ shell }) {
        const results = yield* Effect.replicateEffect(shell.run(["true"]), 3000, { concurrency: "unbounded" })
        expect(results.filter(({ exitCode }) => exitCode === 0)).toHaveLength(3000)
      }),
    600_000,
  )
})
