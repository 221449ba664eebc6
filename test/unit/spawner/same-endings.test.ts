// The differential suite: exits, kills, closing scopes and unref.
import { readFileSync } from "node:fs"
import { join } from "node:path"
import { describe } from "@effect/vitest"
import { Effect, Fiber, Stream } from "effect"
import { ChildProcess } from "effect/process"
import { alive, until } from "../../support/machine.ts"
import { bytes, failureOf, lineIn, same, sh, text } from "./support.ts"

const sleeper = (options = {}) => ChildProcess.make("sleep", ["30"], options)
const signaled = (signal) => ({ _tag: "Signaled", signal })

/** Starts a script that prints a line when it is ready. */
const ready = (script, options = {}) => Effect.tap(sh(script, options), ({ stdout }) => Stream.runHead(stdout))
const stubborn = "trap '' TERM; echo up; exec sleep 30"

describe("the exit", () => {
  same("is a code, which can be asked for again", [{ _tag: "Exited", code: 143 }, 143, false], function* () {
    const handle = yield* sh("exit 143")
    return [yield* handle.exitStatus, yield* handle.exitCode, yield* handle.isRunning]
  })

  same("by a signal has no code", [signaled("SIGKILL"), "Unknown ChildProcess.exitCode"], function* () {
    const handle = yield* sh("kill -KILL $$")
    return [yield* handle.exitStatus, yield* failureOf(handle.exitCode)]
  })

  same(
    "does not wait for a background child, which lives until the scope closes",
    ["alive", false],
    function* (folder) {
      const script = "mkfifo go; (read _ <go; echo ignored; echo alive >answer; exec sleep 30) & echo $! >pid"
      const answer = yield* Effect.scoped(
        Effect.gen(function* () {
          yield* (yield* sh(script, { cwd: folder })).exitCode
          // Longer than the linger, after which Shell would have stopped it.
          yield* (yield* sh("sleep 0.3; echo >go", { cwd: folder })).exitCode
          return yield* lineIn(join(folder, "answer"))
        }),
      )
      return [answer, alive(yield* lineIn(join(folder, "pid")))]
    },
  )

  same("with a failing code ends the background children at once", 1, function* () {
    const handle = yield* sh("sleep 60 >/dev/null 2>&1 & echo $!; exit 1")
    const pid = Number(yield* text(handle.stdout))
    yield* until(() => !alive(pid))
    return yield* handle.exitCode
  })

  same("ends the input of a background child", "eof", function* (folder) {
    yield* sh("exec 3<&0; (cat <&3; echo eof >file) &", { cwd: folder })
    return yield* lineIn(join(folder, "file"))
  })
})

describe("kill", () => {
  same("sends SIGTERM, whatever the command's killSignal, and waits", [true, false, signaled("SIGTERM")], function* () {
    const handle = yield* sleeper({ killSignal: "SIGHUP" })
    const before = yield* handle.isRunning
    yield* handle.kill()
    return [before, yield* handle.isRunning, yield* handle.exitStatus]
  })

  for (const detached of [true, false]) {
    same(`sends killSignal, with detached: ${detached}`, signaled("SIGUSR1"), function* () {
      const handle = yield* sleeper({ detached })
      yield* handle.kill({ killSignal: "SIGUSR1" })
      return yield* handle.exitStatus
    })
  }

  same("leaves a handler its exit code and its last words", [7, "bye\n"], function* () {
    const handle = yield* ready("trap 'echo bye >&2; exit 7' TERM; echo up; read _")
    yield* handle.kill()
    return [yield* handle.exitCode, yield* text(handle.stderr)]
  })

  same("forces after forceKillAfter", signaled("SIGKILL"), function* () {
    const handle = yield* ready(stubborn)
    yield* handle.kill({ forceKillAfter: "20 millis" })
    return yield* handle.exitStatus
  })

  same("can be outrun by a second one", [signaled("SIGHUP"), signaled("SIGKILL")], function* () {
    return yield* Effect.forEach([{ killSignal: "SIGHUP" }, { forceKillAfter: 20 }], (options) =>
      Effect.gen(function* () {
        const handle = yield* ready(stubborn, { forceKillAfter: "1 hour" })
        const first = yield* Effect.forkChild(handle.kill({ forceKillAfter: "1 hour" }), { startImmediately: true })
        yield* handle.kill(options)
        yield* Fiber.join(first)
        return yield* handle.exitStatus
      }),
    )
  })

  same("fails after the exit, and for an unknown signal", Array(2).fill("Unknown ChildProcess.kill"), function* () {
    const [ended, running] = [yield* sh("exit 0"), yield* sleeper()]
    yield* ended.exitCode
    return [yield* failureOf(ended.kill()), yield* failureOf(running.kill({ killSignal: "SIGNOPE" }))]
  })

  same("ends every stage of a pipeline", [signaled("SIGTERM"), false], function* (folder) {
    const first = sh("echo $$ >pid; exec sleep 30", { cwd: folder })
    const handle = yield* sh("exit 0").pipe(ChildProcess.pipeTo(first), ChildProcess.pipeTo(sleeper()))
    const pid = yield* lineIn(join(folder, "pid"))
    yield* handle.kill()
    return [yield* handle.exitStatus, alive(pid)]
  })
})

