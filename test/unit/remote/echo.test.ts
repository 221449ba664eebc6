// Keys and their echoes take a short way past the queues. It must never let them overtake what is waiting there.
import { expect, it } from "@effect/vitest"
import { Deferred, Effect, Fiber, Queue, Stream } from "effect"
import { until } from "../../support/machine.ts"
import { KeeperInlet } from "../../../packages/custody/src/engine/supervisor/KeeperInlet.ts"
import { Input } from "../../../packages/custody/src/job/io/Input.ts"
import { Secrets } from "../../../packages/custody/src/output/redact/Secrets.ts"
import { LiveScreen } from "../../../packages/custody/src/output/screen/LiveScreen.ts"
import { Window } from "../../../packages/custody/src/output/screen/Window.ts"
import { SharedTerminal } from "../../../packages/custody/src/remote/server/SharedTerminal.ts"

const size = { cols: 20, rows: 5 }
const fork = (effect) => Effect.forkChild(effect, { startImmediately: true })

/** A job with one viewer. The test plays its keeper: `sent` is what that was given, and `inlet.written` its answer. */
const attached = Effect.fnUntraced(function* (echoes = Effect.succeed(true)) {
  const [sent, answers] = [[], []]
  const inlet = new KeeperInlet((command) => sent.push(command.toString("utf8", 8)), "terminal")
  const tree = { inputs: new Map([[0, inlet]]), terminal: { echoes, canonical: Effect.succeed(true) } }
  const input = new Input(tree, () => {})
  const terminal = SharedTerminal.of({
    live: { tree, input, output: { size, cursor: 0, log: { size: 0, newest: () => "" } } },
  })
  const window = new Window(size)
  yield* terminal.lead(window)
  const typeNow = (keys, from = window) => terminal.typeNow(Buffer.from(keys), from, (why) => answers.push(why?.reason))
  return { sent, answers, inlet, input, typeNow, type: (keys) => terminal.type(Buffer.from(keys), window) }
})

it.live("a key is sent at once, and is answered when the keeper has taken or refused it", () =>
  Effect.gen(function* () {
    const { sent, answers, inlet, typeNow } = yield* attached()
    expect([typeNow("a"), typeNow("b"), sent, answers]).toEqual([true, false, ["a"], []])
    inlet.written(true)
    expect(typeNow("c")).toBe(true)
    inlet.written(false)
    expect(typeNow("d")).toBe(true)
    expect(sent).toEqual(["a", "c"])
    expect(answers).toEqual([undefined, "InputClosed", "InputClosed"])
  }),
)

it.live("Enter, a long line and the keys of a viewer that does not lead take the long way", () =>
  Effect.map(attached(), ({ sent, typeNow }) => {
    expect([typeNow("\r"), typeNow("x".repeat(256)), typeNow("x", new Window(size))]).toEqual([false, false, false])
    expect(sent).toEqual([])
  }),
)

it.live("keys and the owner's writes take turns", () =>
  Effect.gen(function* () {
    const { sent, inlet, input, typeNow } = yield* attached()
    typeNow("a")
    let hasTurn = false
    const prepare = Effect.sync(() => (hasTurn = true))
    const writing = yield* fork(input.write("owner", undefined, prepare))
    expect(hasTurn).toBe(false)
    inlet.written(true)
    expect(typeNow("b")).toBe(false)
    yield* until(() => sent.length === 2)
    inlet.written(true)
    yield* Fiber.join(writing)
    expect([typeNow("c"), sent]).toEqual([true, ["a", "owner", "c"]])
  }),
)

it.live("no key overtakes an Enter that is held back", () =>
  Effect.gen(function* () {
    const echoes = Deferred.makeUnsafe()
    const { sent, inlet, typeNow, type } = yield* attached(Deferred.await(echoes))
    typeNow("hunter2")
    inlet.written(true)
    const entering = yield* fork(type("\r"))
    expect(typeNow("x")).toBe(false)
    yield* Deferred.succeed(echoes, true)
    yield* until(() => sent.length === 2)
    inlet.written(true)
    yield* Fiber.join(entering)
    expect([typeNow("y"), sent]).toEqual([true, ["hunter2", "\r", "y"]])
  }),
)

it.live("an echo is shown at once, unless earlier output has yet to be", () =>
  Effect.gen(function* () {
    const screen = new LiveScreen(size, yield* Queue.dropping(1), () => {})
    const [shown, drained] = [[], Deferred.makeUnsafe()]
    let isBehind = false
    const showNow = (bytes) => !isBehind && shown.push(`now ${bytes}`) > 0
    const show = (bytes) => (shown.push(`later ${bytes}`), isBehind ? Deferred.await(drained) : Effect.void)
    const output = screen.showIn(new Window(size), () => Secrets.none, showNow)
    yield* fork(Stream.runForEach(output, show))
    yield* until(() => shown.splice(0).length === 1, "the snapshot")
    const print = (text) => (screen.append(Buffer.from(text)), screen.wake())

    print("a")
    isBehind = true
    print("b")
    isBehind = false
    print("c")
    yield* Deferred.succeed(drained, undefined)
    yield* until(() => shown.length === 3)
    print("d")
    expect(shown).toEqual(["now a", "later b", "later c", "now d"])
  }),
)
