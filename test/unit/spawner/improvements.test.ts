// Where the layer differs from the stock one. docs/switching.md tells users of these.
import { readFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "@effect/vitest"
import { Effect, Fiber, Stream } from "effect"
import { ChildProcess } from "effect/process"
import { TestClock } from "effect/testing"
import { tagged } from "../../conformance/engine/harness.ts"
import { setsid } from "../../conformance/engine/members.ts"
import { alive, isStandIn, needProc, until } from "../../support/machine.ts"
import { layer, layerWith } from "../../../packages/custody/src/spawner/index.ts"
import { bytes, failureOf, finish, lineIn, onEachEngine, sh, stdoutOf, text } from "./support.ts"

const killed = { _tag: "Signaled", signal: "SIGKILL" }
const stubborn = (options = {}) =>
  Effect.tap(sh("trap '' TERM; echo up; exec sleep 60", options), ({ stdout }) => Stream.runHead(stdout))
const escapee = `${setsid} sh -c 'echo $$ >pid; exec sleep 60' &`
const brief = { grace: 30, linger: 30 }

onEachEngine((test) => {
  for (const { how, script, ...options } of [
    { how: "the leader runs", script: `${escapee} wait` },
    { how: "the leader has exited", script: escapee },
    { how: "it shares the host's group", script: `${escapee} wait`, detached: false },
  ]) {
    test(`the scope ends a child in another session, when ${how}`, function* (cwd, _, context) {
      if (!script.endsWith("wait")) needProc(context, "the environment of every orphan")
      const pid = yield* Effect.scoped(Effect.andThen(sh(script, { cwd, ...options }), lineIn(join(cwd, "pid"))))
      expect(alive(pid)).toBe(false)
    })
  }

  test("a reader waits for a background child that holds its output, and is told once for which", function* (_, logged) {
    expect(yield* stdoutOf(sh("(sleep .5; echo second) & echo first"))).toBe("first\nsecond\n")
    const piped = ChildProcess.pipeTo(sh("(sleep .5; echo second) 2>&- & echo first"), sh("cat"))
    expect(yield* stdoutOf(piped)).toBe("first\nsecond\n")
    expect(logged).toEqual(Array(2).fill(expect.stringMatching(/stays open until.*sleep \.5/)))
  })

  test("such a reader fails if the layer closes first", function* () {
    const handle = yield* Effect.provide(
      Effect.tap(sh("sleep 60 & echo first"), ({ exitCode }) => exitCode),
      layerWith({}),
    )
    expect(yield* failureOf(text(handle.stdout))).toBe("Unknown ChildProcess.fromReadable(stdout)")
  })

  test("a daemon outlives its command's scope, and ends with the layer", function* (cwd, __, context) {
    needProc(context, "the environment of every orphan")
    const script = `${setsid} sh -c 'echo $$ >pid; exec sleep 60' >/dev/null 2>&1 &`
    const daemon = Effect.andThen(
      stdoutOf(sh(`rm -f pid; ${script} until [ -s pid ]; do sleep .01; done`, { cwd })),
      lineIn(join(cwd, "pid")),
    )
    const lives = Effect.map(daemon, (pid) => [pid, alive(pid)])
    const [pid, lived] = yield* Effect.provide(lives, layerWith({}))
    expect([lived, alive(pid)]).toEqual([true, false])
    expect((yield* Effect.provide(lives, layerWith({ leftovers: "stop" })))[1]).toBe(false)
  })

  test("a stop never lets a later stage take half of its input for the whole", function* (cwd) {
    const stop = Effect.fnUntraced(function* (index) {
      const writer = sh(`echo half; echo up >up${index}; exec sleep 60`, { cwd })
      const handle = yield* ChildProcess.pipeTo(writer, ChildProcess.make("sort", ["-o", `sorted${index}`], { cwd }))
      yield* lineIn(join(cwd, `up${index}`))
      if (index % 2 === 0) yield* handle.kill()
    }, Effect.scoped)
    yield* Effect.forEach(Array(80).keys(), stop, { concurrency: 8 })
    expect(yield* stdoutOf(sh("cat sorted* 2>/dev/null; true", { cwd }))).toBe("")
  })

  test("kill ends the whole tree", function* (cwd) {
    const handle = yield* sh(`${escapee} wait`, { cwd })
    const pid = yield* lineIn(join(cwd, "pid"))
    yield* handle.kill()
    expect(alive(pid)).toBe(false)
  })

  test("closing the layer ends what its scope still holds", function* () {
    const handle = yield* Effect.provide(sh("exec sleep 60"), layerWith({}))
    expect(yield* handle.isRunning).toBe(false)
  })

  test(
    "a stop escalates without forceKillAfter",
    function* () {
      const byKill = yield* Effect.tap(stubborn(), (handle) => handle.kill())
      const byScope = yield* Effect.scoped(Effect.all([stubborn(), stubborn({ forceKillAfter: Infinity })]))
      for (const handle of [byKill, ...byScope]) expect(yield* handle.exitStatus).toEqual(killed)
    },
    brief,
  )

  test(
    "an interrupted kill goes on",
    function* () {
      const handle = yield* stubborn()
      const kill = yield* Effect.forkChild(handle.kill(), { startImmediately: true })
      yield* Fiber.interrupt(kill)
      expect(yield* handle.exitStatus).toEqual(killed)
    },
    brief,
  )

  test(
    "a kill with an endless forceKillAfter only signals",
    function* (cwd) {
      const handle = yield* sh("trap 'echo hup >seen' HUP; echo up >up; read _; read line; echo $line", { cwd })
      yield* lineIn(join(cwd, "up"))
      yield* Effect.forkChild(handle.kill({ killSignal: "SIGHUP", forceKillAfter: Infinity }))
      yield* Effect.sleep(5 * brief.grace)
      yield* Stream.run(bytes("on\non\n"), handle.stdin)
      expect(yield* finish(Effect.succeed(handle))).toEqual(["on\n", "", 0])
      expect(yield* lineIn(join(cwd, "seen"))).toBe("hup")
    },
    brief,
  )

  test(
    "with linger, a background child that holds the pipes causes no hang, however much it writes",
    function* () {
      expect(yield* finish(sh("sleep 600 & echo done"))).toEqual(["done\n", "", 0])
      expect(yield* stdoutOf(ChildProcess.pipeTo(sh("sleep 600 & echo done"), sh("cat")))).toBe("done\n")
      expect(yield* stdoutOf(sh("yes >&2 & echo done"))).toBe("done\n")
    },
    brief,
  )

  test(
    "after that, the child's output is thrown away, and it neither blocks nor dies",
    function* (cwd, logged) {
      const script = "mkfifo go; (read _ <go; head -c 20000000 /dev/zero && echo lived >file) & echo done"
      const handle = yield* sh(script, { cwd })
      expect(yield* text(handle.stdout)).toBe("done\n")
      expect(logged).toEqual([expect.stringContaining("still holds its output")])
      yield* finish(sh("echo >go", { cwd }))
      expect(yield* lineIn(join(cwd, "file"))).toBe("lived")
      expect(yield* text(handle.stdout)).toBe("")
    },
    brief,
  )

  test(
    "a slow reader loses nothing of what is written during the linger",
    function* (cwd) {
      const handle = yield* sh("(head -c 5000000 /dev/zero; echo written >file) &", { cwd })
      yield* lineIn(join(cwd, "file"))
      expect(yield* text(handle.stdout)).toHaveLength(5_000_000)
    },
    { linger: "1 minute" },
  )

  test("output that is not read holds up its writer", function* (cwd) {
    const script = "for n in $(seq 16); do head -c 1000000 /dev/zero; echo $n >>progress; done"
    const handle = yield* sh(script, { cwd })
    yield* lineIn(join(cwd, "progress"))
    yield* Effect.sleep(200)
    expect(readFileSync(join(cwd, "progress"), "utf8").trim().split("\n").length).toBeLessThan(5)
    expect(yield* text(handle.stdout)).toHaveLength(16_000_000)
  })

  test("the stages of a pipeline share one kernel pipe", function* (_, __, context) {
    context.skip(process.platform !== "linux", "on other systems the host relays between the stages")
    const ends = yield* stdoutOf(ChildProcess.pipeTo(sh("readlink /proc/$$/fd/1"), sh("cat; readlink /proc/$$/fd/0")))
    expect(ends).toMatch(/^(pipe:\[\d+\]\n)\1$/)
  })

  for (const [how, script] of [
    ["blocks", "head -c 150000 /dev/zero &"],
    [
      "polls",
      `"${process.execPath}" -e 'process.stdout.write(Buffer.alloc(150000)); fs.writeFileSync("up", "")' & until [ -e up ]; do sleep .01; done`,
    ],
  ]) {
    test(
      `a slow stage gets all from a background child that ${how} on the full pipe, and then the end`,
      function* (cwd) {
        const first = sh(`sleep 60 & ${script}`, { cwd })
        expect(Number(yield* stdoutOf(ChildProcess.pipeTo(first, sh("sleep 1.5; wc -c"))))).toBe(150_000)
      },
      { linger: 200 },
    )
  }

  test("pipes are real, so /dev/stderr opens", function* (_, __, context) {
    context.skip(isStandIn, "the stand-in cannot open a socket by name")
    expect(yield* finish(sh("echo x >/dev/stderr"))).toEqual(["", "x\n", 0])
  })

  test("a pipeline that cannot be completed stops its stages at once", function* (cwd) {
    // The script holds the folder's name, and so does the command line of the process that runs it.
    const first = sh(`sleep 60; : ${cwd}`)
    yield* Effect.scoped(
      Effect.andThen(
        first,
        until(() => tagged(cwd).length > 0, "the stage to be listed"),
      ),
    )
    const pipeline = ChildProcess.pipeTo(first, ChildProcess.make("no-such-program", []))
    expect(yield* failureOf(pipeline)).toBe("NotFound ChildProcess.spawn")
    expect(tagged(cwd)).toEqual([])
  })

  test(
    "the stages of a pipeline are stopped together",
    function* (cwd) {
      const stage = (mine, other) =>
        sh(
          `trap 'echo >${mine}; until [ -e ${other} ]; do sleep 0.01; done; exit 9' TERM; echo up >up-${mine}; sleep 60 & wait`,
          { cwd },
        )
      const bothUp = Effect.forEach(["up-a", "up-b"], (file) => lineIn(join(cwd, file)))
      const handle = yield* Effect.scoped(Effect.tap(ChildProcess.pipeTo(stage("a", "b"), stage("b", "a")), bothUp))
      expect(yield* handle.exitCode).toBe(9)
    },
    { grace: "20 seconds" },
  )

  test("a defect in an input Stream is not lost", function* () {
    const handle = yield* sh("cat", { stdin: Stream.die("broken") })
    expect(yield* Effect.catchDefect(handle.exitCode, Effect.succeed)).toBe("broken")
  })

  test("errors name their cause", function* (cwd) {
    const commands = [ChildProcess.make("./missing", [], { cwd }), sh("", { forceKillAfter: Number.NaN })]
    const [missing, duration] = yield* Effect.forEach(commands, (command) => Effect.flip(command))
    expect(missing.message).toContain(`${cwd}/missing does not exist`)
    expect(duration.reason).toMatchObject({
      _tag: "BadArgument",
      description: expect.stringContaining("forceKillAfter"),
    })
    for (const options of [{ stdout: "piep" }, { additionalFds: { fd99999999999: { type: "input" } } }]) {
      expect(yield* failureOf(sh("", options))).toBe("BadArgument ChildProcess.spawn")
    }
  })
})

it.effect("the grace passes under a TestClock, as it does on the stock layer", () =>
  Effect.gen(function* () {
    const handle = yield* Effect.scoped(stubborn({ forceKillAfter: 30 }))
    expect(yield* handle.exitStatus).toEqual(killed)
    expect(yield* TestClock.testClockWith((clock) => clock.currentTimeMillis)).toBe(0)
  }).pipe(Effect.provide(layer)),
)
