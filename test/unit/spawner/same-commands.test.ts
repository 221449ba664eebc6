// The differential suite: what is run, where, with which environment, and how that fails.
import { mkdirSync, symlinkSync, writeFileSync } from "node:fs"
import { join, relative } from "node:path"
import { describe } from "@effect/vitest"
import { Effect, Redacted, Stream, Struct } from "effect"
import { ChildProcess, ChildProcessSpawner } from "effect/process"
import { failureOf, finish, same, sh, stdoutOf } from "./support.ts"

const { make } = ChildProcess

describe("commands", () => {
  same("both streams and the exit code", ["out\n", "err\n", 3], function* () {
    return yield* finish(sh("echo out; echo err >&2; exit 3"))
  })

  same("arguments stay as they are", "[a b][][$HOME][*][中][hidden]", function* () {
    return yield* stdoutOf(make("printf", ["[%s]", "a b", "", "$HOME", "*", "中", Redacted.make("hidden")]))
  })

  same("a template, with a prefix", "x y\n", function* () {
    return yield* stdoutOf(make`echo ${"x y"}`.pipe(ChildProcess.prefix`env`))
  })

  same("the pid is the leader's, and the handle is inspectable", [true, true], function* () {
    const handle = yield* sh("echo $$")
    const [line] = yield* finish(Effect.succeed(handle))
    return [Number(line) === handle.pid, JSON.stringify(handle) === `{"_id":"ChildProcessHandle","pid":${handle.pid}}`]
  })

  same("the service's helpers", [4, "a\nb\n", ["a", "b"], ["a", "b", "e"], ["a", "b"], "a\nb\n"], function* () {
    const spawner = yield* ChildProcessSpawner.ChildProcessSpawner
    const command = sh("echo a; echo b; echo e >&2; exit 4")
    return [
      yield* spawner.exitCode(command),
      yield* spawner.string(command),
      yield* spawner.lines(command),
      (yield* spawner.lines(command, { includeStderr: true })).sort(),
      yield* Stream.runCollect(spawner.streamLines(command)),
      yield* Stream.mkString(spawner.streamString(command)),
    ]
  })

  same("the helpers drain what they do not give", [0, "done\n"], function* () {
    const spawner = yield* ChildProcessSpawner.ChildProcessSpawner
    const command = sh("head -c 4000000 /dev/zero >&2; echo done")
    return [yield* spawner.exitCode(command), yield* spawner.string(command)]
  })

  same("cwd, absolute and relative, with a program relative to it", [true, true, "here\n"], function* (folder) {
    writeFileSync(join(folder, "tool"), "#!/bin/sh\necho here\n", { mode: 0o755 })
    return [
      (yield* stdoutOf(sh("pwd -P", { cwd: folder }))) === `${folder}\n`,
      (yield* stdoutOf(ChildProcess.setCwd(sh("pwd -P"), relative(".", folder)))) === `${folder}\n`,
      yield* stdoutOf(make("./tool", [], { cwd: folder })),
    ]
  })

  same("an executable without #! runs under sh", "bare one\n", function* (folder) {
    writeFileSync(join(folder, "bare"), 'echo bare "$1"\n', { mode: 0o755 })
    return yield* stdoutOf(make("bare", ["one"], { env: { PATH: folder } }))
  })

  same("shell: true, a path, and false", ["/bin/sh 2\n", "bash\n", "$0\n"], function* () {
    return [
      yield* stdoutOf(make("echo $0 $((1 + 1))", { shell: true })),
      yield* stdoutOf(make("echo ${BASH_VERSION:+bash}", { shell: "/bin/bash", stdin: "ignore" })),
      yield* stdoutOf(make("echo", ["$0"], { shell: false })),
    ]
  })

  same("detached decides the process group, and windowsHide nothing", [true, true, false], function* () {
    const leadsGroup = (options) =>
      Effect.map(stdoutOf(sh("echo $$ $(ps -o pgid= -p $$)", options)), (line) => /^(\d+) \1$/m.test(line))
    return yield* Effect.forEach([{}, { detached: true, windowsHide: true }, { detached: false }], leadsGroup)
  })
})

