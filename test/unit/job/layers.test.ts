// Each layer has its own options and jobs, however it is composed with another.
import { expect, it } from "@effect/vitest"
import { Context, Effect, Layer } from "effect"
import { makeFakeEngine } from "effect-custody/testing"
import { ChildProcess, ChildProcessSpawner } from "effect/process"
import { Jobs, layer, Shell, TerminalManager } from "../../../packages/custody/src/index.ts"
import { layerFromJobs } from "../../../packages/custody/src/spawner/index.ts"

const options = { wrap: (argv) => ["env", "BOX=made-up-box", ...argv], secrets: ["made-up-box"] }
const run = Shell.use((shell) => Effect.map(shell.run("echo in $BOX"), ({ text }) => text))

it.live("a layer inside another keeps its sandbox and its secrets", () =>
  Effect.gen(function* () {
    const byHand = Layer.provide(Shell.layer, Jobs.layer(options))
    for (const inner of [layer(options), byHand]) expect(yield* Effect.provide(run, inner)).toBe("in [REDACTED]\n")
    expect(yield* run).toBe("in\n")
  }).pipe(Effect.provide(layer())),
)

it.live("a layer beside another has its own jobs", () => {
  const [Plain, Boxed] = [Context.Service("Plain"), Context.Service("Boxed")]
  const both = Effect.all([Shell, TerminalManager])
  const layers = Layer.merge(
    Layer.provide(Layer.effect(Plain, both), layer()),
    Layer.provide(Layer.effect(Boxed, both), layer(options)),
  )
  return Effect.gen(function* () {
    const [[, plainTerminals], [shell, terminals]] = [yield* Plain, yield* Boxed]
    expect(yield* shell.string("echo $BOX")).toBe("made-up-box")
    yield* terminals.start(["sleep", "60"])
    expect([plainTerminals.snapshot().length, terminals.snapshot().length]).toEqual([0, 1])
  }).pipe(Effect.scoped, Effect.provide(layers))
})

it.live("the fake engine starts no real process inside a real layer", () => {
  const fake = makeFakeEngine({ program: () => Effect.succeed(0) })
  return Effect.provide(run, fake.layer()).pipe(
    Effect.provide(layer()),
    Effect.map((text) => expect([text, fake.processes.length]).toEqual(["", 1])),
  )
})

it.live("a spawner on a second table of jobs uses that one", () =>
  ChildProcessSpawner.ChildProcessSpawner.use((spawner) => spawner.string(ChildProcess.make("printenv", ["BOX"]))).pipe(
    Effect.provide(Layer.provide(layerFromJobs, Jobs.layer(options))),
    Effect.provide(Layer.provide(layerFromJobs, Jobs.layer())),
    Effect.map((text) => expect(text).toBe("made-up-box\n")),
  ),
)
