import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { sweep } from "effect-custody/testing"
import { engines } from "../support/engines.ts"
import { servicesOn } from "../support/services.ts"
import { check, handler, programs, quick, sweepOnFakeEngine } from "./sweeps.ts"

describe("on the fake engine", () => {
  for (const name of Object.keys(programs)) {
    sweepOnFakeEngine(name, quick.includes(name) ? ["closeCaller", "closeService"] : undefined)
  }
})

describe.each(engines.map(({ name }) => name))("on the %s engine", (engine) => {
  it.live(
    "a handler that is interrupted at any step leaves no process",
    () =>
      Effect.gen(function* () {
        const layer = servicesOn({ engine })
        const options = { layer, program: handler, check: check(true), faults: ["interrupt"], settle: 15_000 }
        expect((yield* sweep(options)).runs).toBeGreaterThan(100)
      }),
    600_000,
  )
})
