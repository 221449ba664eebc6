// Talks JSON-RPC, a message to a line, with a child that also logs to stderr.
import { Console, Deferred, Effect, Schema, Stream } from "effect"
import { layer, Shell } from "effect-custody"

/** Stands for a language server or an MCP server. It answers out of order, and logs in the middle of an answer. */
const server = `readline.createInterface(process.stdin).on("line", (line) => {
  const { id, params: [text, times] } = JSON.parse(line)
  setTimeout(() => {
    process.stdout.write('{"jsonrpc":"2.0","id":' + id)
    console.error("answering request", id)
    console.log(',"result":' + JSON.stringify(text.repeat(times)) + "}")
  }, 50 / id)
})`

const decode = Schema.decodeEffect(Schema.fromJsonString(Schema.Struct({ id: Schema.Int, result: Schema.String })))

await Effect.gen(function* () {
  const shell = yield* Shell
  const job = yield* shell.start([process.execPath, "-e", server])
  const answers = new Map<number, Deferred.Deferred<string>>()

  const listen = Stream.runForEach(job.lines, ({ stream, text }) =>
    stream === "stderr"
      ? Console.log(`server: ${text}`)
      : Effect.flatMap(decode(text), ({ id, result }) => Deferred.succeed(answers.get(id)!, result)),
  )

  const repeat = Effect.fn(function* (text: string, times: number) {
    const [id, answer] = [answers.size + 1, Deferred.makeUnsafe<string>()]
    answers.set(id, answer)
    yield* job.write(`${JSON.stringify({ jsonrpc: "2.0", id, method: "repeat", params: [text, times] })}\n`)
    return yield* Deferred.await(answer)
  })

  // If the server dies or writes nonsense, the calls fail with it.
  const [short, long] = yield* Effect.raceFirst(
    Effect.all([repeat("ab", 2), repeat("é", 5_000_000)], { concurrency: 2 }),
    Effect.andThen(listen, Effect.fail("The server has gone.")),
  )
  yield* Console.log(short, long.length)
}).pipe(Effect.scoped, Effect.provide(layer()), Effect.runPromise)
