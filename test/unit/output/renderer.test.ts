import { gzipSync } from "node:zlib"
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { random } from "../../support/random.ts"
import { makeEmulator } from "../../../packages/custody/src/output/screen/emulator.ts"
import { hasMoves, Renderer, sliceBytes } from "../../../packages/custody/src/output/text/Renderer.ts"

const small = { cols: 10, rows: 4 }

const render = (pieces, size?, before?) => {
  let renderer = new Renderer(size)
  if (before !== undefined) {
    renderer.write(before)
    renderer = renderer.following(0)
  }
  for (const piece of [pieces].flat()) renderer.write(piece)
  return renderer.text
}

const inSlices = (text, length = sliceBytes) => text.match(new RegExp(`[^]{1,${length}}`, "gu")) ?? []

it.each([
  ["\x1b[1;31mred\x1b[0m\r\n", "red\n"],
  ["10%\r50%\r100%\r\n", "100%\n"],
  ["working\r", "working"],
  ["working\rdone", "doneing"],
  ["working\r       \rdone\n", "done\n"],
  ["spinner\r\x1b[K\ndone", "\ndone"],
  ["a\x1b[2K\x1b[1Gb", "b"],
  ["Do\x1b[1Cyou\x1b[8Gagree?", "Do you agree?"],
  ["Name:\x1b[5D\x1b[6C", "Name: "],
  ["abc\b\bX", "aXc"],
  ["S\bSY\bY _\bn", "SY n"],
  ["a\tb  \n\n\x1b[K", "a\tb  \n\n"],
  ["a\tb\r\tc\rx", "x\tc"],
  ["中文\rx", "x 文"],
  ["e\u0301😀z\x1b[4Gy", "e\u0301😀y"],
  ["abcd\r\x1b[P\x1b[C\x1b[2@\x1b[2C\x1b[X", "b   d"],
  ["one\ntwo\n\x1b[2A\x1b[Lzero\x1b[2E\x1b[M", "zero\none\n"],
  ["a\x1b7\nb\x1b8c", "ac\nb"],
  ["eho x\r\x1b[C\x1b[4hc中\x1b[4lH", "ec中Ho x"],
  ["-\x1b[4b", "-----"],
  ["error\n\x1b[H\x1b[2J\x1b[3Jnext", "error\nnext"],
  ["error\n\x1b[H\x1b[Jnext", "error\nnext"],
  ["\x1b[2J\x1b[Hone\n\x1b[A\x1b[Jtwo\n\x1b[A\x1b[Jthree\nend", "three\nend"],
  ["error\n\x1bcnext", "error\nnext"],
  ["$ less\n\x1b[?1049hpage", "$ less\npage"],
  ["$ less\n\x1b[?1049hpage\x1b[?1049l$ ", "$ less\n$ "],
  ["\x1b]8;;https://example.invalid\x1b\\link\x1b]8;;\x07.", "link (https://example.invalid)."],
  ["\x1b]8;id=1;http://a.invalid\x07http://a.invalid\x1b]8;;\x07", "http://a.invalid"],
  ["\x1b]8;;http://a.invalid\x07link\x1b]8;;\x07\r\x1b[Kgone", "gone"],
  ["\x1b]0;never ends\nnext", "\nnext"],
  ["\x1b(0lqk\r\nx x\r\nmq\x1b[2bj\x1b(B ok", "┌─┐\n│ │\n└───┘ ok"],
  ["\x0eq\x0f\x1b)0q\x0etq\x0f ok", "qq├─ ok"],
  ["\x1b7\x1b(0\x1b[3Cq\x1b8ok", "ok ─"],
  ["\x1b[?1049h\x1b(0q\x1b[?1049lok", "ok"],
  ["\x1b(0q\x1b[!pok", "─ok"],
  ["\x1b(0q\x1bcok", "─\nok"],
  ["a\x1b[2Ib\x1b[2Zc\x1b[ad\x1b[ee", "a       c d     b\n           e"],
  ["./a\0./b c\0\0\x07\x1b(B", "./a\n./b c\n"],
  ["caf\ufffd \ufffd\ufffd\ufffd\ufffd\n", "caf\ufffd \ufffd\ufffd\ufffd\ufffd\n"],
])("renders %j, however it is cut", (raw, text) => {
  expect([render(raw), render(inSlices(raw, 1)), render(raw, { cols: 80, rows: 24 })]).toEqual([text, text, text])
})

