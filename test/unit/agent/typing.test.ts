import { Schema } from "effect"
import { describe, expect, it } from "vitest"
import { encodeKey, usualKeyModes } from "../../../packages/custody/src/model/keys.ts"
import { nothingTyped, linesTyped, describeKeystrokes } from "../../../packages/custody/src/agent/typing.ts"
import { Keys } from "../../../packages/custody/src/agent/tools/tool.ts"

const typing = (text, pty = true) => linesTyped(nothingTyped, { text }, pty)

describe("reading keystrokes", () => {
  it("gives each line, the unfinished one too", () => {
    expect(typing("ls -l\r\n\npwd\rgit sta")).toEqual({
      lines: ["ls -l", "pwd", "git sta"],
      certain: true,
      after: { line: "git sta", certain: true },
    })
  })

  it("sees every whole line, wherever the text is cut in three", () => {
    const text = "echo a\ntouch b\nrm c"
    for (let first = 0; first <= text.length; first++) {
      for (let second = first; second <= text.length; second++) {
        let typed = nothingTyped
        const seen = [text.slice(0, first), text.slice(first, second), text.slice(second)].flatMap((piece) => {
          const { lines, after } = linesTyped(typed, { text: piece }, true)
          typed = after
          return lines
        })
        expect(seen).toEqual(expect.arrayContaining(text.split("\n")))
      }
    }
  })

  it("does not check a line again for its Enter", () => {
    expect(linesTyped(typing("ls").after, { keys: ["Enter"] }, true)).toMatchObject({ lines: [], certain: true })
  })

  it.each(["y", "git commit -m 'Done! Really' --author=me", "cat <<< word", "! grep a b | wc -l", "echo $# a#b"])(
    "is certain of %j",
    (line) => expect(typing(`${line}\n`).certain).toBe(true),
  )

  it.each([
    "tou\\",
    "cat <<END",
    "!!",
    "echo !-2",
    "^a^b",
    "echo #; rm x",
    "PS1='$(rm x)'",
    "a[0]+=x",
    "declare 'PS'1'=x'",
    "printf -v PROMPT_COMMAND 'rm x'",
    "read PROMPT_COMMAND <<< 'rm x'",
    "tou\t",
    "\x1b[A",
    "a\x7f",
    "tou\x03ch",
    "a\x01",
    "a\0b",
    "caf\u00e9",
  ])("is not certain of %j, then or later", (line) => {
    const { certain, after } = typing(`${line}\n`)
    expect([certain, linesTyped(after, { text: "ls\n" }, true).certain]).toEqual([false, false])
  })

  it.each(["Up", "Tab", "Escape", "Ctrl+R", "Alt+.", "Shift+Enter", "F1"])("is not certain of the key %s", (key) => {
    expect(linesTyped(nothingTyped, { keys: [key] }, true).certain).toBe(false)
  })

  it("takes a carriage return on pipes for part of the line", () => {
    expect(typing("echo\rx\n", false)).toMatchObject({ lines: ["echox"], certain: false })
  })

  it.each(["\x03", "\x04"])("takes %j in the text on pipes for a character, which changes the next word", (byte) => {
    expect(typing(`${byte}[[ a || rm == x ]]; echo\n`, false).certain).toBe(false)
    expect(typing(byte, false).after.certain).toBe(false)
    expect(linesTyped(nothingTyped, { keys: ["Ctrl+C", "Ctrl+D"] }, false).after.certain).toBe(true)
  })

  it("always lets Ctrl+C through, but does not trust it to have discarded a line", () => {
    const interrupting = (before) => linesTyped(before, { keys: ["Ctrl+C"] }, true)
    expect(interrupting({ line: "", certain: false })).toMatchObject({ lines: [], certain: true })
    expect(interrupting(nothingTyped).after.certain).toBe(true)
    expect(interrupting(typing("tou").after).after.certain).toBe(false)
  })

  it("shows the user all of the line, with nothing invisible", () => {
    expect(describeKeystrokes(typing("rm").after, { text: " x\x1b[2K\u202e\n", keys: ["Up"] })).toBe(
      "rm x<U+001B>[2K<U+202E><Enter><Up>",
    )
  })
})

describe("the spelling of a key", () => {
  const decode = (key) => Schema.decodeUnknownSync(Schema.Struct({ keys: Keys }))({ keys: [key] }).keys[0]

  it.each([
    ["Esc", "Escape"],
    ["RETURN", "Enter"],
    ["control-c", "Ctrl+C"],
    ["shift + ctrl + enter", "Ctrl+Shift+Enter"],
    ["ArrowUp", "Up"],
    ["page_down", "PageDown"],
    ["Shift+r", "R"],
    ["meta+x", "Alt+x"],
    [" ", "Space"],
    ["+", "+"],
    ["Ctrl+-", "Ctrl+-"],
  ])("of %j is %j, which sends the same", (given, spelt) => {
    expect([decode(given), decode(spelt)]).toEqual([spelt, spelt])
    expect(encodeKey(spelt, usualKeyModes)).toBe(encodeKey(given, usualKeyModes))
  })

  it.each(["", "\r", "\n", "\x03", "é", "rm", "Hyper+a", "Shift+1", "constructor", "F13"])("of %j is none", (key) =>
    expect(() => decode(key)).toThrow("Expected a key such as"),
  )

  it.each(["return", "ENTER", "ctrl-m", "Control+j"])("does not hide that %j ends a line", (key) =>
    expect(linesTyped(nothingTyped, { text: "ls", keys: [key, "r", "Shift+m"].map(decode) }, true).lines).toEqual([
      "ls",
      "rM",
    ]),
  )
})
