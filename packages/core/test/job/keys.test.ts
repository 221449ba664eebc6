import { expect, it } from "@effect/vitest"
import { encodeKey } from "../../src/model/keys.ts"

it.each([
  ["Enter", "\r"],
  ["ctrl+c", "\x03"],
  ["CTRL-C", "\x03"],
  ["Ctrl+Space", "\0"],
  ["Alt+x", "\x1bx"],
  ["Ctrl+Alt+A", "\x1b\x01"],
  ["Shift+a", "A"],
  ["Shift+Tab", "\x1b[Z"],
  ["Ctrl+Right", "\x1b[1;5C"],
  ["ArrowUp", "\x1b[A"],
  ["Page Down", "\x1b[6~"],
  ["F1", "\x1bOP"],
  ["Shift+F5", "\x1b[15;2~"],
  ["+", "+"],
  ["Alt+-", "\x1b-"],
  ["😀", "😀"],
  ["", undefined],
  ["hello", undefined],
  ["constructor", undefined],
  ["Hyper+a", undefined],
  ["Ctrl+", undefined],
  ["Ctrl+1", undefined],
])("%j is %j", (key, bytes) => expect(encodeKey(key, false)).toBe(bytes))

it("follows the cursor-key mode only for unmodified cursor keys", () => {
  expect(["Up", "Home", "Ctrl+Up", "Delete"].map((key) => encodeKey(key, true))).toEqual([
    "\x1bOA",
    "\x1bOH",
    "\x1b[1;5A",
    "\x1b[3~",
  ])
})
