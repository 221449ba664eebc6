import { expect, it } from "@effect/vitest"
import { Effect, Queue } from "effect"
import { random } from "../../support/random.ts"
import { Secrets } from "../../../packages/custody/src/output/redact/Secrets.ts"
import { makeEmulator } from "../../../packages/custody/src/output/screen/emulator.ts"
import { LiveScreen } from "../../../packages/custody/src/output/screen/LiveScreen.ts"
import { withoutScrolledAway } from "../../../packages/custody/src/output/screen/scrolledAway.ts"

const size = { cols: 30, rows: 5 }
const stateOf = ({ snapshot }) => Effect.map(snapshot({ secrets: Secrets.none, withScrollback: true }), String)

const emulated = Effect.fnUntraced(function* (bytes) {
  const emulator = yield* makeEmulator(size)
  yield* emulator.write(bytes)
  return yield* stateOf(emulator)
})

const live = Effect.fnUntraced(function* () {
  const answers = yield* Queue.unbounded()
  const screen = new LiveScreen(size, answers, () => {})
  yield* Effect.forkChild(screen.keepUp, { startImmediately: true })
  return { screen, answers }
})

const plainLines = (count) => Array.from({ length: count }, (_, index) => `line ${index} of a long flood\r\n`).join("")

it.live("a flood in colour leaves the screen, scrollback and colours that every byte would", () =>
  Effect.gen(function* () {
    const { list, pick, below } = random(29)
    const codes = ["1", "22", "4", "24", "7", "27", "31", "32;1", "39", "44", "49", "38;5;200", "48:2::1:2:3", "", "0"]
    const part = () => pick([`\x1b[${pick(codes)}m`, `\x1b[${pick(codes)}m`, "\x1b[K", "\x1b(B", "text · ", "中", "\t"])
    for (let run = 0; run < 6; run++) {
      const coloured = Array.from({ length: 3000 }, () => `${list(6, part).join("")}\r\n`).join("")
      const bytes = Buffer.from(`\x1b(0${coloured}${plainLines(10_000)}`)
      const expected = yield* emulated(bytes)
      const shorter = withoutScrolledAway(bytes.subarray(3), size.rows)
      expect(shorter.length).toBeLessThan(bytes.length / 5)
      expect(yield* emulated(Buffer.concat([bytes.subarray(0, 3), shorter]))).toBe(expected)

      const { screen } = yield* live()
      for (let at = 0; at < bytes.length;) screen.append(bytes.subarray(at, (at += 1 + below(5000))))
      expect(yield* screen.use(stateOf)).toBe(expected)
    }
  }),
)

it.live.each([
  ["that the emulator has seen", "\x1b[1;2r", true],
  ["that the emulator has yet to see", "\x1b[1;2r", false],
  ["that were lifted only on the alternate screen", "\x1b[1;2r\x1b[?1049h\x1b[r\x1b[?1049l", true],
])("a flood below margins %s leaves what every byte would", ([, margins, looks]) =>
  Effect.gen(function* () {
    const { screen } = yield* live()
    const start = Buffer.from(`${margins}\x1b[5H`)
    const flood = Buffer.from(`${plainLines(2000)}${"=".repeat(30)}\r\n${plainLines(12_000)}`)
    screen.append(start)
    if (looks) yield* screen.use(() => Effect.void)
    for (let at = 0; at < flood.length;) screen.append(flood.subarray(at, (at += 1000)))
    expect(yield* screen.use(stateOf)).toBe(yield* emulated(Buffer.concat([start, flood])))
  }),
)

it.live("a flood shows after a long control string, such as a copy to the clipboard", () =>
  Effect.gen(function* () {
    const { screen } = yield* live()
    const bytes = Buffer.from(`\x1b]52;c;${`${"A".repeat(76)}\r\n`.repeat(200)}\x07${plainLines(12_000)}`)
    for (let at = 0; at < bytes.length;) screen.append(bytes.subarray(at, (at += 1000)))
    expect((yield* screen.use(({ readScreen }) => readScreen)).text).toContain("line 11999")
  }),
)

it.live.each([1, 2, 3])("a query after colours is answered without a look, when it is cut after %i bytes", (cut) =>
  Effect.gen(function* () {
    const { screen, answers } = yield* live()
    screen.append(Buffer.from(`\x1b[32mok\x1b[0m${"\x1b[6n".slice(0, cut)}`))
    screen.append(Buffer.from("\x1b[6n".slice(cut)))
    screen.wake()
    expect(yield* Queue.take(answers)).toBe("\x1b[1;3R")
  }),
)
