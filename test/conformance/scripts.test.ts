// What a script needs: `exec`, `strict`, `with`, and callbacks that log as their caller does.
import { mkdirSync } from "node:fs"
import { join } from "node:path"
import { inspect } from "node:util"
import { expect } from "@effect/vitest"
import { Effect, Logger, Redacted, References, Stream } from "effect"
import { sh } from "effect-custody"
import { until } from "../support/machine.ts"
import { onEachEngine } from "../support/services.ts"
import { transport } from "../support/transports.ts"

onEachEngine((test) => {
  test("exec gives the result of a success, and fails on every other ending", function* ({ shell }) {
    expect(yield* shell.exec("echo out; echo err >&2")).toMatchObject({ exitCode: 0, stdout: "out\n", stderr: "err\n" })
    const failed = yield* Effect.flip(shell.exec("echo 'error TS2322'; exit 2"))
    expect(failed).toMatchObject({ _tag: "CommandFailed", reason: "ExitCode", result: { exitCode: 2 } })
    expect(failed.message).toMatch(/exited with code 2\.\nerror TS2322$/)
    const reasonOf = (command, options) => Effect.map(Effect.flip(shell.exec(command, options)), ({ reason }) => reason)
    expect([
      yield* reasonOf("kill -9 $$"),
      yield* reasonOf("trap 'exit 0' TERM; sleep 60", { timeout: 100 }),
      yield* reasonOf("sleep 60 >/dev/null &", { linger: 0 }),
      yield* reasonOf("echo hi", { onLine: () => Effect.fail("broken") }),
    ]).toEqual(["Signaled", "Stopped", "CutOff", "Callback"])
  })

  test("an error that nobody catches shows its message, and not all of the output", function* ({ shell }) {
    const job = yield* shell.start("seq 1000")
    const errors = [yield* Effect.flip(shell.exec("seq 1000; exit 1")), yield* Effect.flip(job.expect({ text: "x" }))]
    // An error that has crossed from another process is decoded with ordinary fields.
    for (const error of transport ? errors.slice(0, 1) : errors) {
      // This is how Node prints it.
      const printed = inspect(error, { customInspect: false })
      expect(printed).toContain("\n1000\n")
      expect(printed).not.toContain("'500\\n'")
      expect(JSON.stringify(error)).toContain("\\n500\\n")
    }
  })

  test("exec takes output that is large or not text, which its result guards", function* ({ shell }) {
    const result = yield* shell.exec("printf '\\377'; seq 1000", { maxBuffer: 1024 })
    expect(() => result.stdout).toThrow(/not whole/)
  })

  test("strict ends a script at its first failure, also within a pipe", function* ({ shell }) {
    const endings = (options) =>
      Effect.forEach(["false; echo on", "(exit 3) | cat; echo on", sh`grep -q x <<<${"y"}; echo on`], (command) =>
        Effect.map(shell.run(command, options), ({ exitCode, stdout }) => `${exitCode} ${stdout}`),
      )
    expect(yield* endings({})).toEqual(["0 on\n", "0 on\n", "0 on\n"])
    expect(yield* endings({ strict: true })).toEqual(["1 ", "3 ", "1 "])
    expect((yield* shell.run(":\nno-such-program", { strict: true })).stderr).toContain("line 2")
    expect(yield* shell.with({ strict: true }).string("1 + 1", { shell: [process.execPath, "-p"] })).toBe("2")
  })

  test("with sets defaults, which add up as a command's options do", function* ({ shell, folder }) {
    mkdirSync(join(folder, "a/b"), { recursive: true })
    const tagging = (tag) => (argv) => ["sh", "-c", `echo ${tag}; exec "$@"`, "sh", ...argv]
    const outer = shell.with({ cwd: folder, env: { A: "1", B: Redacted.make("made-up") }, wrap: tagging("outer") })
    const inner = outer.with({ cwd: "a", env: { A: "2", C: "3" }, strict: true, wrap: tagging("inner") })
    const { text } = yield* inner.exec("pwd; echo $A $B $C", { cwd: "b", env: { C: "4" } })
    expect(text).toBe(`outer\ninner\n${folder}/a/b\n2 [REDACTED] 4\n`)
    expect((yield* inner.run("false; :")).exitCode).toBe(1)
    expect([yield* outer.string("false; echo $A$C"), yield* shell.string("echo $A")]).toEqual(["outer\n1", ""])
    for (const bad of [{ cwd: 1 }, { name: "one" }])
      expect((yield* Effect.flip(shell.with(bad).run("true"))).field).toBe(`defaults.${Object.keys(bad)[0]}`)
  })

  test("a default of inherit gives way to a command that needs its output", function* ({ shell }) {
    const lines = []
    yield* shell.with({ stdio: "inherit" }).exec("echo seen", { onLine: ({ text }) => lines.push(text) })
    yield* shell
      .with({ stdio: "inherit" })
      .with({ onLine: ({ text }) => lines.push(text) })
      .exec("echo too")
    expect(lines).toEqual(["seen", "too"])
  })

  test("callbacks and stdin log as their caller does, until the handoff", function* ({ shell, logged }) {
    const own = []
    const logger = Logger.make(({ message, fiber }) =>
      own.push(`${String(message)} ${String(fiber.getRef(References.CurrentLogAnnotations).request)}`),
    )
    const handler = (effect) => effect.pipe(Effect.annotateLogs({ request: 7 }), Effect.provide(Logger.layer([logger])))
    const onLine = ({ text }) => Effect.log(text)
    const stdin = Stream.fromEffect(Effect.as(Effect.log("input"), "ran"))
    yield* handler(shell.exec("cat", { onLine, stdin }))
    const stopped = shell.start("trap 'echo bye; exit' TERM; echo up; sleep 60 & wait", {
      onLine,
      ready: { text: "up" },
    })
    yield* handler(Effect.scoped(stopped))
    expect(own.splice(0)).toEqual(["input 7", "ran 7", "up 7", "bye 7"])

    const job = yield* handler(shell.start(["cat"], { onLine }))
    yield* Effect.andThen(
      job.write("before\n"),
      until(() => own.length > 0),
    )
    yield* Effect.andThen(job.detach, job.write("after\n"))
    yield* until(() => logged.includes("Info: after"))
    expect(own).toEqual(["before 7"])
  })
})
