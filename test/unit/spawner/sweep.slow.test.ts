// A fault at every step. The fake engine makes the long programs affordable, and one start runs on real processes.
import { expect, it } from "@effect/vitest"
import { Effect, Layer, Stream } from "effect"
import { ChildProcess } from "effect/process"
import { vi } from "vitest"
import { makeFakeEngine, sweep } from "effect-custody/testing"
import { engines } from "../../support/engines.ts"
import { scratch } from "../../support/machine.ts"
import { servicesOn } from "../../support/services.ts"
import { layerFromJobs } from "../../../packages/custody/src/spawner/index.ts"
import { bytes } from "./support.ts"

const { make, pipeTo } = ChildProcess
const server = make("server", [], { stdin: Stream.concat(bytes("hello"), Stream.never) })

const cases = [
  { name: "a pipeline", faults: ["interrupt"], program: pipeTo(server, make("filter", [])) },
  {
    name: "a start and a kill",
    faults: ["interrupt", "closeCaller", "closeService"],
    program: Effect.flatMap(make("server", []), (handle) => Effect.andThen(handle.kill(), handle.exitStatus)),
  },
]

// Hundreds of runs each, which a busy machine stretches. The sweep has its own limit for a run that hangs.
vi.setConfig({ testTimeout: 300_000 })

for (const { name, faults, program } of cases) {
  it.live(`${name} leaves nothing behind`, () =>
    Effect.gen(function* () {
      const fake = makeFakeEngine()
      const layer = Layer.provideMerge(layerFromJobs, fake.layer({ logDir: yield* scratch }))
      const check = () => Effect.sync(() => expect(fake.processes.filter(({ alive }) => alive)).toEqual([]))
      const { runs } = yield* sweep({ layer, program, faults, check })
      expect(runs).toBeGreaterThan(100)
    }),
  )
}

it.live("an unref that is taken back leaves a process only if its scope closed between the two", () =>
  Effect.gen(function* () {
    const fake = makeFakeEngine()
    const layer = Layer.provideMerge(layerFromJobs, fake.layer({ logDir: yield* scratch }))
    /** Whether the scope had closed: before the unref, after it, and after it was taken back. */
    let closed = []
    const program = Effect.flatMap(Effect.all([make("server", []), Effect.scope]), ([{ unref }, scope]) => {
      const note = Effect.sync(() => closed.push(scope.state._tag === "Closed"))
      const steps = Effect.flatMap(Effect.andThen(note, unref), (reref) => Effect.all([note, reref, note]))
      return Effect.uninterruptible(steps)
    })
    let spared = 0
    const check = ({ fault }) =>
      Effect.sync(() => {
        const living = fake.processes.filter(({ alive }) => alive)
        const [before = true, , after] = closed
        // Those of earlier runs have ended with their layers, since the unref was taken back.
        const allowed = fault === "closeCaller" && !before && after ? [fake.processes.at(-1)] : []
        expect(living.filter((process) => !allowed.includes(process))).toEqual([])
        spared += living.length
        closed = []
      })
    const { runs } = yield* sweep({ layer, program, faults: ["interrupt", "closeCaller"], check })
    expect([runs > 100, spared > 0]).toEqual([true, true])
  }),
)

it.live("a real pipeline leaves nothing behind", () =>
  Effect.gen(function* () {
    const layer = Layer.provideMerge(layerFromJobs, servicesOn({ engine: engines.at(-1).name }))
    const { runs } = yield* sweep({
      layer,
      program: pipeTo(make("sleep", ["60"]), make("cat", [])),
      faults: ["interrupt"],
      settle: 15_000,
    })
    expect(runs).toBeGreaterThan(50)
  }),
)
