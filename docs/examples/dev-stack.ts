// A database, an API and a watcher. Each starts when the one before is ready, and the API starts again if it crashes.
// Closing the scope stops them in the opposite order, and shows their last lines.
// Usage: node dev-stack.ts FOLDER REDIS_PORT API_PORT. It needs redis-server, and runs until Ctrl+C.
import { NodeRuntime } from "@effect/platform-node"
import { Console, Deferred, Effect, Schedule } from "effect"
import { type Command, type CommandOptions, describeEnding, layer, Shell, type WaitOptions } from "effect-custody"

const [folder = ".", databasePort = "6379", apiPort = "3000"] = process.argv.slice(2)

const service = Effect.fn(function* (name: string, command: Command, ready: WaitOptions, options?: CommandOptions) {
  const shell = yield* Shell
  const job = yield* shell.start(command, { ...options, onLine: ({ text }) => Console.log(`${name} | ${text}`) })
  yield* job.expect({ ...ready, timeout: "30 seconds" })
  return job
})

/** Stands for your own server. It counts its visitors in the database, and says goodbye there too. */
const api = `
  const database = net.connect(${databasePort}, "127.0.0.1")
  const ask = (command) => (database.write(command + "\\r\\n"), events.once(database, "data"))
  http.createServer(async ({ url }, response) => {
    if (url === "/crash") process.exit(1)
    response.end(String(await ask("INCR visits")).slice(1))
  }).listen(${apiPort}, "127.0.0.1", () => console.log("listening"))
  process.once("SIGTERM", () => ask("SET api closed").then(() => process.exit(console.log("closed cleanly"))))`

const watcher = `fs.watch(".", (_, name) => console.log("changed", name)); console.log("watching")`

const stack = Effect.gen(function* () {
  const redis = ["redis-server", "--bind", "127.0.0.1", "--port", databasePort, "--save", "60 1"]
  yield* service("db", redis, { port: Number(databasePort) }, { cwd: folder, grace: "30 seconds" })

  const isUp = yield* Deferred.make<void>()
  yield* Effect.gen(function* () {
    const job = yield* service("api", [process.execPath, "-e", api], { port: Number(apiPort) })
    yield* Deferred.succeed(isUp, undefined)
    return yield* Effect.fail(describeEnding(yield* job.wait))
  }).pipe(
    Effect.scoped,
    Effect.tapError((why) => Console.log(`api ${String(why)}, so it starts again`)),
    Effect.retry(Schedule.spaced("200 millis")),
    Effect.forkScoped,
  )
  yield* Deferred.await(isUp)

  yield* service("watch", [process.execPath, "-e", watcher], { text: "watching" }, { cwd: folder })
  yield* Console.log("The stack is up.")
  return yield* Effect.never
})

stack.pipe(Effect.scoped, Effect.provide(layer()), NodeRuntime.runMain)
