// The shortest program that runs a command with the library.
import * as Effect from "effect/Effect"
import { layer, Shell } from "effect-custody"

const echo = Shell.use((shell) => shell.run(["/bin/echo", "hi"]))
await Effect.runPromise(Effect.provide(echo, layer({ logDir: process.argv[1] })))
