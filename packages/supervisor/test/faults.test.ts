// What the engine does when its own parts fail. It all runs on the shipped helper, and again under the sanitizers.
import { spawnSync } from "node:child_process"
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { connect, createServer } from "node:net"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, it } from "@effect/vitest"
import { Effect, Exit, Logger, Scope } from "effect"
import { alive, need, scratch, until } from "../../../test/support/machine.ts"
import { Command, frame, maxPayload, startFrame } from "../../custody/src/engine/supervisor/commands.ts"
import { Helper } from "../../custody/src/engine/supervisor/Helper.ts"
import { makeEngineFrom } from "../../custody/src/engine/supervisor/index.ts"
import { compile, sources } from "../compile.ts"
import { binary, linux, parentOf, run, site, spec, start, status } from "./support.ts"

const program = Effect.fnUntraced(function* (script) {
  const file = join(yield* scratch, "program")
  writeFileSync(file, `#!/bin/sh\n${script}\n`, { mode: 0o755 })
  return file
})

const listening = Effect.fnUntraced(function* (file) {
  const helper = yield* Effect.acquireRelease(
    Effect.sync(() => new Helper(file, "plain", "")),
    (helper) => Effect.sync(() => helper.dismiss()),
  )
  return yield* helper.address
})

/** An engine whose connections all go to `serve`, in this process. */
const engineServedBy = Effect.fnUntraced(function* (token, serve) {
  const name = crypto.randomUUID().replaceAll("-", "").padEnd(107, "x")
  yield* Effect.acquireRelease(
    Effect.sync(() => createServer((socket) => serve(socket.on("error", () => {}))).listen(`\0${name}`)),
    (server) => Effect.sync(() => server.close()),
  )
  return yield* makeEngineFrom(yield* program(`echo custody-supervisor 4 ${name} ${token}; exec cat`))
})

/** An engine with a real helper, and both ends of each connection for a test to write to. */
const tappedEngine = Effect.fnUntraced(function* (file) {
  const { path, token } = yield* listening(file)
  const taps = []
  const engine = yield* engineServedBy(token, (host) => {
    const keeper = connect({ path, allowHalfOpen: true }).on("error", () => host.destroy())
    host.pipe(keeper).pipe(host)
    taps.push({ host, keeper })
  })
  return { engine, taps }
})

const header = (type, length) => Buffer.from(Uint32Array.of(type, length).buffer)

const stray = "setsid sleep 40 & echo up; wait"