it.each([
  ["a long line is not broken", "0123456789abcde\r\nnext\x1b[K", "0123456789abcde\nnext"],
  ["a move up counts wrapped rows", "keep\r\n0123456789abcde\r\n\x1b[2A\x1b[Jnew", "keep\nnew"],
  ["a return goes to the start of the row", "0123456789abcde\rX", "0123456789Xbcde"],
  ["a full row does not wrap by itself", "0123456789\r\n\x1b[Ax", "x123456789"],
  ["a move stops at the top of the screen", "1\r\n2\r\n3\r\n4\r\n5\x1b[9A\rx", "1\nx\n3\n4\n5"],
  ["a line feed keeps the column of a program that draws", "\x1b[1;3Ha\nb", "  a\n   b"],
  ["only a region scrolls", "\x1b[4Hbar\x1b[1;3r1\r\n2\r\n3\r\n4", "1\n2\n3\n4\nbar"],
  ["a move stops at a margin", "\x1b[2;3r\x1b[2H\x1b[Aa\x1b[9Bb", "\na\n b"],
  ["origin mode counts rows from the margin", "top\x1b[2;3r\x1b[?6ha\x1b[9;2Hb\x1b[?6lT", "Top\na\n b"],
  ["a tab goes to the program's own stops", "\x1b[3g   \x1bH\ra\tb\tc\r\nd\te", "a  b     c\nd  e"],
  ["a tab stays a tab once the usual stops are back", "\x1b[3g\x1b[9G\x1bH\ra\tb", "a\tb"],
  ["scrolling the screen away leaves no blank lines", "$ vite\r\n\r\n\r\n\r\n\x1b[1;1H\x1b[0Jready", "$ vite\nready"],
])("on a terminal, %s", (_, raw, text) =>
  expect([render(raw, small), render(inSlices(raw, 1), small)]).toEqual([text, text]),
)

it("begun in the middle, it makes room for rows that it has not seen", () => {
  expect(render("two\x1b[A\rone\n\rTWO", small, "")).toBe("one\nTWO")
  expect(render("\x1b[3Hstatus", small, "")).toBe("status")
})

it("shows binary data as one line", () => {
  const { list, below } = random(1)
  const counting = Array.from({ length: 100_000 }, (_, i) => i).join("\n")
  for (const archive of [gzipSync("hi\n"), gzipSync(counting), gzipSync(list(90_000, () => below(1e6)).join("\n"))]) {
    const raw = `before\n${archive.toString()}and this is what comes after it\n`
    expect(render(inSlices(raw, 1000))).toBe("before\n[... binary data ...]\nand this is what comes after it\n")
  }
})

it("draws no lines after binary data that happened to ask for them", () => {
  const after = "and this is what comes after it\n"
  expect(render(`\x1b(0${gzipSync("hi\n").toString()}${after}`)).toBe(`[... binary data ...]\n${after}`)
})

it.live("agrees with the emulator on margins, origin mode, tab stops and line drawing", () =>
  Effect.gen(function* () {
    const { list, pick, below } = random(8)
    const size = { cols: 40, rows: 8 }
    const makers = [
      () => pick(["lqk", "Ax", "~", "\t", "\t", "\r"]),
      () => pick(["mj", "\x0e", "\x0f", "\x1b(0", "\x1b(B", "\x1b)0", "\x1b)B"]),
      () => `\x1b[${below(9)};${below(20)}${pick("HHfr")}`,
      () => `\x1b[${below(4)}${pick("ABCDEFGIZad")}`,
      () => `\x1b${pick(["H", "H", "[g", "[3g", "[?6h", "[?6h", "[?6l"])}`,
    ]
    for (let run = 0; run < 400; run++) {
      const emulator = yield* makeEmulator(size)
      let raw = ""
      for (const piece of ["\x1b[2;2H", ...list(60, () => pick(makers)())]) {
        // The text joins rows that wrap, so nothing is written near the end of one.
        const next = emulator.terminal.buffer.active.cursorX > 35 ? `\r${String(piece)}` : piece
        yield* emulator.write(Buffer.from(next))
        raw += next
      }
      const { text } = yield* emulator.readScreen
      expect(render(raw, size).replace(/ +$/gm, "").trimEnd(), JSON.stringify(raw)).toBe(text.trimEnd())
    }
  }),
)

