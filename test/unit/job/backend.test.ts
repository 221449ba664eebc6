// The services work over a backend that sees only copies of their requests, and gives only copies of its answers.
import { expect, it } from "@effect/vitest"
import { Duration, Effect, Fiber, Layer, Redacted, Schema, Stream } from "effect"
import { servicesOn, withServices } from "../../support/services.ts"
import { Jobs, JobInfo, PtyCapture, Result, Shell, TerminalManager } from "../../../packages/custody/src/index.ts"
import { Capture } from "../../../packages/custody/src/model/Capture.ts"
import { Waited } from "../../../packages/custody/src/model/waiting.ts"
import { JobEvent, Notice, TerminalInfo } from "../../../packages/custody/src/model/listing.ts"
import { Line, OutputChunk, Read, Search } from "../../../packages/custody/src/model/reading.ts"
import { Screen } from "../../../packages/custody/src/model/Screen.ts"
import { ProcessInfo, Usage } from "../../../packages/custody/src/model/usage.ts"

const { Array: List, String: Text, Struct } = Schema
const Ref = Struct({ id: Text, pid: Schema.Int, lease: Schema.optional(Schema.Int), subscriber: Schema.optional(Text) })

/** What each method answers with. The others give nothing. */
const answers = {
  start: Ref,
  get: Ref,
  approve: Text,
  capture: Struct({ capture: Capture, info: JobInfo }),
  jobs: List(JobInfo),
  list: List(TerminalInfo),
  stopAll: List(Result),
  notices: List(Notice),
  info: JobInfo,
  wait: Result,
  outcome: Result,
  stop: Result,
  screen: Screen,
  read: Read,
  tail: Read,
  search: Search,
  waitFor: Waited,
  usage: Usage,
  processes: List(ProcessInfo),
  chunks: OutputChunk,
  lines: Line,
  events: JobEvent,
  endings: Notice,
  output: Schema.Uint8Array,
  attach: Schema.Uint8Array,
}

const throughJson = (schema, value) => {
  const codec = Schema.toCodecJson(schema)
  const text = JSON.stringify(Schema.encodeSync(codec, { onExcessProperty: "error" })(value))
  return Schema.decodeSync(codec)(JSON.parse(text))
}

/** The place of the one argument that stays with the caller. */
const callbacks = { start: 1, capture: 1, bind: 1 }

const copying = (backend, used) => {
  // As the far end of a wire would, this keeps what `start` gave. What `get` gave is used as a mere copy.
  const started = new Map()
  const copyAnswer = (name, answer) => {
    const copy = (value) => {
      used.add(name)
      if (name === "start") started.set(value.lease, value)
      return value === undefined ? value : throughJson(answers[name], value)
    }
    return Stream.isStream(answer) ? Stream.map(answer, copy) : Effect.map(answer, copy)
  }
  const copyRequest = (request) => {
    const copy = structuredClone(request)
    expect(copy).toStrictEqual(request)
    return started.get(copy?.lease) ?? copy
  }
  const wrap = (name, method) =>
    typeof method === "function"
      ? (...args) => copyAnswer(name, method(...args.map((arg, i) => (callbacks[name] === i ? arg : copyRequest(arg)))))
      : copyAnswer(name, method)
  const { snapshot, ...rest } = backend
  return { snapshot, ...Object.fromEntries(Object.entries(rest).map(([name, method]) => [name, wrap(name, method)])) }
}

it.live("every request and every answer is data", () => {
  const used = new Set()
  const copied = Jobs.useSync(({ list, internals }) => ({
    list,
    internals: { defaults: internals.defaults, backend: copying(internals.backend, used) },
  }))
  const jobs = Layer.provide(Layer.effect(Jobs, copied), servicesOn({ approved: ["/bin/cat"] }))
  const services = Layer.provideMerge(
    Layer.fresh(Layer.mergeAll(Shell.layer, TerminalManager.layer, PtyCapture.layer)),
    jobs,
  )

  return withServices(services, function* ({ shell, terminals }) {
    const second = Duration.seconds(30)
    const options = { key: "k", timeout: second, stdin: Stream.make("a"), leftovers: () => "stop" }
    expect(yield* shell.string("cat; echo $A", { ...options, env: { A: Redacted.make("made-up") } })).toBe(
      "a[REDACTED]",
    )

    expect(yield* Stream.runCollect(shell.lines("seq 2"))).toEqual(["1", "2"])
    expect(yield* Stream.runCount(shell.stream("echo"))).toBe(1)

    const job = yield* terminals.start(["cat"], { pty: true, name: "cat", owner: "me" })
    const [event] = yield* Stream.runCollect(Stream.take(terminals.events, 1))
    expect([(yield* job.processes).length, "cpu" in (yield* job.usage)]).toEqual([1, process.platform === "linux"])
    let released = false
    const binding = yield* job.bind(
      Effect.addFinalizer(() => Effect.sync(() => (released = true))),
      { stopOnRelease: true },
    )
    yield* job.bind(Effect.addFinalizer(() => Effect.die("broken")))
    yield* Effect.all([job.detachOnSuccess, job.detach, job.setTimeout(second), job.resize({ cols: 40, rows: 5 })])
    yield* Effect.all([
      job.write(Redacted.make("hidden\n")),
      job.answer(Redacted.make("made-up")),
      job.paste("one"),
      job.press("Enter"),
      job.signal("SIGCONT"),
    ])
    expect((yield* job.waitFor({ text: /one\s+one/, quiet: second, timeout: second })).reason).toBe("text")
    expect([event.info.id, (yield* job.screen).cols, (yield* terminals.list()).length]).toEqual([job.id, 40, 1])
    expect([(yield* job.read()).text, (yield* job.search(/hidden/)).matches]).toEqual([(yield* job.tail(9)).text, []])

    yield* job.write("\x1b[?1000h\x1b[?1006hmouse\n")
    yield* job.expect({ text: /mouse[^]*\nmouse/, timeout: second })
    yield* Effect.all([job.click({ row: 0, col: 0 }), job.scroll({ direction: "up" }), job.press("Enter")])
    expect(yield* Stream.runCount(Stream.take(job.attach, 1))).toBe(1)

    const notice = yield* Effect.forkChild(Stream.runCollect(Stream.take(terminals.endings({ subscriber: "ui" }), 1)))
    yield* Effect.all([job.endInput, (yield* terminals.get("cat")).wait, job.stop({ grace: second }), binding.release])
    expect([released, (yield* Fiber.join(notice))[0].info.exitCode]).toEqual([true, 0])
    expect(yield* Stream.mkString(Stream.decodeText(job.output))).toContain("one")
    yield* Effect.all([
      terminals.stop("cat"),
      terminals.notices(),
      terminals.acknowledge(job.id),
      terminals.remove("cat"),
    ])

    const events = [{ input: Redacted.make("typed\r") }, { keys: ["Ctrl+D"] }]
    expect((yield* (yield* PtyCapture).capture({ executable: "/bin/cat", events })).exitCode).toBe(0)
    const { backend } = (yield* Jobs).internals
    yield* backend.jobs({})
    expect(Object.keys(backend).filter((name) => !used.has(name))).toEqual(["snapshot"])
  })
})
