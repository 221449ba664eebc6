// With any secrets, chunking, reader and leftovers, and a host that blocks: data is exact or fails, and display is masked.
import { readdirSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { inspect } from "node:util"
import { describe, expect, it } from "@effect/vitest"
import { Effect, Exit, Redacted, Schema, Stream, Tracer } from "effect"
import { Result } from "effect-custody"
import { engines } from "../support/engines.ts"
import { random } from "../support/random.ts"
import { servicesOn, withServices } from "../support/services.ts"
import { transport } from "../support/transports.ts"

const block = (millis) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, millis)

/** How the script writes the file `data`, and whether the output may then be cut off. */
const writers = [
  ["dd if=data bs=$SIZE status=none", false],
  ["cat", false],
  ["dd if=data bs=$SIZE status=none > >(sleep .25; cat)", false],
  ["cat data; sleep 30 >/dev/null 2>&1 &", false],
  ["head -c 40 data; (sleep $PAUSE; tail -c +41 data) &", true],
]

const storyOf = ({ below, list, pick }) => {
  const letters = (count) => Array.from({ length: count }, () => pick("QWXZJKqwxzjk79")).join("")
  const secrets = [letters(12), ...list(2, () => letters(pick([9, 40, 1500])))]
  const pieces = () => pick([pick(secrets), "é中", "\n", "\x1b[1m", "plain ".repeat(below(pick([3, 300])))])
  const block = list(150, pieces).join("")
  const text = `${secrets[0]} ${block.repeat(pick([1, 1, 60]))} ${secrets[0]}\n`
  const [script, mayBeCut] = pick(writers)
  const size = pick([7, 500, 70_000]) + Math.floor(text.length / 300)
  const cuts = Array.from({ length: Math.ceil(text.length / size) }, (_, at) => text.slice(at * size, (at + 1) * size))
  const options = {
    secrets: secrets.map((secret) => pick([secret, Redacted.make(secret)])),
    env: { SIZE: `${size}`, PAUSE: pick(["0", ".1", "30"]) },
    stdin: script === "cat" ? Stream.rechunk(Stream.fromArray(cuts), pick([1, 9])) : "",
    log: pick([undefined, false, false]),
    maxBuffer: pick([undefined, undefined, undefined, 5000]),
  }
  const pace = pick([Effect.void, Effect.yieldNow, Effect.sleep(1)])
  return { secrets, text, script: `${script}\ntail -n 1 data >&2`, mayBeCut, options, pace, blocks: pick([0, 0, 15]) }
}

const play = Effect.fnUntraced(function* (shell, cwd, channel, { script, options: given, pace }, shown) {
  const options = { ...given, cwd }
  const bytes = (stream) =>
    Effect.map(Stream.runCollect(Stream.tap(stream, () => pace)), (all) => Buffer.concat(all).toString())
  const lines = (stream) => Effect.map(Stream.runCollect(stream), (all) => `${all.join("\n")}\n`)
  const displayOf = (result) => shown.push(result, inspect(result), Schema.encodeSync(Result)(result))
  if (channel === "string") return `${yield* shell.string(script, options)}\n`
  if (channel === "stream") return yield* bytes(shell.stream(script, options))
  if (channel === "lines") return yield* lines(shell.lines(script, options))
  if (channel === "run") {
    const result = yield* shell.run(script, { ...options, onLine: ({ text }) => shown.push(text) })
    displayOf(result)
    // A `run` reports a cut as a value.
    if (result.cutOff?.includes("stdout")) return yield* Effect.fail({ reason: "CutOff" })
    return yield* Effect.try({ try: () => result.stdout, catch: (error) => error })
  }
  const job = yield* shell.start(script, options)
  const ofStdout = Stream.filter(job.lines, ({ stream }) => stream === "stdout")
  const read = channel === "job.stdout" ? bytes(job.stdout) : lines(Stream.map(ofStdout, ({ text }) => text))
  const exit = yield* Effect.exit(read)
  displayOf(yield* job.wait)
  const { text, data } = yield* job.read()
  shown.push(
    text,
    Buffer.from(data).toString(),
    (yield* job.tail(3)).text,
    yield* job.search("a"),
    yield* bytes(job.output),
  )
  shown.push(yield* job.waitFor({}))
  return yield* exit
})

const channels = ["string", "stream", "lines", "run", "job.stdout", "job.lines"]

describe.each(engines.map(({ name }) => name).slice(transport ? -1 : 0))("on the %s engine", (engine) => {
  it.live.each(channels)("%s is exact or fails, and nothing that is displayed holds a secret", (channel) =>
    Effect.flatMap(Effect.scope, () => {
      const source = random(channels.indexOf(channel) * 7919 + Number(process.env.SEED ?? 23))
      return withServices(servicesOn({ engine }), function* ({ shell, jobs, folder, logged }) {
        let exact = 0
        for (let round = 0; round < 8; round++) {
          const [story, shown, spans] = [storyOf(source), [], []]
          const tracer = Tracer.make({ span: (options) => spans[spans.push(new Tracer.NativeSpan(options)) - 1] })
          writeFileSync(join(folder, "data"), story.text)
          const blocking = setInterval(() => block(story.blocks), 5)
          const exit = yield* play(shell, folder, channel, story, shown).pipe(
            Effect.tapError((error) => Effect.sync(() => shown.push(error, inspect(error)))),
            Effect.scoped,
            Effect.withTracer(tracer),
            Effect.exit,
          )
          clearInterval(blocking)

          const what = `round ${round}: ${story.script}`
          if (Exit.isSuccess(exit)) expect(exit.value === story.text && ++exact > 0, what).toBe(true)
          else {
            const isCapped = Buffer.byteLength(story.text) > story.options.maxBuffer
            const allowed = [...(story.mayBeCut ? ["CutOff"] : []), ...(isCapped ? ["Truncated", "TooLate"] : [])]
            expect(allowed, what).toContain(exit.cause.reasons[0].error?.reason)
          }
          const infos = yield* jobs.list()
          const logs = infos.flatMap(({ logPath }) => (logPath ? [join(logPath, "..")] : [])).slice(0, 1)
          const files = logs.flatMap((logs) => readdirSync(logs).map((name) => readFileSync(join(logs, name), "utf8")))
          const all = JSON.stringify([shown, infos, files, logged, spans.map(({ attributes }) => [...attributes])])
          const parts = story.secrets.flatMap((secret) => [secret.slice(0, 9), secret.slice(-9)])
          expect(
            parts.filter((part) => all.includes(part)),
            what,
          ).toEqual([])
        }
        expect(exact).toBeGreaterThan(2)
      })
    }),
  )
})
