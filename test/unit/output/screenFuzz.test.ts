// Seeded streams of escape sequences. `FUZZ_ROUNDS=20000` makes a long run.
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { random } from "../../support/random.ts"
import { Secrets } from "../../../packages/custody/src/output/redact/Secrets.ts"
import { makeEmulator } from "../../../packages/custody/src/output/screen/emulator.ts"
import { styleOf } from "../../../packages/custody/src/output/screen/paint.ts"

const rounds = Number(process.env.FUZZ_ROUNDS ?? 150)
const whole = { secrets: Secrets.none, withScrollback: true }
const modes = [1, 6, 7, 9, 25, 45, 47, 1000, 1002, 1003, 1004, 1005, 1006, 1015, 1016, 1048, 1049, 2004]
const styles = ["0", "1", "2", "3", "4", "4:3", "7", "9", "31", "44", "92", "103", "38;5;200", "48;2;1;2;3", "39;49"]

/** `wild` adds noise, and what a snapshot does not keep: half characters, and a hidden saved cursor. */
const sequences = ({ below, pick, bytes }, wild) => {
  const count = () => pick(["", below(4), below(12), below(12), wild ? 2 ** 31 : 99])
  const kinds = [
    () => pick(["a", "word ", "a longer run of text", "é", "─", " "]),
    () => pick(["a", "word ", "\r\n", "\r\n", "\n", "\r", "\b", "\t"]),
    () => `\x1b[${count()}${pick("@ABCDEFGIKLMPSTXZ`ade")}`,
    () => `\x1b[${below(wild ? 4 : 3)}J`,
    () => `\x1b[${count()};${count()}${pick("HHr")}`,
    () => `\x1b[${pick(styles)}m`,
    () => `\x1b[?${pick(modes)}${pick("hl")}${wild ? "" : "\x1b7"}`,
    () => `\x1b${pick(["7", "8", "D", "E", "H", "M", "=", ">", "(0", "(B", "[4h", "[4l", "[g", "[3 q"])}`,
    () => `\x1b${pick(["[>4;2m", "[>4m", "[>1u", "[>11u", "[<u", "[=5;2u", "]0;a title\x07", "]2;more\x1b\\"])}`,
    () => `\x1b${pick(["[6n", "[c", "[?u", "]11;?\x07", "[?7$p", "P$qm\x1b\\"])}`,
  ]
  if (wild) {
    kinds.push(
      () => pick(["中文", "🫠", "👩‍🔬", "e\u0301", "\u0301", "\u200d", "🇩", "🇪", "한", "\u1112", "\u1161", "❤️"]),
      () => `x\x1b[${count()}b`,
      () => `\x1b${pick(["c", "#8", "[!p", "[2 @", "[2 A", "[2'}", "[2'~", "[?1J", ")0\x0e", "[", "]", "P", "_"])}`,
      () => bytes(6),
    )
  }
  return () => Buffer.from(pick(kinds)())
}

const stateOf = ({ terminal, readScreen, inputModes }) => {
  const { active } = terminal.buffer
  const { modifyOtherKeys, kittyFlags, mouseEncoding } = inputModes
  const looks = Array.from({ length: terminal.rows * terminal.cols }, (_, index) => {
    const cell = active.getLine(active.baseY + Math.floor(index / terminal.cols)).getCell(index % terminal.cols)
    return cell.getChars().trim() === "" ? "" : styleOf(cell)
  })
  return { ...Effect.runSync(readScreen), looks, modes: terminal.modes, modifyOtherKeys, kittyFlags, mouseEncoding }
}

const start = Effect.fnUntraced(function* (seed, wild) {
  const source = random(seed * 7919)
  const size = { cols: 2 + source.below(20), rows: 1 + source.below(8) }
  const output = Buffer.concat(source.list(120, sequences(source, wild)))
  const answers: Array<string> = []
  const [original, copy] = [yield* makeEmulator(size), yield* makeEmulator(size, (text) => answers.push(text))]
  return { source, output, answers, original, copy, why: `seed ${seed}: ${JSON.stringify(output.toString())}` }
})

it.live("a snapshot draws the same screen whatever came before, and asks nothing", () =>
  Effect.gen(function* () {
    for (let seed = 0; seed < rounds; seed++) {
      const { output, answers, original, copy, why } = yield* start(seed, true)
      yield* original.write(output)
      const snapshot = yield* original.snapshot(whole)
      yield* copy.write(snapshot)
      expect(Effect.runSync(copy.readScreen), why).toEqual(Effect.runSync(original.readScreen))
      expect(answers, why).toEqual([])
      expect(snapshot.length, why).toBeLessThan(200_000)
    }
  }),
)

it.live("the output after a snapshot has the same effect on its copy, even from inside a sequence", () =>
  Effect.gen(function* () {
    for (let seed = 0; seed < rounds; seed++) {
      const { source, output, original, copy, why } = yield* start(seed, false)
      let cut = source.below(output.length)
      while (output[cut] >> 6 === 2) cut++
      yield* original.write(output.subarray(0, cut))
      yield* copy.write(yield* original.snapshot(whole))
      expect(stateOf(copy), `cut ${cut} of ${why}`).toEqual(stateOf(original))
      for (const emulator of [original, copy]) yield* emulator.write(output.subarray(cut))
      expect(stateOf(copy), `the rest after ${cut} of ${why}`).toEqual(stateOf(original))
    }
  }),
)
