// How a command is found, and what it is given.
import { once } from "node:events"
import { mkdirSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { text } from "node:stream/consumers"
import { Worker } from "node:worker_threads"
import { describe, expect, it } from "@effect/vitest"
import { Effect, Stream } from "effect"
import { ChildProcess, ChildProcessSpawner } from "effect/process"
import { pipeline, sh } from "effect-custody"
import * as Spawner from "effect-custody/spawner"
import { alive } from "../../../support/machine.ts"
import { act, kit, place, printed, shim, system, testOn, withHostEnv } from "../machine.ts"

const placeBash = (folder) => {
  for (const name of ["bash.exe", "msys-2.0.dll"]) place(`msys/usr/bin/${name}`, join(folder, name))
}

describe.each(["supervisor", "node"])("%s", (engine) => {
  const test = testOn(engine)

  test("sh values reach the bash of MSYS as text", function* ({ shell, folder }) {
    writeFileSync(join(folder, "a.cjs"), "")
    const values = [
      "*.cjs",
      "{1,2}",
      "it's",
      "\\\\",
      "~",
      "@a.cjs",
      "C:\\a\\\\b\\",
      "",
      'a"b',
      "中\n",
      "é\\".repeat(6000),
    ]
    const { stdout } = yield* shell.run(sh`printf '[%s]' ${values}`, { cwd: folder })
    expect(stdout).toBe(values.map((value) => `[${value}]`).join(""))
    expect(yield* shell.string(`: ${"x".repeat(9000)}; echo end`)).toBe("end")
  })

  test("no program is taken from the job's folder unless it is named by a path", function* ({ shell, folder }) {
    for (const name of ["bash", "act"]) place("bin/act.exe", join(folder, `${name}.exe`))
    writeFileSync(join(folder, "only-here.cmd"), "@echo here")
    const options = { cwd: folder, env: { PATH: `;${process.env.PATH};` } }
    expect(yield* shell.string("echo ${BASH_VERSION:+bash}", options)).toBe("bash")
    expect(yield* Effect.flip(shell.run(["only-here"], options))).toMatchObject({ reason: "NotFound" })
    expect(yield* shell.string(["./only-here"], options)).toBe("here")
  })

  test("a .cmd shim runs by either name, and the file for sh beside it does not", function* ({ shell, folder }) {
    const bin = join(folder, "a b (x) & y", "node_modules/.bin")
    mkdirSync(bin, { recursive: true })
    shim(join(bin, "npm.cmd"))
    writeFileSync(join(bin, "npm"), "#!/bin/sh\n")
    const args = ["run", "a b", "x&echo y", ""]
    for (const name of ["npm", "npm.cmd", "NPM.CMD"]) {
      const stdout = yield* shell.string([name, ...args], { cwd: join(bin, "../.."), preferLocal: true })
      expect(printed(stdout)).toEqual(args)
    }
  })

  test("cmd.exe runs a script as it is written, or refuses it", function* ({ shell }) {
    for (const cmd of ["cmd.exe", "CMD", join(system, "cmd.exe"), ["cmd.exe", "/c"]]) {
      expect(yield* shell.string('echo "a  b"&& echo c', { shell: cmd })).toBe('"a  b"\r\nc')
    }
    expect((yield* shell.run("exit 3", { shell: "cmd.exe" })).exitCode).toBe(3)
    const refusal = (script) =>
      Effect.map(Effect.flip(shell.run(script, { shell: "cmd.exe" })), ({ message }) => message)
    expect(yield* refusal("echo a\necho b")).toMatch(/line break/)
    expect(yield* refusal(`echo ${"x".repeat(9000)}`)).toMatch(/at most 8191/)
    expect(yield* refusal(sh`echo ${"value"}`)).toMatch(/need a POSIX shell/)
  })

  test("a variable is set and removed whatever its case", function* ({ shell }) {
    yield* withHostEnv({ Example_Kept: "old", Example_Gone: "old" })
    const env = { EXAMPLE_kept: "new", example_gone: undefined, path: join(kit, "bin") }
    const lines = (yield* shell.string(act`env`, { env })).split("\n")
    expect(lines.filter((line) => /^(example_|path=)/i.test(line))).toEqual(["EXAMPLE_kept=new", `path=${env.path}`])
  })

  test("bash is refused a file to append to, which it could not write, and can append by itself", function* ({
    shell,
    folder: cwd,
  }) {
    writeFileSync(join(cwd, "log"), "old\n")
    const log = { file: "log", append: true }
    for (const options of [{ stdout: log }, { stderr: log }]) {
      const error = yield* Effect.flip(shell.run("echo lost; echo lost >&2; true", { cwd, ...options }))
      expect(error).toMatchObject({ reason: "BadFile", message: expect.stringMatching(/MSYS.*>>/) })
    }
    yield* shell.run("echo script >>log", { cwd })
    yield* shell.run(act`out program`, { cwd, stdout: log })
    expect(readFileSync(join(cwd, "log"), "utf8")).toBe("old\nscript\nprogram")
  })

  test("a failed start names its cause", function* ({ shell, folder }) {
    writeFileSync(join(folder, "script.sh"), "#!/bin/sh\n")
    for (const [argv, options, reason] of [
      [["./none"], {}, "NotFound"],
      [["./script.sh"], {}, "NotExecutable"],
      [["true"], { cwd: join(folder, "none") }, "BadCwd"],
      [["true", "x".repeat(40_000)], {}, "TooLarge"],
      [["bash", "x".repeat(9000)], {}, "TooLarge"],
      [["true"], { stdin: { file: "none" } }, "BadFile"],
      [["true"], { pty: true }, "Pty"],
      [["true"], { uid: 0 }, "User"],
    ]) {
      expect((yield* Effect.flip(shell.run(argv, Object.assign({ cwd: folder }, options)))).reason).toBe(reason)
    }
  })
})

const test = testOn("auto")

test("auto chooses the supervisor", function* ({ shell }) {
  expect(yield* shell.run(["true"])).toMatchObject({
    engine: "supervisor",
    status: "exited",
    exitCode: 0,
    leftovers: [],
  })
})

test("the bash of WSL is passed over for Git's, and with no other the error names the cure", function* ({
  shell,
  folder,
}) {
  place("bin/act.exe", join(folder, "System32/bash.exe"))
  const nowhere = { ProgramFiles: folder, LOCALAPPDATA: folder }
  yield* withHostEnv({ ...nowhere, PATH: join(folder, "System32") })
  for (const options of [{}, { shell: "bash" }]) {
    const error = yield* Effect.flip(shell.run("echo hi", options))
    expect(error).toMatchObject({
      _tag: "SpawnError",
      reason: "NotFound",
      message: expect.stringContaining("Install Git for Windows"),
    })
  }
  place("bin/act.exe", join(folder, "Tools/cmd/git.exe"))
  placeBash(join(folder, "Tools/bin"))
  yield* withHostEnv({ PATH: `${join(folder, "System32")};${join(folder, "Tools/cmd")}` })
  expect(yield* shell.string("echo hi")).toBe("hi")
  placeBash(join(folder, "Git/bin"))
  yield* withHostEnv({ PATH: system })
  expect(yield* shell.string("echo hi")).toBe("hi")
})

it("a worker thread finds bash, although the names of its variables keep their case", async () => {
  const env = { Path: process.env.PATH, SYSTEMROOT: process.env.SystemRoot }
  const worker = new Worker(join(kit, "app.cjs"), { env, stdout: true })
  const [output] = await Promise.all([text(worker.stdout), once(worker, "exit")])
  expect(output).toBe("supervisor 42\n")
})

test("in a pipeline, only a bash that would write to the appended file is refused", function* ({ shell, folder }) {
  const options = { cwd: folder, stdout: { file: "log", append: true } }
  const first = pipeline("echo abc", act`upper`)
  for (const run of [
    shell.run(pipeline(act`out abc`, "echo last"), options),
    shell.run(first, { ...options, stderr: "merge" }),
  ])
    expect((yield* Effect.flip(run)).reason).toBe("BadFile")
  yield* shell.run(first, options)
  expect(readFileSync(join(folder, "log"), "utf8")).toBe("ABC\n")
})

test("a working directory that is too long for Windows is named as the cause", function* ({ shell, folder }) {
  const cwd = join(folder, ...Array(6).fill("d".repeat(50)))
  mkdirSync(cwd, { recursive: true })
  expect(yield* Effect.flip(shell.run(["true"], { cwd }))).toMatchObject({
    reason: "BadCwd",
    message: expect.stringContaining("258 characters"),
  })
})

test("PowerShell gets its own flags, and its script as one argument", function* ({ shell, folder }) {
  const script = 'Write-Output "a  b"'
  for (const name of ["powershell.exe", "pwsh"]) {
    const wrap = ([, ...words]) => ["args", ...words]
    const stdout = yield* shell.string(script, { shell: name, cwd: folder, wrap })
    expect(printed(stdout)).toEqual(["-NoProfile", "-NonInteractive", "-Command", script])
  }
})

test("string and lines drop the carriage return of a line's end, and the result keeps it", function* ({ shell }) {
  const options = { shell: "cmd.exe" }
  expect(yield* shell.string("echo hi", options)).toBe("hi")
  expect(yield* Stream.runCollect(shell.lines("echo a&& echo b", options))).toEqual(["a", "b"])
  expect((yield* shell.run("echo hi", options)).stdout).toBe("hi\r\n")
})

test("merged stderr keeps its order, on a pipe and in a file", function* ({ shell, folder }) {
  const expected = Array.from({ length: 200 }, (_, i) => `o${i + 1}\ne${i + 1}\n`).join("")
  expect((yield* shell.run(act`both 200`, { stderr: "merge" })).stdout).toBe(expected)
  const file = join(folder, "out")
  yield* shell.run(act`both 200`, { stdout: { file }, stderr: "merge" })
  expect(readFileSync(file, "utf8")).toBe(expected)
})

test("a stage that Windows cannot start is named, and no other stage has run", function* ({ shell, folder }) {
  writeFileSync(join(folder, "broken.exe"), "MZ, but no program")
  writeFileSync(join(folder, "old"), "old")
  const run = shell.run(pipeline(act`append old`, ["./broken"]), { cwd: folder, stdout: { file: "old" } })
  expect(yield* Effect.flip(run)).toMatchObject({
    reason: "NotExecutable",
    message: expect.stringContaining('"./broken"'),
  })
  expect(readFileSync(join(folder, "old"), "utf8")).toBe("old")
})

it.live("Effect's spawner runs cmd.exe, joins two commands, and sets a variable in any case", () =>
  Effect.gen(function* () {
    const spawner = yield* ChildProcessSpawner.ChildProcessSpawner
    expect(yield* spawner.string(ChildProcess.make('echo "a  b"', [], { shell: true }))).toBe('"a  b"\r\n')
    const piped = ChildProcess.pipeTo(ChildProcess.make("act", ["out", "abc"]), ChildProcess.make("act", ["upper"]))
    expect(yield* spawner.string(piped)).toBe("ABC")
    const env = { pAtH: join(kit, "bin") }
    const listed = yield* spawner.string(ChildProcess.make("act", ["env"], { env, extendEnv: true }))
    expect(listed.match(/^path=.*/gim)).toEqual([`pAtH=${env.pAtH}`])
  }).pipe(Effect.provide(Spawner.layer)),
)

test("a job with the host's own streams is contained too", function* ({ shell }) {
  const result = yield* shell.run(act`stray ${"sleep 30"} exit 4`, { stdio: "inherit" })
  expect(result).toMatchObject({ engine: "supervisor", exitCode: 4 })
  // A host without a console has none to share, and for the window of a new one Wine may start its desktop.
  const leftovers = result.leftovers.filter(({ command }) => !command.endsWith("explorer.exe' /desktop"))
  expect(leftovers).toMatchObject([{ command: "sleep 30", action: "stop" }])
  expect(alive(leftovers[0].pid)).toBe(false)
})
