// The shortest program that runs a command with the library. It prints the most MiB that it has held.
import { Effect, Stream } from "effect"
import { layer, Shell } from "effect-custody"

const [method, ...argv] = process.argv.slice(1)
const work = Shell.use((shell) =>
  method === "run" ? Effect.asVoid(shell.run(argv)) : Stream.runDrain(shell.stream(argv)),
)
await Effect.runPromise(Effect.provide(work, layer()))
console.log(process.resourceUsage().maxRSS / 1024)
