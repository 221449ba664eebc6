import { expect, it } from "@effect/vitest"
import { isKey } from "../../../packages/custody/src/model/keyNames.ts"
import { encodeKey, usualKeyModes } from "../../../packages/custody/src/model/keys.ts"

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
])("%j is %j", (key, bytes) => expect(encodeKey(key, usualKeyModes)).toBe(bytes))

it("follows the cursor-key mode only for unmodified cursor keys", () => {
  expect(
    ["Up", "Home", "Ctrl+Up", "Delete"].map((key) => encodeKey(key, { ...usualKeyModes, applicationCursor: true })),
  ).toEqual(["\x1bOA", "\x1bOH", "\x1b[1;5A", "\x1b[3~"])
})

it.each([
  // The key, and its bytes as they always were, with modifyOtherKeys at 1 and at 2, and by kitty's first flag.
  ["Shift+Enter", undefined, "\x1b[27;2;13~", "\x1b[27;2;13~", "\x1b[13;2u"],
  ["Ctrl+Enter", undefined, "\x1b[27;5;13~", "\x1b[27;5;13~", "\x1b[13;5u"],
  ["Ctrl+Tab", undefined, "\x1b[27;5;9~", "\x1b[27;5;9~", "\x1b[9;5u"],
  ["Shift+Space", undefined, "\x1b[27;2;32~", "\x1b[27;2;32~", "\x1b[32;2u"],
  ["Ctrl+Shift+a", undefined, "\x1b[27;6;65~", "\x1b[27;6;65~", "\x1b[97;6u"],
  ["Ctrl+1", undefined, "\x1b[27;5;49~", "\x1b[27;5;49~", "\x1b[49;5u"],
  ["Ctrl+C", "\x03", "\x03", "\x1b[27;5;99~", "\x1b[99;5u"],
  ["Ctrl+Backspace", "\b", "\b", "\x1b[27;5;127~", "\x1b[127;5u"],
  ["Alt+Enter", "\x1b\r", "\x1b\r", "\x1b[27;3;13~", "\x1b[13;3u"],
  ["Alt+A", "\x1bA", "\x1bA", "\x1b[27;4;65~", "\x1b[97;4u"],
  ["Shift+Tab", "\x1b[Z", "\x1b[Z", "\x1b[Z", "\x1b[9;2u"],
  ["Esc", "\x1b", "\x1b", "\x1b", "\x1b[27u"],
  ["F3", "\x1bOR", "\x1bOR", "\x1bOR", "\x1b[13~"],
  ...["Enter:\r", "A:A", "İ:İ", "Shift+a:A", "Shift+!:!", "\x03:\x03", "Up:\x1b[A", "Ctrl+Up:\x1b[1;5A"].map((pair) => {
    const [key, bytes] = pair.split(":")
    return [key, bytes, bytes, bytes, bytes]
  }),
])("%j follows what the program has asked for", (key, ...expected) => {
  const modes = [{}, { modifyOtherKeys: 1 }, { modifyOtherKeys: 2 }, { kittyFlags: 1 }]
  expect(isKey(key)).toBe(true)
  expect(modes.map((mode) => encodeKey(key, { ...usualKeyModes, ...mode }))).toEqual(expected)
})

it.each([
  [3, "Up", "\x1b[A\x1b[1;1:3A"],
  [3, "a", "a\x1b[97;1:3u"],
  [3, "Enter", "\r"],
  [5, "Ctrl+Shift+a", "\x1b[97:65;6u"],
  [8, "Enter", "\x1b[13u"],
  [8, "1", "\x1b[49u"],
  [24, "A", "\x1b[97;2;65u"],
])("with kitty's flags %i, %j is %j", (kittyFlags, key, bytes) =>
  expect(encodeKey(key, { ...usualKeyModes, kittyFlags })).toBe(bytes),
)
