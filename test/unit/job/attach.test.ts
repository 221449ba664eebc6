import { expect } from "@effect/vitest"
import { Effect, Exit, Redacted, Scope, Stream } from "effect"
import { until } from "../../support/machine.ts"
import { fakeTest } from "../../support/services.ts"
import { makeEmulator } from "../../../packages/custody/src/output/screen/emulator.ts"

const size = { cols: 20, rows: 5 }

/** A terminal that is attached to the job, and reads only when told to. */
const viewerOf = Effect.fnUntraced(function* (job) {
  const scope = yield* Scope.fork(yield* Effect.scope)
  const answers: Array<string> = []
  const emulator = yield* makeEmulator(size, (text) => answers.push(text))
  const pull = yield* Scope.provide(Stream.toPull(job.attach), scope)
  const read = Effect.flatMap(pull, (chunks) => {
    const bytes = Buffer.concat(chunks)
    return Effect.as(emulator.write(bytes), bytes.toString())
  })
  return { ...emulator, answers, read, snapshot: yield* read, leave: Scope.close(scope, Exit.void) }
})

const started = Effect.fnUntraced(function* ({ terminals, processes }, output, options = {}) {
  const job = yield* terminals.start(["program"], { pty: size, ...options })
  const program = processes.at(-1)
  program.write(output)
  yield* job.screen
  /** All that the program has been sent. The answer to one last query marks the end of it. */
  const answered = Effect.gen(function* () {
    program.write("\x1b[5n")
    yield* until(() => program.input.endsWith("\x1b[0n"))
    return program.input.slice(0, -4)
  })
  return { job, program, answered }
})

fakeTest("each viewer gets the screen with its colours and modes, all that follows, and the end", function* (services) {
  const { job, program } = yield* started(
    services,
    "gone\r\n".repeat(50) + "shell\x1b[?1049h\x1b[?1;1002;1006h\x1b[2;3H\x1b[1;31mred",
  )
  const viewers = [yield* viewerOf(job), yield* viewerOf(job)]
  program.write("der")
  for (const { read, readScreen, terminal, inputModes } of viewers) {
    expect(yield* read).toBe("der")
    expect(yield* readScreen).toMatchObject({ text: "\n  redder", alternate: true, cursor: { row: 1, col: 8 } })
    expect([2, 7].map((col) => terminal.buffer.active.getLine(1).getCell(col).getFgColor())).toEqual([1, 1])
    expect(inputModes).toMatchObject({ applicationCursor: true, mouseTracking: "drag", mouseEncoding: 1006 })
  }
  program.write("\x1b[?1049l")
  program.exit(0)
  yield* job.wait
  for (const { read, readScreen } of viewers) {
    yield* read
    expect(yield* readScreen).toMatchObject({ text: `${"gone\n".repeat(4)}shell`, scrollback: [] })
    expect((yield* Effect.flip(read))._tag).toBe("Done")
  }
  const late = yield* Stream.runCollect(job.attach)
  expect(late.map((bytes) => Buffer.from(bytes).toString())).toEqual([expect.stringContaining("shell")])
})

fakeTest("a job on pipes has nothing to attach to", function* ({ terminals }) {
  const job = yield* terminals.start(["program"])
  expect((yield* Effect.flip(Stream.runDrain(job.attach))).reason).toBe("NotATerminal")
})

fakeTest(
  "a query is answered once: before, across and after attaching, and if it is left unread",
  function* (services) {
    const { job, program, answered } = yield* started(services, "a")
    program.write("\x1b[6nb\x1b[6")
    const viewer = yield* viewerOf(job)
    expect(viewer.answers).toEqual([])
    program.write("nc\x1b[6n")
    yield* viewer.read
    program.write("d\x1b[6n")
    yield* job.screen
    yield* viewer.leave
    program.write("e\x1b[6n")
    expect(yield* answered).toBe("\x1b[1;2R\x1b[1;5R\x1b[1;6R")
    expect(viewer.answers).toEqual(["\x1b[1;3R", "\x1b[1;4R"])
  },
)

fakeTest(
  "a viewer that attaches straight after the start answers a query that came before it",
  function* ({ terminals, processes }) {
    const job = yield* terminals.start(["program"], { pty: size })
    const seen: Array<Uint8Array> = []
    const watch = Stream.runForEach(job.attach, (bytes) => Effect.sync(() => seen.push(bytes)))
    yield* Effect.forkScoped(watch, { startImmediately: true })
    yield* job.screen
    yield* job.write("typed")
    expect(Buffer.concat(seen).toString()).toContain("\x1b[6n")
    expect(processes[0].input).toBe("typed")
  },
  { script: { onStart: (program) => Effect.sync(() => program.write("\x1b[6n")) } },
)

fakeTest("a viewer that does not read holds nobody up, and then skips to the present", function* (services) {
  const { job, program } = yield* started(services, "start")
  const viewer = yield* viewerOf(job)
  program.write("\x1b[6n")
  for (let chunk = 0; chunk < 40; chunk++) program.write("a line of a flood\r\n".repeat(3000))
  program.write("the end")
  yield* until(() => program.input === "\x1b[1;6R")
  yield* job.waitFor({ screen: "the end" })
  expect((yield* viewer.read).length).toBeLessThan(1000)
  expect(Effect.runSync(viewer.readScreen).text).toBe((yield* job.screen).text)
  expect(viewer.answers).toEqual([])
})

fakeTest("a snapshot masks a secret that was drawn, wrapped, hidden or shown before it was one", function* (services) {
  const drawn = "\x1b[7Gsecret-1 é\x1b[Gé-top-\r\n"
  const wrapped = "\x1b[3;1H0123456789012XXtop-secret-1\x1b[3;14Hé-\r\n"
  // The line feed at its end makes the emulator forget that the row has wrapped.
  const { job } = yield* started(services, `${drawn}\x1b]0;later-secret\x07${wrapped}\x1b[?1049h\x1b[Hlater-secret!`, {
    env: { TOKEN: Redacted.make("é-top-secret-1") },
  })
  yield* job.write(Redacted.make("later-secret"))
  const viewer = yield* viewerOf(job)
  expect(viewer.snapshot).not.toMatch(/top|secret|cret-1/)
  expect(Effect.runSync(viewer.readScreen)).toMatchObject({ text: "[REDACTED]  !", title: "[REDACTED]" })
  yield* viewer.write(Buffer.from("\x1b[?1049l"))
  expect(Effect.runSync(viewer.readScreen).text).toBe("[REDACTED]     é\n\n0123456789012[REDACT\nED]")
})

fakeTest("a little output is rendered at the size that it was written for", function* (services) {
  const { job, program } = yield* started(services, "\x1b[99Cx")
  yield* job.resize({ cols: 40, rows: 5 })
  program.exit(0)
  expect((yield* job.wait).text).toBe(`${" ".repeat(19)}x`)
})
