// Ways to run a program until it ends or the signal aborts it. Each has the options that do most against orphans.
import { spawn } from "node:child_process"
import { once } from "node:events"
import { Effect, Layer, Logger } from "effect"
import { layer, Shell } from "effect-custody"
import { execa } from "execa"

const ours = (engine) => (argv, signal) =>
  Effect.runPromise(
    Shell.use((shell) => shell.run(argv)).pipe(Effect.provide(Layer.provideMerge(layer({ engine }), Logger.layer([])))),
    { signal },
  )

export const runners = {
  child_process: ([program, ...args], signal) => {
    const child = spawn(program, args)
    signal.addEventListener("abort", () => child.kill())
    return once(child, "close")
  },
  execa: ([program, ...args], cancelSignal) =>
    execa(program, args, { cancelSignal, killDescendants: true, forceKillAfterDelay: 300, reject: false }),
  node: ours("node"),
  supervisor: ours("supervisor"),
}
