// What `custody attach` lets through to the person's terminal, and how it knows the leave key.
import { expect, it } from "vitest"
import { Drawing } from "../../../packages/custody/src/cli/attaching/Drawing.ts"
import { parseLeaveKey } from "../../../packages/custody/src/cli/attaching/leaveKey.ts"

const drawn = [
  "é漢\r\n\b\t\x07",
  "\x1b[1;38:2::1:2:3m",
  "\x1b[2;3H",
  "\x1b[2J",
  "\x1b(0",
  "\x1b7",
  "\x1b[>1u",
  "\x1b]2;title\x07",
  "\x1b]8;;http://a\x1b\\",
]

const withheld = [
  [
    "\x1b[6n",
    "\x1b[?6n",
    "\x1b[c",
    "\x1b[>c",
    "\x1bZ",
    "\x05",
    "\x1b[?u",
    "\x1b[>q",
    "\x1b[?2026$p",
    "\x1b[?4m",
    "\x1b[21t",
  ],
  ["\x1b]11;?\x07", "\x1b]52;c;?\x1b\\", "\x1bP+q544e\x1b\\", "\x1b_Ga=q;AAAA\x1b\\", "\x1b[?2048h", "\x1b[3J", "\x9b"],
  [`\x1b]2;${"x".repeat(9000)}\x07`],
].flat()

it.each([1, 2, 3, 7, 5000, Infinity])("passes drawing and withholds queries, in pieces of %d bytes", (size) => {
  const bytes = Buffer.from(withheld.map((query, at) => query + drawn[at % drawn.length]).join(""))
  const drawing = new Drawing()
  let shown = ""
  for (let at = 0; at < bytes.length; at += size) shown += drawing.filter(bytes.subarray(at, at + size))
  expect(shown).toBe(withheld.map((_, at) => drawn[at % drawn.length]).join(""))
})

it("what is left around a withheld sequence does not become a query", () => {
  expect(new Drawing().filter(Buffer.from("\x1b\x1b[c[6n \x1b[6\x05n \x1b[?25;2048h"))).toBe("[6n n \x1b[?25h")
})

it("finds the leave key in each keyboard protocol, but not its release", () => {
  const { indexIn } = parseLeaveKey("Ctrl+\\")
  const forms = ["\x1c", "\x1b[27;5;92~", "\x1b[92;5u", "\x1b[92:124;133:1u", "\x1b[92;5:3u", "\x1b[92;6u", "\\"]
  expect(forms.map((form) => indexIn(Buffer.from(`é${form}`)))).toEqual([2, 2, 2, 2, -1, -1, -1])
})
