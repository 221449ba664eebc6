// The differential suite: every option of Command, and every member of Process.
import { createHash, randomBytes } from "node:crypto"
import { fstatSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import * as Command from "@effect/platform/Command"
import * as CommandExecutor from "@effect/platform/CommandExecutor"
import { BadArgument } from "@effect/platform/Error"
import { Chunk, Effect, Sink, Stream } from "effect"
import { describe } from "vitest"
import { bytes, failureOf, finish, lineIn, same, sh, shIn, text } from "./support.ts"

const { make, pipeTo, start, string } = Command
const cat = make("cat")
const shouting = Sink.map(Sink.collectAll(), (chunks) =>
  Buffer.from(
    Buffer.concat([...chunks])
      .toString()
      .toUpperCase(),
  ),
)

describe("commands", () => {
  same("both streams and the exit code", ["out\n", "err\n", 3], function* () {
    return yield* finish(sh("echo out; echo err >&2; exit 3"))
  })

  same("arguments stay as they are", "[a b][][$HOME][中]", function* () {
    return yield* string(make("printf", "[%s]", "a b", "", "$HOME", "中"))
  })

  same("the helpers", [4, "a\né\n", "a\nÃ©\n", ["a", "é"], ["a", "é"], "a\né\n"], function* () {
    const command = sh("echo a; echo é; exit 4")
    return [
      yield* Command.exitCode(command),
      yield* string(command),
      yield* string(command, "latin1"),
      yield* Command.lines(command),
      [...(yield* Stream.runCollect(Command.streamLines(command)))],
      yield* text(Command.stream(command)),
    ]
  })

  same("the process is branded, and inspectable", [true, true, true], function* () {
    const process = yield* start(sh("echo $$"))
    const json = { _id: "@effect/platform/CommandExecutor/Process", pid: Number(yield* text(process.stdout)) }
    return [
      CommandExecutor.ProcessTypeId in process,
      JSON.stringify(process) === JSON.stringify(json),
      String(process).includes(`${process.pid}`),
    ]
  })

  same("workingDirectory", true, function* (folder) {
    return (yield* string(shIn(folder, "pwd -P"))) === `${folder}\n`
  })

  same("env extends or replaces", ["1 set\n", "1\n"], function* () {
    const command = sh("echo $A ${HOME:+set}$B")
    return [
      yield* string(Command.env(command, { A: "1", B: undefined, HOME: "/home" })),
      yield* string(Command.env(command, { A: "1" }, { extendEnv: false })),
    ]
  })

  same("the host's environment is passed on", true, function* () {
    return (yield* string(sh('printf %s "$PATH"'))) === process.env.PATH
  })

  same("runInShell joins the words", ["/bin/sh 2\n", "/bin/bash\n"], function* () {
    return [
      yield* string(Command.runInShell(make("echo", "$0", "$((1 + 1))"), true)),
      yield* string(Command.runInShell(make("echo $0"), "/bin/bash")),
    ]
  })

  const failures = {
    "a missing program": ["NotFound Command.spawn", () => make("no-such-program")],
    "a file that is not executable": ["PermissionDenied Command.spawn", (folder) => make(join(folder, "file"))],
    "a missing directory": ["NotFound FileSystem.access", (folder) => shIn(join(folder, "missing"), "")],
    "a missing last stage": ["NotFound Command.spawn", () => pipeTo(sh("exit 0"), make("no-such-program"))],
    "death by a signal": ["Unknown Command.exitCode", () => sh("kill -KILL $$")],
  }
  for (const [name, [expected, command]] of Object.entries(failures)) {
    same(`fails for ${name}`, expected, function* (folder) {
      writeFileSync(join(folder, "file"), "")
      return yield* failureOf(Command.exitCode(command(folder)))
    })
  }
})

describe("streams", () => {
  same("stdin: feed, a Stream, and the sink", ["fed", "ab", "cd"], function* () {
    const process = yield* start(cat)
    const [echoed] = yield* Effect.all([text(process.stdout), Stream.run(bytes("c", "d"), process.stdin)], {
      concurrency: 2,
    })
    const given = [Command.feed(cat, "fed"), Command.stdin(cat, bytes("a", "b"))]
    return [...(yield* Effect.forEach(given, (command) => string(command))), echoed]
  })

  same("a Stream that fails ends the input", ["half", "", 0], function* () {
    const broken = Stream.fail(new BadArgument({ module: "Stream", method: "source" }))
    return yield* finish(Command.stdin(cat, Stream.concat(bytes("half"), broken)))
  })

  same("a Sink transduces stdout, and not stderr", ["OUT\n", "err\n", 0], function* () {
    return yield* finish(sh("echo out; echo err >&2").pipe(Command.stdout(shouting), Command.stderr(shouting)))
  })

  same("inherit shares the host's own", true, function* (folder) {
    const file = join(folder, "inodes")
    const script = `fs.writeFileSync(process.argv[1], [0, 1, 2].map((fd) => fs.fstatSync(fd).ino).join())`
    const inherit = [Command.stdin("inherit"), Command.stdout("inherit"), Command.stderr("inherit")]
    yield* Command.exitCode(make(process.execPath, "-e", script, file).pipe(...inherit))
    return readFileSync(file, "utf8") === [0, 1, 2].map((fd) => fstatSync(fd).ino).join()
  })

  same("are exact and uncapped, both ways", true, function* () {
    const chunks = Array.from({ length: 18 }, (_, index) => randomBytes(2 ** 20 + index))
    const digest = (parts) => parts.reduce((hash, part) => hash.update(part), createHash("sha1")).digest("hex")
    const echoed = yield* Stream.runCollect(Command.stream(Command.stdin(cat, Stream.fromIterable(chunks))))
    return digest(Chunk.toArray(echoed)) === digest(chunks)
  })

  same("a pipeline has the first stage's input, and the last one's outputs and exit", ["B", "last\n", 2], function* () {
    const stages = sh("tr a b; echo first >&2; exit 1").pipe(pipeTo(cat), pipeTo(sh("tr b B; echo last >&2; exit 2")))
    return yield* finish(Command.feed(stages, "a"))
  })

  same("a pipeline forwards a Sink's results", "X\n", function* () {
    return yield* string(pipeTo(Command.stdout(sh("echo x"), shouting), cat))
  })
})

describe("endings", () => {
  const trapping = (folder) => shIn(folder, "trap 'exit 15' TERM; trap 'exit 1' HUP; echo up >up; read _")

  for (const [signal, code] of [
    [undefined, 15],
    ["SIGHUP", 1],
  ]) {
    same(`kill(${signal}) signals and waits`, [true, false, code], function* (folder) {
      const process = yield* Effect.tap(start(trapping(folder)), lineIn(join(folder, "up")))
      const before = yield* process.isRunning
      yield* process.kill(signal)
      return [before, yield* process.isRunning, yield* process.exitCode]
    })
  }

  same("kill fails after the exit", "Unknown Command.kill", function* () {
    const process = yield* Effect.tap(start(sh("exit 0")), ({ exitCode }) => exitCode)
    return yield* failureOf(process.kill())
  })

  same("closing the scope sends SIGTERM, and waits", [false, 15], function* (folder) {
    const process = yield* Effect.scoped(Effect.tap(start(trapping(folder)), lineIn(join(folder, "up"))))
    return [yield* process.isRunning, yield* process.exitCode]
  })
})
