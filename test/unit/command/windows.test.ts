// The command lines of Windows, as text. `test/platforms/windows` gives them to real programs.
import { expect, it, vi } from "vitest"
import { random } from "../../support/random.ts"
import { defaultPath } from "../../../packages/custody/src/engine/locate.ts"
import { commandFor } from "../../../packages/custody/src/engine/windowsCommand/commandLine.ts"
import { foldersOf } from "../../../packages/custody/src/engine/windowsCommand/find.ts"
import { forBatch, forProgram, wordsOf } from "../../../packages/custody/src/engine/windowsCommand/quoting.ts"

const lineFor = (file, args, cwd = "C:\\") => commandFor({ argv: [file, ...args], cwd, env: {} }, file)

it("words that are quoted for a program or a batch file are read back as they were", () => {
  const { list, pick } = random(18)
  for (let round = 0; round < 2000; round++) {
    const words = list(4, () => list(6, () => pick('""\\\\ \t&a中')).join(""))
    expect(wordsOf(words.map(forProgram).join(" "))).toEqual(words)
    expect(wordsOf(words.map(forBatch).join(" "))).toEqual(words)
    // cmd.exe pairs quotes without regard to backslashes, and must find nothing but plain words outside them.
    expect(
      words
        .map(forBatch)
        .join(" ")
        .replace(/"[^"]*"/g, ""),
    ).toMatch(/^[a ]*$/)
  }
})

it("cmd.exe gets its script in one pair of quotes, and other programs get their arguments", () => {
  const args = ["/d", "/s", "/c", 'echo "a b"']
  expect(lineFor("C:\\CMD.exe", args).commandLine).toBe('"C:\\CMD.exe" /d /s /c "echo "a b""')
  expect(lineFor("C:\\other.exe", args).commandLine).toBe('"C:\\other.exe" /d /s /c "echo \\"a b\\""')
})

it("a batch file is refused what cmd.exe would change", () => {
  expect(lineFor("C:\\a.cmd", ["a&b"]).commandLine).toMatch(
    /cmd\.exe" \/d \/e:on \/v:off \/s \/c ""C:\\a\.cmd" "a&b""$/,
  )
  expect(lineFor("C:\\a.BAT", ["50%"]).message).toMatch(/would expand the "%"/)
  expect(lineFor("C:\\%a%\\a.cmd", []).message).toMatch(/would expand the "%"/)
  expect(lineFor("C:\\a.cmd", ["a\rb"]).message).toMatch(/line break/)
  expect(lineFor("C:\\a.cmd", [], "\\\\server\\share").reason).toBe("BadCwd")
})

it("a PATH may quote its folders, and an empty entry is none", () => {
  expect(foldersOf(';C:\\a;;"C:\\b;c";""')).toEqual(["C:\\a", "C:\\b;c"])
})

it("a job without a PATH gets the host's, also from a worker thread's variables, which keep their case", () => {
  vi.stubGlobal("process", { platform: "win32", env: { Path: "C:\\a" } })
  const path = defaultPath()
  vi.unstubAllGlobals()
  expect(path).toBe("C:\\a")
})
