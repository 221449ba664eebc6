// Data is exact, and display is masked.
import { randomUUID } from "node:crypto"
import { inspect } from "node:util"
import { expect } from "@effect/vitest"
import { Effect, Formatter, Redacted, Schema, Stream } from "effect"
import { Result } from "effect-custody"
import { onEachEngine } from "../support/services.ts"

const secret = "made-up-password"
const env = { PASSWORD: Redacted.make(secret) }

const thrownBy = (read) => {
  try {
    return read()
  } catch (error) {
    return error
  }
}

/** Every way in which a value is printed, logged or turned into JSON. */
const printed = (value) =>
  [inspect(value, { depth: 9 }), JSON.stringify(value), Formatter.format(value), Formatter.formatJson(value)].join()

onEachEngine((test) => {
  test("a secret comes back as data, and is masked wherever its result is displayed", function* ({ shell, logged }) {
    const script = `echo '{"image":"'$PASSWORD':16"}'; echo $PASSWORD >&2`
    const json = `{"image":"${secret}:16"}`
    expect(yield* shell.string(script, { env })).toBe(json)
    expect(yield* Stream.runCollect(shell.lines(script, { env }))).toEqual([json])
    const result = yield* shell.run(script, { env, encoding: "bytes" })
    const { stdout, stderr, stdoutBytes } = result
    expect([stdout, stderr, Buffer.from(stdoutBytes).toString()]).toEqual([`${json}\n`, `${secret}\n`, `${json}\n`])

    const encoded = Schema.encodeSync(Result)(result)
    expect([encoded.stderr, atob(encoded.stderrBytes)]).toEqual(["[REDACTED]\n", "[REDACTED]\n"])
    const failure = yield* Effect.flip(shell.string(`${script}; exit 1`, { env }))
    expect(failure.result.stderr).toBe(`${secret}\n`)
    const shown = [result, { ...result, mine: 1 }, [result], failure, encoded].map(printed).join() + failure.message
    // This is how Node reports an uncaught error.
    const crash = inspect(failure, { customInspect: false, depth: 9 })
    expect(shown + logged.join() + crash).not.toContain(secret)
    expect(crash).not.toMatch(/Uint8Array/)
    expect(JSON.parse(JSON.stringify({ ...result, mine: 1 }))).toMatchObject({ mine: 1, stderr: "[REDACTED]\n" })
  })

  test("a job that reads another's output masks that one's secrets", function* ({ shell }) {
    const source = shell.stream("echo token=$PASSWORD", { env })
    const { stdout } = yield* shell.start("echo token=$PASSWORD", { env })
    for (const stdin of [source, stdout, shell.stream("cat", { stdin: Stream.decodeText(source) })]) {
      const { result, message } = yield* Effect.flip(shell.string("cat; exit 1", { stdin }))
      expect([result.stdout, result.text]).toEqual([`token=${secret}\n`, "token=[REDACTED]\n"])
      expect(message + printed(result)).not.toContain(secret)
    }
  })

  test("a result without a secret in it is plain data", function* ({ shell }) {
    expect(structuredClone(yield* shell.run("echo hi", { env })).stdout).toBe("hi\n")
  })

  test("a capped stream throws when it is read, and still prints and encodes", function* ({ shell }) {
    const result = yield* shell.run("echo $PASSWORD; seq 1000; echo fine >&2", { env, maxBuffer: 256 })
    const lost = { _tag: "OutputLost", reason: "Truncated", message: expect.stringMatching(/maxBuffer.*stream.*file/) }
    expect(thrownBy(() => result.stdout)).toMatchObject(lost)
    expect(thrownBy(() => result.stdoutBytes)).toMatchObject(lost)
    expect(result.stderr).toBe("fine\n")
    expect(printed(result)).not.toContain(secret)
    const encoded = Schema.encodeSync(Result)(result)
    expect(encoded).toMatchObject({ stdout: expect.stringMatching(/^\[REDACTED]\n1\n/), stdoutOmittedBytes: 3654 })
    expect(thrownBy(() => Schema.decodeSync(Result)(encoded).stdout)).toMatchObject(lost)
    expect(Schema.encodeSync(Result)(Schema.decodeSync(Result)(encoded))).toEqual(encoded)

    const failing = shell.string("seq 1000", { maxBuffer: 256 })
    expect((yield* Effect.flip(failing)).reason).toBe("Truncated")
    // Effect compares the errors that it joins.
    const both = yield* Effect.exit(Effect.ensuring(failing, Effect.orDie(failing)))
    expect(both.cause.reasons).toHaveLength(2)
  })

  test("string takes more than run does by default", function* ({ shell }) {
    const text = "head -c 17000000 /dev/zero | tr '\\0' a"
    const result = yield* shell.run(text)
    expect(thrownBy(() => result.stdout)._tag).toBe("OutputLost")
    expect((yield* shell.string(text)).length).toBe(17_000_000)
  })

  test("what is not text fails a stream of lines, and only stdout counts for string", function* ({ shell }) {
    const job = yield* shell.start("printf 'caf\\351\\n'")
    expect((yield* Effect.flip(Stream.runDrain(job.lines))).reason).toBe("NotText")
    expect(yield* shell.string("printf '\\357\\277\\275'; printf '\\351' >&2")).toBe("\uFFFD")
  })

  test("a character that is split across two strings of stdin arrives whole", function* ({ shell }) {
    const stdin = Stream.rechunk(Stream.make("a\ud83d", "", "\ude00b"), 1)
    expect(yield* shell.string(["cat"], { stdin })).toBe("a😀b")
  })

  test("a word that names a mode elsewhere is refused as stdin", function* ({ shell }) {
    for (const stdin of ["ignore", "inherit", "pipe"]) {
      const { field, message } = yield* Effect.flip(shell.run(["cat"], { stdin }))
      expect([field, message]).toEqual(["stdin", expect.stringMatching(/""[^]*\/dev\/stdin[^]*Buffer\.from/)])
      expect(yield* shell.string(["cat"], { stdin: Buffer.from(stdin) })).toBe(stdin)
    }
  })

  test("a callback may be plain or async, and one that fails fails a string or a stream", function* ({ shell }) {
    const seen = []
    const later = async ({ text }) => void seen.push(await Promise.resolve(text))
    for (const onLine of [({ text }) => void seen.push(text), ({ text }) => seen.push(text), later]) {
      yield* shell.run("echo a; echo b", { onLine })
      expect(seen.splice(0)).toEqual(["a", "b"])
    }
    const broken = () => {
      throw new Error(`broken by ${secret}`)
    }
    for (const onLine of [broken, async () => broken(), () => Effect.fail(`broken by ${secret}`)]) {
      const failed = { reason: "Callback", message: expect.stringMatching(/onLine failed: .*broken by \[REDACTED]/) }
      expect(yield* Effect.flip(shell.string("echo a", { env, onLine }))).toMatchObject(failed)
      expect(yield* Effect.flip(Stream.runDrain(shell.lines("echo a", { env, onLine })))).toMatchObject(failed)
    }
  })

  test("a key stands for one environment, input and output", function* ({ shell }) {
    const stdin = Stream.make("a")
    const first = { key: "k", env: { A: "1", B: "2" }, stdin: "a" }
    const { id } = yield* shell.run(["cat"], first)
    process.env.CUSTODY_TEST_INHERITED = randomUUID()
    yield* Effect.addFinalizer(() => Effect.sync(() => delete process.env.CUSTODY_TEST_INHERITED))
    expect((yield* shell.run(["cat"], { ...first, env: { B: "2", A: "1" }, stdin: Buffer.from("a") })).id).toBe(id)
    for (const other of [
      { env: { A: "2", B: "2" } },
      { stdin: "b" },
      { stdin },
      { stdout: "ignore" },
      { secrets: ["a"] },
    ]) {
      expect((yield* Effect.flip(shell.run(["cat"], { ...first, ...other }))).reason).toBe("KeyConflict")
    }
    const streamed = yield* shell.run(["cat"], { key: "s", stdin })
    expect((yield* shell.run(["cat"], { key: "s", stdin })).id).toBe(streamed.id)
    expect((yield* Effect.flip(shell.run(["cat"], { key: "s", stdin: Stream.make("b") }))).reason).toBe("KeyConflict")
  })

  test("a long talk keeps its order while the host takes the pipes over", function* ({ shell }) {
    const job = yield* shell.start(["cat"])
    const lines = Array.from({ length: 300 }, (_, index) => `${index}`.repeat(index % 50 === 49 ? 30_000 : 1))
    const writes = Effect.forEach(lines, (line) => job.write(`${line}\n`), { concurrency: 3 })
    const [heard] = yield* Effect.all([Stream.runCollect(job.lines), Effect.andThen(writes, job.endInput)], {
      concurrency: 2,
    })
    expect(heard.map(({ text }) => text).join() === lines.join()).toBe(true)
  })
})
