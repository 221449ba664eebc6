// Pipelines and files, through Shell.
import { existsSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { pathToFileURL } from "node:url"
import { expect } from "@effect/vitest"
import { Effect, Redacted, Schema, Stream } from "effect"
import { pipeline, Result, sh } from "effect-custody"
import { alive } from "../support/machine.ts"
import { onEachEngine } from "../support/services.ts"

onEachEngine((test) => {
  test("a pipeline is a command like any other", function* ({ shell }) {
    expect(yield* shell.string(pipeline(["seq", "99"], "gzip | gunzip", sh`grep -c -e ${"9"}`))).toBe("19")
    expect(yield* shell.string(pipeline(pipeline(["cat"], ["rev"]), pipeline(["tr", "a", "b"])), { stdin: "ca" })).toBe(
      "bc",
    )
    expect(yield* Stream.runCollect(shell.lines(pipeline(["seq", "3"], ["sort", "-r"])))).toEqual(["3", "2", "1"])
    const wrap = (argv) => ["env", "WRAPPED=yes", ...argv]
    expect(yield* shell.string(pipeline("echo $WRAPPED", "cat; echo $WRAPPED"), { wrap })).toBe("yes\nyes")
  })

  test("what passes between stages is whole, and neither logged nor redacted", function* ({ shell }) {
    const secret = Redacted.make("made-up-token")
    const result = yield* shell.run(
      pipeline(sh`echo ${secret}; head -c 30000000 /dev/zero; echo a >&2`, "wc -c; echo b >&2"),
    )
    expect([Number(result.stdout), result.stderr, result.bytes < 99]).toEqual([30_000_014, "a\nb\n", true])
    expect(JSON.stringify(Schema.encodeSync(Result)(result))).not.toContain("made-up")
  })

  test("it ends as its last stage that failed, unless that only lost its reader", function* ({ shell }) {
    const endings = Effect.fnUntraced(function* (...commands) {
      const { exitCode, signal, stages } = yield* shell.run(pipeline(...commands))
      return [exitCode ?? signal, ...stages.map(({ exitCode, signal }) => exitCode ?? signal)]
    })
    expect(yield* endings("exit 3", "cat; exit 4", ["cat"])).toEqual([4, 3, 4, 0])
    expect(yield* endings("kill -KILL $$", ["cat"])).toEqual(["SIGKILL", "SIGKILL", 0])
    expect(yield* endings(["yes"], "cat; exit", ["head", "-n", "1"])).toEqual([0, "SIGPIPE", 141, 0])
    expect(yield* endings(["true"], "kill -PIPE $$")).toEqual(["SIGPIPE", 0, "SIGPIPE"])
    expect((yield* Effect.flip(shell.string(pipeline("echo oops >&2; exit 3", ["cat"])))).message).toBe(
      'The command "echo oops >&2; exit 3 | cat" exited with code 3 in stage 1.\noops',
    )
  })

  test("a stop ends every stage, and a stage that cannot start is named", function* ({ shell }) {
    const job = yield* shell.start(pipeline(["sleep", "60"], ["sleep", "61"]))
    expect((yield* job.processes).map(({ command }) => command).sort()).toEqual(["sleep 60", "sleep 61"])
    const { status, stages } = yield* job.stop()
    expect([status, ...stages.map(({ signal, pid }) => [signal, alive(pid)])]).toEqual([
      "stopped",
      ["SIGTERM", false],
      ["SIGTERM", false],
    ])

    const failure = (command, options) => Effect.flip(shell.run(command, options))
    expect(yield* failure(pipeline(["sleep", "60"], ["no-such-stage"]))).toMatchObject({
      reason: "NotFound",
      message: expect.stringContaining('"no-such-stage"'),
    })
    expect((yield* failure(pipeline("true", []))).message).toMatch(/^Stage 2: Invalid command/)
    expect([(yield* failure(pipeline())).field, (yield* failure(pipeline("a", "b"), { pty: true })).reason]).toEqual([
      "command",
      "Pipeline",
    ])
  })

  test("files are handed to the child, from its working directory", function* ({ shell, folder: cwd }) {
    const read = (name) => readFileSync(join(cwd, name), "utf8")
    writeFileSync(join(cwd, "in"), "input\n")
    writeFileSync(join(cwd, "out"), "a long old text")
    const script = "cat; test -f /dev/stdout && echo error >&2"
    const files = {
      cwd,
      stdin: { file: "in" },
      stdout: { file: pathToFileURL(join(cwd, "out")) },
      stderr: { file: "err" },
    }
    const job = yield* shell.start(script, files)
    expect([yield* job.wait, read("out"), read("err")]).toMatchObject([{ exitCode: 0, bytes: 0 }, "input\n", "error\n"])
    expect((yield* Effect.flip(Stream.runDrain(job.stdout))).reason).toBe("Redirected")
    yield* shell.run(pipeline(["cat"], script), { ...files, stdout: { file: "out", append: true }, stderr: "merge" })
    expect(read("out")).toBe("input\ninput\nerror\n")
    expect((yield* shell.run("echo out; echo err >&2", { stdout: "ignore" })).text).toBe("err\n")
    expect((yield* shell.run("echo out; echo err >&2", { stderr: "ignore" })).text).toBe("out\n")
  })

  test("a start that is refused names the cause, and touches no file", function* ({ shell, folder: cwd }) {
    writeFileSync(join(cwd, "old"), "kept")
    yield* shell.start(["sleep", "60"], { name: "taken" })
    const files = { cwd, stdout: { file: "old" }, stderr: { file: "new" } }
    const refusal = (command, options = {}) => Effect.flip(shell.run(command, { ...files, ...options }))
    const errors = yield* Effect.all([
      refusal(["cat"], { stdin: { file: "missing" } }),
      refusal(["no-such-program"]),
      refusal(pipeline("true", ["no-such-program"])),
      refusal(["true"], { name: "taken" }),
      refusal(["true"], { pty: true }),
      refusal(["true"], { stdin: { file: "old", append: true } }),
      refusal(["true"], { stdout: { file: "old", apend: true } }),
    ])
    expect(errors.map(({ reason, field }) => reason ?? field)).toEqual([
      "BadFile",
      "NotFound",
      "NotFound",
      "NameTaken",
      "stdout",
      "stdin",
      "stdout.apend",
    ])
    expect(errors[0].message).toContain("missing")
    expect((yield* Effect.flip(shell.string("true", files))).field).toBe("stdout")
    expect([readFileSync(join(cwd, "old"), "utf8"), existsSync(join(cwd, "new"))]).toEqual(["kept", false])
  })

  test("one file cannot be both appended to and truncated", function* ({ shell, folder: cwd }) {
    writeFileSync(join(cwd, "old"), "kept")
    for (const append of [true, false]) {
      const files = { cwd, stdout: { file: "old", append }, stderr: { file: "./old", append: !append } }
      expect((yield* Effect.flip(shell.run(["true"], files))).reason).toBe("BadFile")
    }
    expect(readFileSync(join(cwd, "old"), "utf8")).toBe("kept")
  })
})
