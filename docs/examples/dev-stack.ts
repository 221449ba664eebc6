// A database, an API and a worker. Each starts when the one before is ready, and starts again if it crashes.
// Ctrl+C stops them in the opposite order.
// Usage: node dev-stack.ts DATABASE_PORT API_PORT, in a folder with api.js and worker.js. It needs redis-server.
import { NodeRuntime } from "@effect/platform-node"
import { Console, Effect, Schedule, Stream } from "effect"
import { type Command, layer, type Ready, Shell, TerminalManager } from "effect-custody"

const [DATABASE_PORT = "6379", PORT = "3000"] = process.argv.slice(2)

Effect.gen(function* () {
  const shell = (yield* Shell).with({ env: { DATABASE_PORT, PORT } })
  const terminals = yield* TerminalManager
  const service = (name: string, command: Command, ready: Ready) => shell.start(command, { name, echo: name, ready })

  yield* service("db", ["redis-server", "--bind", "127.0.0.1", "--port", DATABASE_PORT], { port: +DATABASE_PORT })
  yield* service("api", ["node", "api.js"], { port: +PORT })
  yield* service("worker", ["node", "worker.js"], { text: "waiting for work" })
  yield* Console.log("The stack is up.")

  const restart = (id: string) => Effect.retry(terminals.restart(id), Schedule.spaced("1 second"))
  const crashes = Stream.filter(terminals.endings(), ({ info }) => info.status !== "stopped")
  yield* Stream.runForEach(crashes, ({ info }) => Effect.forkScoped(restart(info.id)))
}).pipe(Effect.scoped, Effect.provide(layer()), NodeRuntime.runMain)
