// An exact stream is whole or fails, however its job ends and whoever has joined it.
import { expect } from "@effect/vitest"
import { Effect, Fiber, Stream } from "effect"
import { until } from "../support/machine.ts"
import { onEachEngine } from "../support/services.ts"

onEachEngine((test) => {
  test("a job that was stopped or killed is no whole input for another", function* ({ shell }) {
    const stopped = yield* shell.start("seq 5; sleep 60")
    yield* Effect.andThen(stopped.waitFor({ text: "5" }), stopped.stop())
    const killed = yield* shell.start("seq 5; kill -KILL $$")
    for (const stdin of [stopped, killed].flatMap((job) => [job.stdout, Stream.map(job.lines, ({ text }) => text)])) {
      expect(yield* shell.run("wc -l", { stdin })).toMatchObject({ stopReason: "input", stdout: "" })
    }
    expect(yield* Stream.runCollect(killed.lines)).toHaveLength(5)
    expect(Number(yield* shell.string("wc -l", { stdin: (yield* shell.start("seq 5; exit 1")).stdout }))).toBe(5)
  })

  test("bytes that could begin a character are not held back while the job runs", function* ({ shell }) {
    const called = []
    const onOutput = ({ data }) => Effect.sync(() => called.push(...data))
    const job = yield* shell.start(["cat"], { encoding: "bytes", onOutput })
    const read = []
    yield* Effect.forkScoped(Stream.runForEach(job.stdout, (data) => Effect.sync(() => read.push(...data))))
    yield* job.write(Uint8Array.of(1, 2, 0xc3))
    yield* until(() => read.length === 3 && called.length === 3)
    yield* Effect.andThen(job.write(Uint8Array.of(0xa9, 0xe2)), job.endInput)
    const all = [1, 2, 0xc3, 0xa9, 0xe2]
    expect([[...(yield* job.wait).stdoutBytes], called]).toEqual([all, all])
  })

  test("what was held back is not lost when leftovers are adopted", function* ({ shell, terminals, folder: cwd }) {
    const options = { cwd, leftovers: "adopt", secrets: ["supersecretvalue"] } as const
    const chunks = yield* Stream.runCollect(shell.stream("printf 'ab\\303'; sleep 60 >/dev/null 2>&1 &", options))
    expect(Buffer.concat(chunks).toString("hex")).toBe("6162c3")
    expect(yield* shell.string("printf 'hello super'; sleep 60 >/dev/null 2>&1 &", options)).toBe("hello super")

    const finishing = "for n in $(seq 3000); do [ -e go ] && break; sleep .01; done; echo secretvalue end"
    const { stdout, text, leftovers } = yield* shell.run(`printf 'hello super'; (${finishing}) &`, options)
    yield* shell.run("touch go", { cwd })
    const rest = yield* (yield* terminals.get(leftovers[0].jobId)).wait
    expect([stdout, rest.stdout]).toEqual(["hello super", "secretvalue end\n"])
    expect([text, rest.text]).toEqual(["hello [REDACTED]", "[REDACTED] end\n"])
  })

  test("a stream fails if a leftover that could still write to it is stopped", function* ({ shell }) {
    const late = "(sleep 60; echo b) & echo a"
    expect(yield* Effect.flip(Stream.runDrain(shell.lines(late)))).toMatchObject({
      _tag: "OutputLost",
      reason: "CutOff",
    })
    expect((yield* Effect.flip(Stream.runDrain(shell.stream(`${late}; exit 3`)))).reason).toBe("ExitCode")
    expect((yield* shell.run("wc -l", { stdin: (yield* shell.start(late)).stdout })).stopReason).toBe("input")
    expect(yield* Stream.runCollect(shell.lines("sleep 60 >/dev/null & echo a"))).toEqual(["a"])
    expect(yield* shell.string("sleep 60 >/dev/null & echo a")).toBe("a")
    expect(yield* Effect.flip(shell.string(late))).toMatchObject({ _tag: "CommandFailed", reason: "CutOff" })
    expect((yield* Effect.flip(Stream.runDrain((yield* shell.start(late)).stdout))).reason).toBe("CutOff")
    expect(yield* shell.run(late)).toMatchObject({ exitCode: 0, stdout: "a\n", cutOff: ["stdout", "stderr"] })
  })

  test("a slow reader does not use up the linger", function* ({ shell }) {
    let bytes = 0
    const slowAtFirst = ({ length }) => Effect.map(Effect.sleep(bytes === 0 ? 1500 : 0), () => (bytes += length))
    yield* Stream.runForEach(shell.stream("head -c 20000000 /dev/zero &", { linger: 1000 }), slowAtFirst)
    expect(bytes).toBe(2e7)
  })

  test("a string cannot join a job whose stdout goes elsewhere", function* ({ shell, folder: cwd }) {
    for (const [key, stdout] of Object.entries({ file: { file: "out" }, ignored: "ignore" })) {
      yield* shell.run("echo hi", { cwd, key, stdout })
      expect((yield* Effect.flip(shell.string("echo hi", { cwd, key }))).reason).toBe("KeyConflict")
    }
  })

  test("a keyed stream keeps limits.streamBytes for those who join it", function* ({ shell }) {
    const lines = Stream.runCount(shell.lines("seq 100000", { key: "k" }))
    expect([yield* lines, yield* lines]).toEqual([100_000, 100_000])
    expect(yield* shell.string("seq 100000", { key: "k" })).toHaveLength(588_894)
  })

  test("a keyed stream that is interrupted as it starts does not hold up those who joined it", function* ({ shell }) {
    const [script, options] = ["head -c 10000000 /dev/zero", { key: "k", timeout: "20 seconds" }]
    const first = yield* Effect.forkChild(Stream.runDrain(shell.stream(script, options)), { startImmediately: true })
    const second = yield* Effect.forkChild(shell.run(script, options), { startImmediately: true })
    yield* Fiber.interrupt(first)
    expect(yield* Fiber.join(second)).toMatchObject({ status: "exited", bytes: 1e7 })
  })

  test("lines fails on bytes that are not valid in another encoding", function* ({ shell }) {
    const seen = []
    const lines = shell.lines("printf '\\202\\240\\na\\377\\377b\\n'", { encoding: "shift_jis" })
    const failure = yield* Effect.flip(Stream.runForEach(lines, (line) => Effect.sync(() => seen.push(line))))
    expect([failure.reason, seen]).toEqual(["NotText", ["あ"]])
    expect(yield* Stream.runCollect(shell.lines("printf '\\357\\277\\275'"))).toEqual(["\uFFFD"])
  })

  test("the adopted leftovers of a string leave no log on disk", function* ({ shell, terminals, folder: cwd }) {
    const later = "for n in $(seq 3000); do [ -e go ] && break; sleep .01; done; echo token"
    yield* shell.string(`(${later}) &`, { cwd, leftovers: "adopt" })
    yield* shell.run("touch go", { cwd })
    const result = yield* (yield* terminals.get(terminals.snapshot()[0].id)).wait
    expect([result.text, result.logPath]).toEqual(["token\n", undefined])
  })
})
