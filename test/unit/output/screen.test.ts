import { expect, it } from "@effect/vitest"
import { Effect, Fiber, Queue } from "effect"
import { until } from "../../support/machine.ts"
import { makeEmulator } from "../../../packages/custody/src/output/screen/emulator.ts"
import { LiveScreen } from "../../../packages/custody/src/output/screen/LiveScreen.ts"

const huge = { cols: 1000, rows: 1000 }

const screenOf = Effect.fnUntraced(function* (output, size = { cols: 10, rows: 4 }) {
  const emulator = yield* makeEmulator(size)
  yield* emulator.write(Buffer.from(output))
  return Effect.runSync(emulator.readScreen)
})

const running = Effect.fnUntraced(function* (size) {
  const pressure = { isOn: false }
  const screen = new LiveScreen(size, yield* Queue.dropping(1), (behind) => (pressure.isOn = behind))
  const keepUp = yield* Effect.forkChild(screen.keepUp, { startImmediately: true })
  return { screen, pressure, end: Fiber.interrupt(keepUp), look: screen.use(({ readScreen }) => readScreen) }
})

it.live.each([
  ["\u{1fae0}", 2],
  ["\u{1fa77}", 2],
  ["\u{1faf6}\u{1f3fd}", 2],
  ["\u{1f636}\u200d\u{1f32b}\ufe0f", 2],
  ["\u2764\ufe0f", 2],
  ["\u{1f1e9}\u{1f1ea}", 2],
  ["\u2630", 2],
  ["a\u1ac1", 1],
  ["─", 1],
  ["😀", 2],
  ["中文", 4],
  ["\u1112\u1161\u11ab", 2],
  ["\u{1f1e9}\u{1f1ea}\u{1f1eb}\u{1f1f7}", 4],
  ["1\ufe0f\u20e3", 2],
  ["\u{1f468}\u200d\u{1f469}\u200d\u{1f467}x", 3],
  [`a${"\u0301".repeat(33)}`, 2],
])("%s takes %i cells", ([text, cells]) => Effect.map(screenOf(text), ({ cursor }) => expect(cursor.col).toBe(cells)))

it.live("erasing up to the last cell erases all", () =>
  Effect.map(screenOf("abc\x1b[4;10H\x1b[1Jx"), ({ text }) => expect(text).toBe("\n\n\n         x")),
)

it.live("a repeat beyond the screen leaves the same screen, and less scrollback", () =>
  Effect.gen(function* () {
    for (const character of ["x", "中"]) {
      const size = { cols: 9, rows: 4 }
      const repeated = yield* screenOf(`ab${character}\x1b[1002b!`, size)
      const written = yield* screenOf(`ab${character.repeat(1003)}!`, size)
      expect({ ...repeated, scrollback: [] }).toEqual({ ...written, scrollback: [] })
      expect(repeated.scrollback.length).toBeLessThan(5)
    }
  }),
)

it.live("moving many rows at once is moving one many times", () =>
  Effect.gen(function* () {
    const size = { cols: 5, rows: 16 }
    for (const final of "LMST") {
      for (const [row, count] of [1, 5, 16].flatMap((row) => [6, 11, 99].map((count) => [row, count]))) {
        const before = `${[...Array(20).keys()].join("\r\n")}\x1b[3;14r\x1b[${row};2H`
        const many = yield* screenOf(`${before}\x1b[${count}${final}x`, size)
        expect(many).toEqual(yield* screenOf(`${before}${`\x1b[${final}`.repeat(count)}x`, size))
      }
    }
  }),
)

it.live("no character is lost between two pieces", () =>
  Effect.map(screenOf(`a${"—".repeat(3000)}`, { cols: 100, rows: 40 }), ({ text }) =>
    expect(text.replaceAll("\n", "")).toBe(`a${"—".repeat(3000)}`),
  ),
)

it.live("a title is cut", () =>
  Effect.map(screenOf(`\x1b]0;${"x".repeat(100_000)}\x07ok`), ({ title, text }) => {
    expect(title).toMatch(/^x{4000,4096}$/)
    expect(text).toBe("ok")
  }),
)

it.live.each(["\x1b[2J", "\u009b2J"])("the event loop and other screens go on during %j without end", (erase) =>
  Effect.gen(function* () {
    const busy = yield* makeEmulator(huge)
    let written = 0
    const write = busy.write(Buffer.from(erase.repeat(10_000)), (length) => (written += length))
    const writing = yield* Effect.forkChild(write, { startImmediately: true })
    expect((yield* screenOf("quick")).text).toBe("quick")
    yield* Effect.sleep(1)
    yield* Fiber.interrupt(writing)
    expect(written).toBeLessThan(1000)
  }),
)

it.live("a job that outruns the emulator is held back, and an interrupted look loses nothing", () =>
  Effect.gen(function* () {
    const { screen, pressure, look } = yield* running({ cols: 20, rows: 2 })
    const lines = Array.from({ length: 30_000 }, (_, line) => `\x1b[G${line}\r\n`)
    screen.append(Buffer.from(lines.join("")))
    screen.wake()
    expect(pressure.isOn).toBe(true)
    const looking = yield* Effect.forkChild(look, { startImmediately: true })
    yield* Fiber.interrupt(looking)
    yield* until(() => !pressure.isOn)
    expect((yield* look).scrollback).toEqual(Array.from({ length: 1000 }, (_, line) => `${28_999 + line}`))
  }),
)

it.live("a screen counts the memory of characters that have joined a cell", () =>
  Effect.gen(function* () {
    const { screen, look } = yield* running({ cols: 100, rows: 50 })
    screen.append(Buffer.from(`a${"\u0301".repeat(20)}`.repeat(5000)))
    yield* look
    expect(screen.heldBytes).toBeGreaterThan(100_000 * 32)
  }),
)

it.live("an ended screen shows the output that it had not got to, and counts its emulator's memory", () =>
  Effect.gen(function* () {
    const { screen, end, look } = yield* running(huge)
    yield* end
    screen.append(Buffer.from(`\x1b]0;title\x07${"\x1b[32mline\r\n".repeat(1100)}$ `))
    expect(screen.heldBytes).toBeLessThan(50_000)
    expect(yield* look).toMatchObject({ title: "title", cursor: { row: 999, col: 2 } })
    expect(screen.heldBytes).toBeGreaterThan(12_000_000)
  }),
)

it.live.each(["k", "X", "^", "_"])("a string that begins with ESC %s is not drawn, wherever it is cut", (start) =>
  Effect.gen(function* () {
    for (const text of ["0;ünï 中 title", "x".repeat(10_000)]) {
      const output = Buffer.from(`a\x1b${start}${text}\x1b\\b`)
      for (const cut of [0, 1, 2, 3, 6, output.length - 2]) {
        const emulator = yield* makeEmulator({ cols: 20, rows: 2 })
        for (const part of [output.subarray(0, cut), output.subarray(cut)]) yield* emulator.write(part)
        expect(Effect.runSync(emulator.readScreen)).toMatchObject({ text: "ab", title: "" })
      }
    }
  }),
)