describe("the environment", () => {
  const environment = (options) =>
    Effect.map(stdoutOf(make("/usr/bin/env", ["-0"], options)), (listing) => {
      const entries = listing.split("\0").flatMap((entry) => (entry ? [/^([^=]*)=(.*)$/s.exec(entry).slice(1)] : []))
      return withoutMarker(Object.fromEntries(entries))
    })
  const withoutMarker = (env) => Struct.omit(env, ["EFFECT_CUSTODY_JOBS"])
  const differences = (env) => {
    const host = withoutMarker(process.env)
    return Object.keys({ ...host, ...env }).filter((name) => host[name] !== env[name])
  }

  same("is the host's by default, whatever cwd and extendEnv say", [[], []], function* (folder) {
    return [differences(yield* environment({ cwd: folder })), differences(yield* environment({ extendEnv: false }))]
  })

  same("is replaced by env", { A: "1", EMPTY: "", SECRET: "s3cret", LINES: "a\nb=c" }, function* () {
    return yield* environment({
      env: { A: "1", EMPTY: "", SECRET: Redacted.make("s3cret"), LINES: "a\nb=c", NONE: undefined },
    })
  })

  same("is extended by env, where undefined unsets", ["PATH", "ADDED"], function* () {
    return differences(yield* environment({ env: { ADDED: "1", PATH: undefined }, extendEnv: true }))
  })

  same("needs no PATH to find a system program", "1\n", function* () {
    return yield* stdoutOf(ChildProcess.setEnv(sh("echo $A"), { A: "1" }))
  })
})

describe("a start that fails", () => {
  const spawn = "ChildProcess.spawn"
  const cases = {
    "a missing program": [`NotFound ${spawn}`, () => make("no-such-program", [])],
    "a missing shell": [`NotFound ${spawn}`, () => make("true", { shell: "/no/such/shell" })],
    "a missing interpreter": [`NotFound ${spawn}`, (folder) => make(join(folder, "orphan"), [])],
    "a file that is not executable": [`PermissionDenied ${spawn}`, (folder) => make(join(folder, "file"), [])],
    "a folder": [`PermissionDenied ${spawn}`, (folder) => make(join(folder, "folder"), [])],
    "a path through a file": [`BadResource ${spawn}`, (folder) => make(join(folder, "file/x"), [])],
    "a loop of links": [`BadResource ${spawn}`, (folder) => make(join(folder, "loop"), [])],
    "an empty command": [`Unknown ${spawn}`, () => make("", [])],
    "a huge argument": [`Unknown ${spawn}`, () => make("true", ["x".repeat(3_000_000)])],
    "a missing cwd": ["NotFound FileSystem.access", (folder) => sh("", { cwd: join(folder, "missing") })],
    "an empty cwd": ["NotFound FileSystem.access", () => sh("", { cwd: "" })],
    "a cwd that is a file": [`BadResource ${spawn}`, (folder) => sh("", { cwd: join(folder, "file") })],
    "a NUL in the command": [`BadArgument ${spawn}`, () => make("a\0b", [])],
    "a NUL in an argument": [`BadArgument ${spawn}`, () => make("true", [Redacted.make("a\0b")])],
    "a NUL in a variable": [`BadArgument ${spawn}`, () => sh("", { env: { A: "a\0b" } })],
    "a shell with arguments": [`BadArgument ${spawn}`, () => make("echo", ["a"], { shell: true })],
    "a negative descriptor": [`BadArgument ${spawn}`, () => sh("", { stdout: -1 })],
    "a fractional descriptor": [`BadArgument ${spawn}`, () => sh("", { additionalFds: { fd3: 1.5 } })],
    "a descriptor that is not open": [`Unknown ${spawn}`, () => sh("", { stdin: 987 })],
  }
  for (const [name, [expected, command]] of Object.entries(cases)) {
    same(name, [expected, "next\n"], function* (folder) {
      writeFileSync(join(folder, "file"), "")
      writeFileSync(join(folder, "orphan"), "#!/no/such/interpreter\n", { mode: 0o755 })
      mkdirSync(join(folder, "folder"))
      symlinkSync("loop", join(folder, "loop"))
      return [yield* failureOf(command(folder)), yield* stdoutOf(sh("echo next"))]
    })
  }

  same("names the command and the errno, and no secret", ["no-such 'a b' <redacted>", "ENOENT", false], function* () {
    const secret = Redacted.make("made-up-secret")
    const error = yield* Effect.flip(make("no-such", ["a b", secret], { env: { TOKEN: secret } }))
    const shown = `${JSON.stringify(error)} ${error.message} ${error.cause.stack}`
    return [error.reason.pathOrDescriptor, error.cause.code, shown.includes("made-up-secret")]
  })
})