describe.runIf(linux).each(["shipped", "sanitized"])("the %s helper", (build) => {
  let file = binary
  let folder

  if (build === "sanitized") {
    beforeAll(() => (folder = mkdtempSync(join(tmpdir(), "custody-test-"))))
    afterAll(() => rmSync(folder, { recursive: true }))
    beforeEach((context) => {
      need(context, "clang")
      if (file !== binary) return
      const flags = ["-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
      expect(compile("clang", [...flags, ...sources, "-o", `${folder}/helper`])).toBeUndefined()
      file = `${folder}/run`
      const options = `log_path=${folder}/report`
      const script = `#!/bin/sh\nASAN_OPTIONS=${options} UBSAN_OPTIONS=${options} exec ${folder}/helper "$@"`
      writeFileSync(file, script, { mode: 0o755 })
    })
    afterEach(() => {
      const reports = readdirSync(folder).filter((name) => name.startsWith("report"))
      expect(reports.map((name) => readFileSync(join(folder, name), "utf8"))).toEqual([])
    })
  }

  it.live("carries input, output, signals and a terminal", () =>
    Effect.gen(function* () {
      const engine = yield* makeEngineFrom(file)
      const copy = yield* start(engine, "cat >/dev/stderr")
      const text = "0123456789".repeat(100_000)
      expect(yield* copy.tree.inputs.get(0).write(Buffer.from(text))).toBe(true)
      yield* copy.tree.inputs.get(0).end
      yield* Effect.andThen(copy.tree.exit, copy.tree.drain)
      expect(copy.text() === text).toBe(true)

      const io = { _tag: "Pty", cols: 80, rows: 24 }
      const { tree, said } = yield* start(engine, `read; stty size; for i in {1..40}; do sleep 40 & done; ${stray}`, {
        io,
      })
      yield* tree.terminal.resize({ cols: 100, rows: 30 })
      expect(yield* tree.terminal.canonical).toBe(true)
      yield* tree.inputs.get(0).write(Buffer.from("\r"))
      yield* said(/30 100\s+up/)
      expect(yield* tree.members).toHaveLength(42)
      expect(yield* tree.signal("SIGKILL", "tree")).toEqual({ leader: true, failures: [] })
      yield* tree.emptied
    }),
  )

  it.live("gives each job the host's umask of the moment, default signals, and three descriptors", () =>
    Effect.gen(function* () {
      const engine = yield* makeEngineFrom(file)
      expect(yield* run(engine, "", { argv: ["ls", "/proc/self/fd"] })).toBe("0\n1\n2\n3")
      const signals = yield* run(engine, "", { argv: ["grep", "^Sig[BI]", "/proc/self/status"] })
      expect(signals).toMatch(/^SigBlk:\s0+\nSigIgn:\s0+$/)
      const before = process.umask(0o027)
      yield* Effect.addFinalizer(() => Effect.sync(() => process.umask(before)))
      expect(yield* run(engine, "umask")).toBe("0027")
    }),
  )

  it.live("reuses a keeper only when its job left nothing, and leaves no zombie", () =>
    Effect.gen(function* () {
      const [first, helper] = yield* Effect.scoped(
        Effect.gen(function* () {
          const engine = yield* makeEngineFrom(file)
          const keeper = yield* run(engine, "echo $PPID")
          const helper = parentOf(keeper)
          expect(yield* run(engine, "sleep 40 & echo $PPID")).toBe(keeper)
          expect(status(keeper, "State")).toBeUndefined()
          return [yield* run(engine, "echo $PPID"), helper]
        }),
      )
      expect([status(first, "State"), status(helper, "State")]).toEqual([undefined, undefined])
    }),
  )

  it.live("tells the orphans of a released process from those of a member", () =>
    Effect.gen(function* () {
      const scope = yield* Scope.fork(yield* Effect.scope)
      const parent = (name) => `(
        trap '(setsid sleep 40 & echo ${name} orphan $!); exit' USR1
        echo ${name} $BASHPID
        for i in {1..2000}; do read -t .02; done
      ) <&0 &`
      const script = `${parent("free")} ${parent("held")} wait; echo done; read`
      const { tree, said } = yield* Scope.provide(start(yield* makeEngineFrom(file), script), scope)
      const pidAfter = (words) => Effect.map(said(new RegExp(`${words} (\\d+)\n`)), ([, pid]) => Number(pid))
      const parents = [yield* pidAfter("free"), yield* pidAfter("held")]
      yield* tree.release([parents[0]])
      for (const pid of parents) process.kill(pid, "SIGUSR1")
      const [free, held] = [yield* pidAfter("free orphan"), yield* pidAfter("held orphan")]
      yield* said(/done/)
      expect((yield* tree.members).map(({ pid }) => pid)).toEqual([tree.pid, held])
      yield* Scope.close(scope, Exit.void)
      expect([alive(free), alive(held)]).toEqual([true, false])
      process.kill(free, "SIGKILL")
    }),
  )

  it.live("kills the tree of a job that kills its keeper, and spares other jobs", () =>
    Effect.gen(function* () {
      const { enter, occupied } = yield* site
      const engine = yield* makeEngineFrom(file)
      const other = yield* start(engine, "read; exit 7")
      const { tree } = yield* start(engine, `${enter} (setsid env -i sleep 40 &); kill -KILL $PPID; sleep 40`)
      expect(yield* tree.exit).toEqual({ _tag: "Lost", message: "Supervision was lost: its keeper was killed." })
      expect(occupied()).toBe(false)
      expect(status(tree.pid, "State")).toBeUndefined()
      yield* other.tree.inputs.get(0).end
      expect(yield* other.tree.exit).toEqual({ _tag: "Exited", exitCode: 7 })
    }),
  )

  it.live.each(["STOP", "TERM", "HUP", "INT"])("is not thrown by a job that sends its keeper SIG%s", (signal) =>
    Effect.gen(function* () {
      const { tree } = yield* start(yield* makeEngineFrom(file), `kill -${signal} $PPID; exit 3`)
      expect(yield* tree.exit).toEqual({ _tag: "Exited", exitCode: 3 })
    }),
  )

  it.live("is replaced when it is killed, while its jobs go on", () =>
    Effect.gen(function* () {
      const engine = yield* makeEngineFrom(file)
      const { tree } = yield* start(engine, "read; exit 7")
      const spare = Number(yield* run(engine, "echo $PPID"))
      const helper = parentOf(spare)
      // With no turn of the event loop in between, so that the host has heard of neither death.
      for (const pid of [helper, spare]) process.kill(pid, "SIGKILL")
      expect(parentOf(yield* run(engine, "echo $PPID"))).not.toBe(helper)
      yield* tree.inputs.get(0).end
      expect(yield* tree.exit).toEqual({ _tag: "Exited", exitCode: 7 })
      yield* until(() => status(helper, "State") === undefined, "the helper to be reaped")
    }),
  )

  it.live("still has a job's session and children killed when it dies together with the keeper", () =>
    Effect.gen(function* () {
      const { enter, occupied } = yield* site
      const { tree, said } = yield* start(yield* makeEngineFrom(file), `${enter} (sleep 40 &); ${stray}`)
      yield* said(/up/)
      const keeper = parentOf(tree.pid)
      for (const pid of [parentOf(keeper), keeper]) process.kill(pid, "SIGKILL")
      expect(yield* tree.exit).toMatchObject({ _tag: "Lost" })
      yield* until(() => !occupied(), "the tree to die")
    }),
  )

  it.live.runIf(process.getuid?.() === 0)(
    "names a process that it may not signal, and gives up on it in time",
    (context) =>
      Effect.gen(function* () {
        need(context, "setpriv")
        const engine = yield* makeEngineFrom(yield* program(`exec setpriv --bounding-set -kill ${file} "$@"`))
        const scope = yield* Scope.fork(yield* Effect.scope)
        const script = "exec setpriv --reuid 65534 sh -c 'echo up; exec sleep 40'"
        const { tree, said } = yield* Scope.provide(start(engine, script), scope)
        yield* said(/up/)
        expect(yield* tree.signal("SIGTERM", "tree")).toEqual({
          leader: false,
          failures: [{ pid: tree.pid, code: "EPERM" }],
        })
        const logged = []
        const logger = Logger.layer([Logger.make(({ message }) => logged.push(String(message)))])
        yield* Effect.provide(Scope.close(scope, Exit.void), logger)
        expect(logged).toEqual([
          expect.stringMatching(new RegExp(`survived SIGKILL: ${tree.pid}|${tree.pid} may have`)),
        ])
        // Here the host has the right that its helper lacks, and uses it as the last resort.
        yield* until(() => !alive(tree.pid), "the leader to die")
      }),
  )

  it.live("talks to its host and to no other process", () =>
    Effect.gen(function* () {
      const { path, token } = yield* listening(file)
      const listen = `net.connect("\\0${path.slice(1)}").on("data", (data) => (console.log(data + ""), process.exit()))`
      expect(spawnSync(process.execPath, ["-e", listen], { encoding: "utf8" })).toMatchObject({ status: 0, stdout: "" })
      const socket = connect(path)
      const hello = yield* Effect.callback((resume) => void socket.once("data", (data) => resume(Effect.succeed(data))))
      socket.destroy()
      expect(hello.toString()).toContain(token)
    }),
  )

  const damage = {
    "a command of no known type": ({ keeper }) => keeper.write(frame(99)),
    "a malformed command": ({ keeper }) => keeper.write(frame(Command.flow, [7, 1])),
    "an oversized command": ({ keeper }) => keeper.write(header(Command.signal, maxPayload + 1)),
    "a truncated command": ({ keeper }) => keeper.end(header(Command.signal, 8)),
    "a second start": ({ keeper }) => keeper.write(startFrame(spec("true"), ["/bin/bash"], 0)),
    "an event of no known type": ({ host }) => host.write(frame(99)),
    "a malformed event": ({ host }) => host.write(frame(9, [256, 0, 0])),
    "an oversized event": ({ host }) => host.write(header(5, maxPayload)),
    "an event out of order": ({ host }) => host.write(frame(10)),
    "a reply to nothing": ({ host }) => host.write(frame(11)),
    "a truncated event": ({ host }) => host.end(header(9, 8)),
  }

  it.live.each(Object.keys(damage))("loses one job and no other to %s", (name) =>
    Effect.gen(function* () {
      const { enter, occupied } = yield* site
      const { engine, taps } = yield* tappedEngine(file)
      const other = yield* start(engine, "read; exit 7")
      const { tree, said } = yield* start(engine, enter + stray)
      yield* said(/up/)
      damage[name](taps[1])
      expect(yield* tree.exit).toMatchObject({ _tag: "Lost" })
      yield* until(() => !occupied(), "the tree to die")
      yield* other.tree.inputs.get(0).end
      expect(yield* other.tree.exit).toEqual({ _tag: "Exited", exitCode: 7 })
    }),
  )
})

describe.runIf(linux)("the engine", () => {
  it.live.each([
    ["exit 3", "it ended at once, with code 3"],
    ["echo no /proc here", "no /proc here"],
    ["echo custody-supervisor 99 a b; exec cat", "it speaks version 99, not 4"],
    ["echo custody-supervisor 4 custody_test_unbound b; exec cat", "ECONNREFUSED"],
  ])("is unavailable with a helper that does: %s", ([script, cause]) =>
    Effect.gen(function* () {
      const error = yield* Effect.flip(run(yield* makeEngineFrom(yield* program(script)), "true"))
      expect(error).toMatchObject({ _tag: "Unavailable", reason: "Supervisor" })
      expect(error.message).toContain(cause)
    }),
  )

  it.live("is unavailable with a helper that cannot be executed", () =>
    Effect.gen(function* () {
      const file = yield* program("")
      writeFileSync(file, "#!/no/such/loader\n")
      expect(yield* Effect.flip(run(yield* makeEngineFrom(file), "true"))).toMatchObject({ _tag: "Unavailable" })
    }),
  )

  it.live("sends nothing to a listener that does not know the token", () =>
    Effect.gen(function* () {
      const received = []
      const engine = yield* engineServedBy("right", (socket) =>
        socket.on("data", (data) => received.push(data)).write(frame(1, [], "wrong")),
      )
      expect(yield* Effect.flip(run(engine, "true"))).toMatchObject({ _tag: "Unavailable" })
      expect(received).toEqual([])
    }),
  )

  it.live("is left out of a build that has no compiler", () =>
    Effect.sync(() => {
      const build = join(import.meta.dirname, "../build.ts")
      // Without CC, a build keeps the helper that is already there and tries no compiler.
      const { status, stderr } = spawnSync(process.execPath, [build], {
        env: { PATH: "/nowhere", CC: "cc" },
        encoding: "utf8",
      })
      expect(status).toBe(0)
      expect(stderr).toContain("The supervisor was not built")
    }),
  )
})
