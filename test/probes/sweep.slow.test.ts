import { describe, expect, it } from "@effect/vitest"
import { Effect, Stream } from "effect"
import { pipeline, Shell } from "effect-custody"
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

  const session = Shell.use(({ session }) => Effect.flatMap(session(), ({ exec }) => exec("x=1")))
  for (const [name, program] of Object.entries({ "a restart": programs["a restart"].program, "a session": session })) {
    it.live(
      `${name} that is interrupted at any step leaves no process and no pipe`,
      () =>
        Effect.gen(function* () {
          const options = {
            layer: servicesOn({ engine }),
            program,
            check: check(false),
            settle: 15_000,
          }
          expect((yield* sweep({ ...options, faults: ["interrupt"] })).runs).toBeGreaterThan(100)
        }),
      900_000,
    )
  }

  it.live(
    "the lines of a pipeline that is interrupted at any step leave no process and no pipe",
    () =>
      Effect.gen(function* () {
        const program = Shell.use(({ lines }) => Stream.runHead(lines(pipeline("echo a; exec sleep 60", ["cat"]))))
        const options = { layer: servicesOn({ engine }), program, check: check(false), settle: 15_000 }
        expect((yield* sweep({ ...options, faults: ["interrupt"] })).runs).toBeGreaterThan(100)
      }),
    600_000,
  )
})
