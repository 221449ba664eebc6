// The differential suite: every form of every descriptor, and pipelines.
import { createHash, randomBytes } from "node:crypto"
import { closeSync, fstatSync, openSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { describe } from "@effect/vitest"
import { Effect, PlatformError, Sink, Stream } from "effect"
import { ChildProcess } from "effect/process"
import { until } from "../../support/machine.ts"
import { bytes, failureOf, finish, same, sh, stdoutOf, text } from "./support.ts"

const { make, pipeTo } = ChildProcess
const cat = (options = {}) => make("cat", [], options)
const broken = PlatformError.systemError({ _tag: "InvalidData", module: "Test", method: "source" })
const failingSink = Sink.forEach(() => Effect.fail(broken))
const shouting = Sink.map(Sink.collect(), (chunks) => Buffer.from(Buffer.concat(chunks).toString().toUpperCase()))

const opened = (file, flags) =>
  Effect.acquireRelease(
    Effect.sync(() => openSync(file, flags)),
    (fd) => Effect.sync(() => closeSync(fd)),
  )

describe("stdin", () => {
  for (const stdin of [undefined, "pipe", "overlapped", { stream: "pipe" }]) {
    same(`${JSON.stringify(stdin)} is written through the handle`, "ab", function* () {
      const handle = yield* cat({ stdin })
      yield* Stream.run(bytes("a", "", "b"), handle.stdin)
      return yield* text(handle.stdout)
    })
  }

  same("a Stream, bare or configured", ["ab", "c"], function* () {
    return [yield* stdoutOf(cat({ stdin: bytes("a", "b") })), yield* stdoutOf(cat({ stdin: { stream: bytes("c") } }))]
  })

  same("ignore is empty, and its sink takes anything", ["", "", 0], function* () {
    const handle = yield* cat({ stdin: "ignore" })
    yield* Stream.run(bytes("lost"), handle.stdin)
    return yield* finish(Effect.succeed(handle))
  })

  same("endOnDone: false leaves it open", "one two\n", function* () {
    const handle = yield* sh("read a; read b; echo $a $b", { stdin: { stream: "pipe", endOnDone: false } })
    yield* Stream.run(bytes("one\n"), handle.stdin)
    yield* Stream.run(bytes("two\n"), handle.stdin)
    return yield* text(handle.stdout)
  })

  same("encoding decodes strings", "hi", function* () {
    return yield* stdoutOf(cat({ stdin: { stream: Stream.make("6869"), encoding: "hex" } }))
  })

  same("a write after the end fails", "Unknown ChildProcess.fromWritable(stdin)", function* () {
    const handle = yield* cat()
    yield* Stream.run(Stream.empty, handle.stdin)
    yield* handle.exitCode
    return yield* failureOf(Stream.run(bytes("late"), handle.stdin))
  })

  same("a program need not read it all", ["y", "", 0], function* () {
    return yield* finish(make("head", ["-c", "1"], { stdin: Stream.forever(bytes("y".repeat(65536))) }))
  })

  same("a Stream that fails ends the input, and fails the exit", ["", "InvalidData Test.source"], function* () {
    const handle = yield* sh("cat >/dev/null", { stdin: Stream.concat(bytes("half"), Stream.fail(broken)) })
    return [yield* text(handle.stdout), yield* failureOf(handle.exitCode)]
  })

  same("that failure does not wait for the exit", ["InvalidData Test.source", true], function* () {
    const handle = yield* make("sleep", ["30"], { stdin: Stream.fail(broken) })
    return [yield* failureOf(handle.exitStatus), yield* handle.isRunning]
  })

  same("a Stream is interrupted with the scope", ["released"], function* () {
    const events = []
    const stdin = Stream.ensuring(
      Stream.concat(bytes("x"), Stream.never),
      Effect.sync(() => events.push("released")),
    )
    yield* Effect.scoped(Effect.flatMap(cat({ stdin }), ({ stdout }) => Stream.runHead(stdout)))
    return events
  })
})

describe("stdout and stderr", () => {
  const both = "echo out; echo err >&2"
  const forms = [
    ["overlapped", ["out\n", "err\n", 0]],
    [{}, ["out\n", "err\n", 0]],
    ["ignore", ["", "", 0]],
    [{ stream: "ignore" }, ["", "", 0]],
  ]
  for (const [form, expected] of forms) {
    same(JSON.stringify(form), expected, function* () {
      return yield* finish(sh(both, { stdout: form, stderr: form }))
    })
  }

  same("a Sink's results take the place of the bytes", ["OUT\n", "ERR\n", 0], function* () {
    return yield* finish(sh(both, { stdout: shouting, stderr: { stream: shouting } }))
  })

  same("a Sink's failure is the stream's", "InvalidData Test.source", function* () {
    return yield* failureOf(stdoutOf(sh(both, { stdout: failingSink })))
  })

  same("all has both", ["", "err", "out"], function* () {
    return (yield* text((yield* sh(both)).all)).split("\n").sort()
  })

  same("are read once", ["out\n", ""], function* () {
    const { stdout } = yield* sh(both)
    return [yield* text(stdout), yield* text(stdout)]
  })

  same("wait for a reader that comes after the exit, or after the scope", [150_000, "err\n"], function* () {
    const handle = yield* Effect.scoped(Effect.tap(sh("head -c 150000 /dev/zero; echo err >&2"), (one) => one.exitCode))
    return [(yield* text(handle.stdout)).length, yield* text(handle.stderr)]
  })

  same("are exact and uncapped, both ways", true, function* () {
    const chunks = Array.from({ length: 20 }, (_, index) => randomBytes(2 ** 20 + index))
    const digest = (parts) => parts.reduce((hash, part) => hash.update(part), createHash("sha1")).digest("hex")
    const { stdout } = yield* cat({ stdin: Stream.rechunk(Stream.fromIterable(chunks), 3) })
    return digest(yield* Stream.runCollect(stdout)) === digest(chunks)
  })

  same("inherit shares the host's own", [true, ["", "", 0]], function* (folder) {
    const [file, inherit] = [join(folder, "inodes"), { stdin: "inherit", stdout: "inherit", stderr: "inherit" }]
    const script = `fs.writeFileSync(process.argv[1], [0, 1, 2].map((fd) => fs.fstatSync(fd).ino).join())`
    const result = yield* finish(make(process.execPath, ["-e", script, file], inherit))
    return [readFileSync(file, "utf8") === [0, 1, 2].map((fd) => fstatSync(fd).ino).join(), result]
  })

  same(
    "numbers are the caller's descriptors, and stay open",
    [["", "", 0], "in\nerr\nextra\n", ""],
    function* (folder) {
      writeFileSync(join(folder, "in"), "in\n")
      const [from, to] = [yield* opened(join(folder, "in"), "r"), yield* opened(join(folder, "out"), "a")]
      const options = { stdin: from, stdout: to, stderr: { stream: to }, additionalFds: { fd3: to } }
      const handle = yield* sh("cat; echo err >&2; echo extra >&3", options)
      const result = yield* finish(Effect.succeed(handle))
      return [result, readFileSync(join(folder, "out"), "utf8"), yield* text(handle.getOutputFd(3))]
    },
  )
})

describe("additional descriptors", () => {
  same("inputs and outputs, with a gap", ["ab", "C\n"], function* () {
    const additionalFds = {
      fd3: { type: "input", stream: bytes("a") },
      fd4: { type: "input" },
      fd6: { type: "output" },
      fd9: { type: "output", sink: shouting },
    }
    const handle = yield* sh("cat <&3 >&6; cat <&4 >&6; echo c >&9", { additionalFds })
    yield* Stream.run(bytes("b"), handle.getInputFd(4))
    return [yield* text(handle.getOutputFd(6)), yield* text(handle.getOutputFd(9))]
  })

  same("those not configured are empty, and bad names are skipped", ["", "", "ok\n"], function* () {
    const handle = yield* sh("echo ok", { additionalFds: { fd1: { type: "input" }, other: { type: "output" } } })
    for (const fd of [0, 7]) yield* Stream.run(bytes("lost"), handle.getInputFd(fd))
    return yield* Effect.forEach([handle.getOutputFd(1), handle.getOutputFd(7), handle.stdout], text)
  })

  same("duplex answers after the request has ended", "PING", function* () {
    const fd3 = { type: "duplex", stream: bytes("ping"), sink: shouting }
    return yield* text(
      (yield* sh('request=$(cat <&3); printf "$request" >&3', { additionalFds: { fd3 } })).getOutputFd(3),
    )
  })

  same("a write to a duplex that the child has closed fails its reader too", [true, true], function* () {
    const handle = yield* sh("head -c 1 <&3 >/dev/null; exec 3<&- sleep 60", {
      additionalFds: { fd3: { type: "duplex" } },
    })
    const write = Stream.run(Stream.make(Buffer.alloc(10_000_000)), handle.getInputFd(3))
    return yield* Effect.all([write, text(handle.getOutputFd(3))].map(Effect.isFailure), { concurrency: 2 })
  })

  same("a failed start has a syscall, and no raw control character", ["spawn no-such", false], function* () {
    const { reason, message } = yield* Effect.flip(make("no-such", ["\x1b[2J", "a\nb"]))
    return [reason.syscall, /\p{Cc}/u.test(message)]
  })

  same("duplex stays writable after the child has closed its half", ["bye", "late"], function* () {
    const script = `new net.Socket({ fd: 3, allowHalfOpen: true }).end("bye").pipe(process.stdout)`
    const handle = yield* make(process.execPath, ["-e", script], { additionalFds: { fd3: { type: "duplex" } } })
    const first = yield* text(handle.getOutputFd(3))
    // If the end of the output also ended the input, that would have happened by the end of another command.
    yield* (yield* make("true", [])).exitCode
    yield* Stream.run(bytes("late"), handle.getInputFd(3))
    return [first, yield* text(handle.stdout)]
  })
})

describe("pipelines", () => {
  const three = sh("echo out; echo err >&2; echo extra >&3", { additionalFds: { fd3: { type: "output" } } })
  const sources = { stdout: "out\n", stderr: "err\n", all: "err\nout\n", fd3: "extra\n", fd4: "", fd1: "out\n" }
  for (const [from, expected] of Object.entries(sources)) {
    same(`from ${from}`, expected, function* () {
      return yield* stdoutOf(pipeTo(three, make("sort", []), { from }))
    })
  }

  same("to a descriptor, which stays duplex", ["a\n", "b\n"], function* () {
    const duplex = sh("cat <&3 >&3", { additionalFds: { fd3: { type: "duplex" } } })
    return [
      yield* stdoutOf(pipeTo(sh("echo a"), sh("cat <&5"), { to: "fd5" })),
      yield* text((yield* pipeTo(sh("echo b"), duplex, { to: "fd3" })).getOutputFd(3)),
    ]
  })

  same("nest either way", ["C\n", "C\n"], function* () {
    const [a, b, c] = [sh("echo a >&2"), make("tr", ["a", "c"]), make("tr", ["c", "C"])]
    const from = "stderr"
    return [yield* stdoutOf(pipeTo(pipeTo(a, b, { from }), c)), yield* stdoutOf(pipeTo(a, pipeTo(b, c), { from }))]
  })

  same("have the first stage's stdin, and the last one's outputs and exit", ["in", "last\n", 2], function* () {
    const handle = yield* pipeTo(
      sh("cat; echo first >&2; exit 1"),
      sh("cat; echo last >&2; exit 2", { stdin: "ignore" }),
    )
    yield* Stream.run(bytes("in"), handle.stdin)
    return yield* finish(Effect.succeed(handle))
  })

  same("end when the last stage does", ["y\n", "", 0], function* () {
    return yield* finish(pipeTo(make("yes", []), make("head", ["-n", "1"])))
  })

  same("discard what is not forwarded", "done\n", function* () {
    const flood = "head -c 3000000 /dev/zero"
    const first = sh(`${flood} >&2; ${flood} >&3; echo done`, { additionalFds: { fd3: { type: "output" } } })
    return yield* stdoutOf(pipeTo(first, cat()))
  })

  same("forward a sink's results, and run the other sinks once", ["OUT\n", 0, ["e"]], function* () {
    const seen = []
    const stderr = Sink.mapEffect(Sink.take(1), ([chunk]) => Effect.sync(() => seen.push(String(chunk).slice(0, 1))))
    const first = sh("echo e >&2; head -c 3000000 /dev/zero >&2; echo out", { stdout: shouting, stderr })
    const [stdout, , code] = yield* finish(pipeTo(first, cat()))
    return [stdout, code, seen]
  })

  same("fail with any stage's sink or input", ["InvalidData Test.source", "InvalidData Test.source"], function* () {
    const firsts = [sh("echo e >&2", { stderr: failingSink }), cat({ stdin: Stream.fail(broken) })]
    return yield* Effect.forEach(firsts, (first) =>
      failureOf(Effect.flatMap(pipeTo(first, cat()), (one) => one.exitCode)),
    )
  })

  same("keep their verdict when an input fails later", [0, 0], function* () {
    const state = { asked: false, failed: false }
    const late = Effect.andThen(
      until(() => state.asked),
      Effect.fail(broken),
    )
    const stdin = Stream.ensuring(
      Stream.fromEffect(late),
      Effect.sync(() => (state.failed = true)),
    )
    const handle = yield* pipeTo(cat({ stdin }), sh("exit 0"))
    const before = yield* handle.exitCode
    state.asked = true
    yield* until(() => state.failed)
    return [before, yield* handle.exitCode]
  })

  same("fail if a stage cannot start", ["NotFound ChildProcess.spawn", "NotFound ChildProcess.spawn"], function* () {
    const missing = make("no-such-program", [])
    return [yield* failureOf(pipeTo(missing, cat())), yield* failureOf(pipeTo(cat(), missing))]
  })
})