it("leaves plain text exact, also where a move makes it lay the text out", () => {
  const { list, pick } = random(6)
  for (let run = 0; run < 12; run++) {
    const words = ["a", " ", "\t", "中", "😀", "e\u0301", "👩‍🔬", "x".repeat(300), pick(["\n", "y"])]
    const text = list(pick([50, 8000]), () => pick(words)).join("")
    const pieces = inSlices(text, pick([100, 5000])).flatMap((piece) => [piece, pick(["", "", "\x07"])])
    expect(render(pieces, pick([undefined, small, { cols: 1, rows: 1 }])) === text).toBe(true)
  }
})

it.each([
  ["repeats", "x\x1b[65535b"],
  ["moves to the right", "\x1b[4000Cx\n"],
  ["moves down", "\x1b[999999999999Bx\x1b[2J\x1b[H"],
  ["tabs", "\x1b[3g\tx\x1b[999Z\x1b[999I\n"],
  ["scrolls", "x\x1b[999S"],
  ["marks without a width", "\u0301\x07"],
])("hostile %s give text in proportion to their size", (_, unit) => {
  const raw = unit.repeat(4000)
  for (const size of [undefined, { cols: 1000, rows: 1000 }]) {
    expect(render(inSlices(raw), size).length).toBeLessThan(600_000 + 33 * raw.length)
  }
})

it.each([
  ["$ ", "12345678 \r\x1b[A\x1b[9C\x1b[K8\r\nout", "12345678\nout"],
  ["\x1b[1m中\x1b[0m ", "abc\x1b[5GX", "aXc"],
  ["$ ", "ab\r$ c", "$ cb"],
  ["10% done", "\r20%\n", "20%\n"],
  ["abc", "d\rX", "X  d"],
  ["0123456789", "ab\x1b[K", "ab"],
  ["\x1b(0lq", "qk\x1b(B.", "─┐."],
  ["$ ", "\r\nout", "\nout"],
  ["$ ", "\x1b[2J\x1b[Hout", "out"],
  ["$ ", "\x1b[3;1Hout", "out"],
])("after %j, which it does not show, renders %j from the right column", (before, raw, text) => {
  expect([render(raw, small, before), render(inSlices(raw, 1), small, before)]).toEqual([text, text])
})

it("keeps nothing of a string that does not end", () => {
  const renderer = new Renderer(small)
  for (const piece of inSlices(`a\x1b]0;${"x".repeat(1_000_000)}`)) renderer.write(piece)
  expect(JSON.stringify(renderer).length).toBeLessThan(10_000)
  renderer.write("\x1b\\b")
  expect(renderer.text).toBe("ab")
})

it("gives well-formed text without controls for any sequences, however they are cut", () => {
  const { list, pick, below } = random(7)
  const number = () => pick(["", 0, 1, 2, below(12), 65535, 1e20])
  const makers = [
    () => pick(["a", "word ", "中", "😀", "\u0301", "\u200d", "\r", "\n", "\r\n", "\b", "\t", "\0", "\x01", "\x9b"]),
    () => `\x1b[${number()}${pick(["", `;${number()}`])}${pick("ABCDEFGHIJKLMPSTXZ@`adefgrsum")}`,
    () => `\x1b[?${pick([6, 7, 47, 1049, 25])}${pick("hl")}`,
    () =>
      `\x1b${pick(["7", "8", "D", "E", "H", "M", "c", "(0", "(B", "[!p", "", "[", "P", "]0;t\x07", "]8;;x:y\x07", "]8;;\x1b\\"])}`,
  ]
  for (let run = 0; run < 1000; run++) {
    const raw = list(80, () => pick(makers)()).join("")
    const [size, before] = [
      pick([undefined, small, { cols: 1, rows: 1 }, { cols: 3, rows: 2 }]),
      pick([undefined, "", "$ ", "中 >"]),
    ]
    const text = render(raw, size, before)
    expect(text.isWellFormed() && !/[\0-\x08\x0b-\x1f\x7f-\x9f]/.test(text), JSON.stringify(raw)).toBe(true)
    const letters = (shown) => shown.replace(/\s/g, "")
    if (size === undefined)
      expect(letters(render(inSlices(raw, 7), size, before)), JSON.stringify(raw)).toBe(letters(text))
  }
})

it("gives large slices only to output that needs no layout", () => {
  for (const control of ["\f", "\v", "\0", "\x07", "\b", "\u0085", "\r", "\x1b[A"]) {
    expect(hasMoves(Buffer.from(`a${control}b`)), JSON.stringify(control)).toBe(true)
  }
  expect(hasMoves(Buffer.from("\x1b[32mé\x1b[0m\t\u00a0中\r\nb\n"))).toBe(false)
})
