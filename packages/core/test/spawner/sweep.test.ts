// A fault at every step. The fake engine makes the long programs affordable, and one start runs on real processes.
import { expect, it } from "@effect/vitest"
import { Effect, Layer, Stream } from "effect"
import { ChildProcess } from "effect/process"
import { vi } from "vitest"
import { makeFakeEngine, sweep } from "effect-custody/testing"
import { engines } from "../../../../test/support/engines.ts"
import { scratch } from "../../../../test/support/machine.ts"
import { servicesOn } from "../../../../test/support/services.ts"
import { layerFromJobs } from "../../src/spawner/index.ts"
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
  {
    name: "an unref that is taken back",
    faults: ["interrupt", "closeCaller"],
    program: Effect.flatMap(make("server", []), ({ unref }) => Effect.uninterruptible(Effect.flatten(unref))),
  },
]

// Hundreds of runs each, which a busy machine stretches. The sweep has its own limit for a run that hangs.
vi.setConfig({ testTimeout: 300_000 })

for (const { name, faults, program } of cases) {
  it.live(`${name} leaves nothing behind`, () =>
    Effect.gen(function* () {
      const fake = makeFakeEngine()
      const layer = Layer.provideMerge(layerFromJobs, fake.layer({ logDir: yield* scratch }))
      const check = ({ fault }) => {
        // A scope that closes between the two lets the process go, as it should.
        const mayLive = name.includes("unref") && fault !== "interrupt"
        return !mayLive && fake.processes.some(({ alive }) => alive) ? Effect.fail("a process lives") : Effect.void
      }
      const { runs } = yield* sweep({ layer, program, faults, check })
      expect(runs).toBeGreaterThan(100)
    }),
  )
}

it.live("a real start leaves nothing behind", () =>
  Effect.gen(function* () {
    const layer = Layer.provideMerge(layerFromJobs, servicesOn({ engine: engines.at(-1).name }))
    const { runs } = yield* sweep({ layer, program: make("sleep", ["60"]), faults: ["interrupt"], settle: 15_000 })
    expect(runs).toBeGreaterThan(50)
  }),
)