describe("closing the scope", () => {
  same("sends the command's killSignal", [signaled("SIGTERM"), signaled("SIGINT")], function* () {
    const handles = yield* Effect.scoped(Effect.all([sleeper(), sleeper({ killSignal: "SIGINT" })]))
    return yield* Effect.forEach(handles, ({ exitStatus }) => exitStatus)
  })

  same("forces after the command's forceKillAfter", [false, signaled("SIGKILL")], function* () {
    const handle = yield* Effect.scoped(ready(stubborn, { forceKillAfter: "20 millis" }))
    return [yield* handle.isRunning, yield* handle.exitStatus]
  })

  same("ends the input of a child that waits for that", "eof\n", function* (folder) {
    const stdin = Stream.concat(bytes("up\n"), Stream.never)
    yield* Effect.scoped(ready("trap '' TERM; cat; echo eof >file", { cwd: folder, stdin }))
    return readFileSync(join(folder, "file"), "utf8")
  })
})

describe("unref", () => {
  same("outlives the scope, and so does the handle", [true, "late\n", signaled("SIGTERM")], function* () {
    const handle = yield* Effect.scoped(Effect.tap(sh("read line; echo $line; exec sleep 30 >&-"), (one) => one.unref))
    const running = yield* handle.isRunning
    yield* Stream.run(bytes("late\n"), handle.stdin)
    const line = yield* text(handle.stdout)
    yield* handle.kill()
    return [running, line, yield* handle.exitStatus]
  })

  same("is taken back, however often it was given", signaled("SIGTERM"), function* () {
    const twice = ({ unref }) => Effect.flatten(Effect.andThen(unref, unref))
    const handle = yield* Effect.scoped(sleeper().pipe(Effect.tap(twice), Effect.tap(twice)))
    return (yield* handle.isRunning) || (yield* handle.exitStatus)
  })

  same("taken back after the scope has closed stops nothing", true, function* () {
    const start = Effect.flatMap(sleeper(), (handle) => Effect.map(handle.unref, (reref) => ({ handle, reref })))
    const { handle, reref } = yield* Effect.scoped(start)
    yield* reref
    return yield* Effect.tap(handle.isRunning, handle.kill())
  })

  same("covers every stage of a pipeline", true, function* (folder) {
    const pipeline = ChildProcess.pipeTo(sh("echo $$ >pid; exec sleep 30", { cwd: folder }), sleeper())
    const handle = yield* Effect.scoped(Effect.tap(pipeline, ({ unref }) => unref))
    const both = alive(yield* lineIn(join(folder, "pid"))) && alive(handle.pid)
    return yield* Effect.as(handle.kill(), both)
  })

  same("after the exit is harmless", 0, function* () {
    const handle = yield* Effect.tap(sh("exit 0"), ({ exitCode }) => exitCode)
    yield* Effect.flatten(handle.unref)
    return yield* handle.exitCode
  })
})
