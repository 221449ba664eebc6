import { existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { expect } from "@effect/vitest"
import { Effect, Redacted, Stream, Tracer } from "effect"
import { Shell, sh } from "effect-custody"
import { until } from "../support/machine.ts"
import { onEachEngine, servicesOn } from "../support/services.ts"

const MiB = 1024 * 1024
const textOf = (stream) => Stream.mkString(Stream.decodeText(stream))
const sizeOf = (folder) => readdirSync(folder).reduce((sum, name) => sum + statSync(join(folder, name)).size, 0)

onEachEngine((test, engine) => {
  test("any number of readers get all output after the exit", function* ({ shell }) {
    const job = yield* shell.start("echo out; echo err >&2; exit 3")
    const early = yield* textOf(job.output)
    expect(yield* job.wait).toMatchObject({ exitCode: 3, stdout: "out\n", stderr: "err\n" })
    const late = [yield* textOf(job.output), yield* textOf(job.output), (yield* job.read({ cursor: 0 })).text]
    expect(early.split("\n").sort()).toEqual(["", "err", "out"])
    expect(late).toEqual([early, early, early])
  })

  test("merged stderr keeps its order", function* ({ shell }) {
    const result = yield* shell.run("for i in 1 2 3; do echo o$i; echo e$i >&2; done", { stderr: "merge" })
    expect(result).toMatchObject({ stdout: "o1\ne1\no2\ne2\no3\ne3\n", stderr: "" })
  })

  test("a gigabyte is counted, and the caps hold", function* ({ shell }) {
    const result = yield* shell.run("head -c 1000000000 /dev/zero")
    expect(result).toMatchObject({ exitCode: 0, bytes: 1e9, stdoutOmittedBytes: 1e9 - 16 * MiB })
    expect(result.text).not.toContain("\0")
    expect(sizeOf(dirname(result.logPath))).toBeLessThanOrEqual(64 * MiB)
  })

  test("a flood does not keep the host from other work", function* ({ shell }) {
    const flood = yield* shell.start(["yes"], { timeout: "50 seconds" })
    yield* flood.waitFor({ text: "y\ny\n" })
    expect(yield* shell.string("echo alive")).toBe("alive")
    const result = yield* flood.stop()
    expect([result.stopReason, result.bytes]).toEqual(["requested", result.cursor])
  })

  test("long output keeps its head and its tail, and the log has it all", function* ({ shell }) {
    const result = yield* shell.run("seq 1 500000; echo FAILED; exit 1")
    expect(result).toMatchObject({ exitCode: 1, bytes: 3388902, droppedBytes: 0 })
    const [head, tail] = result.text.split(`\n[... ${result.omittedBytes} bytes omitted ...]\n`)
    expect([head.slice(0, 4), tail.slice(-14)]).toEqual(["1\n2\n", "500000\nFAILED\n"])
    expect(head.length + result.omittedBytes + tail.length).toBe(3388902)
    expect(result.text.length).toBeLessThanOrEqual(50 * 1024)
    expect(readFileSync(result.logPath, "utf8") === result.stdout).toBe(true)
    expect([result.logPath, dirname(result.logPath)].map((path) => statSync(path).mode & 0o777)).toEqual([0o600, 0o700])
  })

  test("a character that is split between writes stays whole", function* ({ shell }) {
    const job = yield* shell.start(String.raw`printf '\344\270'; echo >&2; read; printf '\255\n'`)
    const { cursor } = yield* job.waitFor({ text: "\n" })
    expect((yield* job.read()).text).toBe("\n")
    yield* job.write("\n")
    expect(yield* job.wait).toMatchObject({ stdout: "中\n", text: "\n中\n", lossy: false })
    expect((yield* job.read({ cursor })).text).toBe("中\n")
  })

  test("another encoding is decoded on request, and otherwise kept as bytes", function* ({ shell }) {
    const script = String.raw`echo ok; printf '\326\320\316\304\n'`
    expect(yield* shell.run(script, { encoding: "gbk" })).toMatchObject({
      stdout: "ok\n中文\n",
      lossy: false,
      bytes: 8,
    })
    const result = yield* shell.run(script)
    expect([result.lossy, Buffer.from(result.stdoutBytes).toString("hex")]).toEqual([true, "6f6b0ad6d0cec40a"])
    expect((yield* Effect.flip(shell.string(script))).reason).toBe("NotText")
    expect((yield* shell.run("printf ab", { encoding: "bytes" })).stdoutBytes).toEqual(new Uint8Array([97, 98]))
  })

  test("redraws collapse to the last", function* ({ shell }) {
    const script = String.raw`for i in $(seq 500); do printf '\r\033[K\033[32m%s/500\033[0m' $i; done; printf '\r\nok\r\n'`
    expect((yield* shell.run(script)).text).toBe("500/500\nok\n")
  })

  test("names that end in NUL stay apart, and an archive is one line", function* ({ shell, folder }) {
    const names = yield* shell.run("touch a 'b c'; find . -type f -print0 | sort -z", { cwd: folder })
    expect(names.text).toBe("./a\n./b c\n")
    expect((yield* shell.run("seq 100000 | gzip")).text).toBe("[... binary data ...]\n")
  })

  test("a warning survives megabytes of progress", function* ({ shell }) {
    const frames = String.raw`printf 'working: %s\n\033[A\033[J' $(seq 100000)`
    const result = yield* shell.run(`${frames}; echo warning; ${frames}; echo done`)
    expect([result.text, result.bytes > 4e6]).toEqual(["warning\ndone\n", true])
  })

  test("a secret that is split by a pause is masked everywhere", function* ({ shell, jobs }) {
    const secret = "made-up-t0ken-value"
    const spans = []
    const tracer = Tracer.make({ span: (options) => spans[spans.push(new Tracer.NativeSpan(options)) - 1] })
    const options = { env: { T: Redacted.make(secret) } }
    const script = `printf %s \${T:0:6}; sleep .2; echo \${T:6}; printf $T | base64 >&2; exit 1 # ${secret}`
    const seen = yield* Effect.gen(function* () {
      const failed = yield* Effect.flip(shell.string(script, options))
      expect(failed.result.stdout).toBe(`${secret}\n`)
      expect(JSON.parse(JSON.stringify(failed.result))).toMatchObject({
        stdout: "[REDACTED]\n",
        stderr: "[REDACTED]\n",
        redacted: 2,
      })
      const job = yield* shell.start(script, { ...options, pty: true })
      const result = yield* job.wait
      const missing = yield* Effect.flip(shell.run([`/no/${secret}`], options))
      const coloured = yield* shell.run(sh`echo ${options.env.T} | grep --color=always t0ken`)
      const logs = [failed.result, result].map(({ logPath }) => readFileSync(logPath, "utf8"))
      return [failed, failed.message, result, yield* job.screen, missing.message, coloured, logs, yield* jobs.list()]
    }).pipe(Effect.withTracer(tracer))
    expect(spans.map(({ name }) => name)).toEqual(["Shell.string", "Shell.start", "Shell.run", "Shell.run"])
    expect(spans[0].attributes.get("process.exit.code")).toBe(1)
    const everything = JSON.stringify([
      seen,
      spans.map(({ attributes, status }) => [[...attributes], String(status.exit)]),
    ])
    expect(everything).not.toMatch(/made-u|ken-value/)
  })

  test("a prompt that ends like the start of a secret does not stall", function* ({ shell }) {
    const job = yield* shell.start("printf 'Type: ma'; read; echo de-up-value", { secrets: ["made-up-value"] })
    expect((yield* job.waitFor({ text: "Type: ma" })).reason).toBe("text")
    yield* job.write("\n")
    expect((yield* job.wait).text).toBe("Type: ma[REDACTED]\n")
  })

  test(
    "twenty floods stay within their caps, keep their newest output, and count the rest",
    function* ({ shell }) {
      const start = () => Effect.tap(shell.start("echo first; yes | head -c 8000000; echo last"), (job) => job.wait)
      const floods = yield* Effect.forEach(Array(20).fill(0), start, { concurrency: 20 })
      for (const job of floods) {
        const [result, read] = [yield* job.wait, yield* job.read()]
        expect(statSync(result.logPath).size).toBeLessThanOrEqual(MiB)
        expect([read.data.length + read.droppedBytes, read.droppedBytes]).toEqual([8_000_011, result.droppedBytes])
        expect(read.text.slice(0, 6) + read.text.slice(-5)).toBe("first\nlast\n")
        expect(readFileSync(result.logPath, "utf8") === read.text).toBe(true)
      }
    },
    { limits: { logBytes: MiB, streamBytes: 1024 } },
  )

  test(
    "all logs together stay within their cap",
    function* ({ shell }) {
      const start = () => shell.start("yes | head -c 3000000; echo last; read")
      const floods = yield* Effect.forEach(Array(8).fill(0), start)
      for (const job of floods) yield* job.waitFor({ text: "last" })
      expect(sizeOf(dirname((yield* floods[0].info).logPath))).toBeLessThanOrEqual(2 * MiB)
    },
    { limits: { logBytes: MiB, totalLogBytes: 2 * MiB } },
  )

  test("a log folder that is deleted or unusable costs no job and no output", function* ({ shell, folder }) {
    const job = yield* shell.start("echo one; read; echo two; read")
    rmSync(dirname((yield* job.waitFor({ text: "one" })).info.logPath), { recursive: true })
    yield* job.write("\n")
    expect((yield* job.waitFor({ text: "two" })).output).toBe("one\ntwo\n")
    expect(readFileSync((yield* shell.run("echo next")).logPath, "utf8")).toBe("next\n")

    writeFileSync(join(folder, "file"), "")
    const unusable = Effect.provide(servicesOn({ engine, logDir: join(folder, "file/logs") }), { local: true })
    yield* Effect.gen(function* () {
      const job = yield* (yield* Shell).start("seq 400000")
      expect(yield* job.wait).toMatchObject({ exitCode: 0, diagnostics: [expect.stringContaining("ENOTDIR")] })
      const read = yield* job.read()
      expect([read.text.slice(0, 2), read.text.slice(-7), read.data.length + read.droppedBytes]).toEqual([
        "1\n",
        "400000\n",
        2688895,
      ])
    }).pipe(Effect.scoped, unusable)
  })

  for (const [when, script, finish] of [
    ["its linger", "echo up; { head -c 2000000 /dev/zero; touch done; } &", (job) => job.wait],
    [
      "its grace",
      "trap 'head -c 2000000 /dev/zero; touch done; exit' TERM; echo up; while :; do read -t 1; ((SECONDS < 60)) || exit; done",
      (job) => job.stop(),
    ],
  ] as const) {
    test(`a stalled onOutput does not make a writer spend ${when} on waiting`, function* ({ shell, folder }) {
      let taken = 0
      const onOutput = ({ data }) =>
        Effect.map(
          until(() => existsSync(join(folder, "done"))),
          () => (taken += data.length),
        )
      const job = yield* shell.start(script, { cwd: folder, onOutput, linger: "20 seconds", grace: "20 seconds" })
      yield* job.waitFor({ text: "up" })
      expect(yield* finish(job)).toMatchObject({ bytes: 2_000_003, leftovers: [], diagnostics: [] })
      expect(taken).toBe(2_000_003)
    })
  }

  test(
    "a slow onOutput gets every byte, whatever the caps",
    function* ({ shell }) {
      const chunks = []
      const onOutput = ({ data }) =>
        Effect.andThen(
          Effect.sleep(1),
          Effect.sync(() => chunks.push(data)),
        )
      yield* shell.run("seq 300000", { onOutput })
      const expected = Array.from({ length: 300000 }, (_, i) => `${i + 1}\n`).join("")
      expect(Buffer.concat(chunks).toString() === expected).toBe(true)
      expect((yield* Effect.flip(shell.string("seq 1000"))).reason).toBe("Truncated")
    },
    { limits: { logBytes: 4096, streamBytes: 1024 } },
  )
})
