import {
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
} from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "@effect/vitest"
import { Effect, Result } from "effect"
import { scratch } from "../../support/machine.ts"
import { random } from "../../support/random.ts"
import { Capture, Scenario } from "../../../packages/custody/src/index.ts"
import { captureOf, cast, failure, run } from "./support.ts"

const formats = ["json", "asciicast-v2", "asciicast-v3"] as const
const v2 = { version: 2, width: 10, height: 2 }
const v1 = {
  version: 1,
  width: 10,
  height: 2,
  duration: 2,
  command: "demo",
  title: null,
  stdout: [
    [0.5, "a"],
    [0.25, "é"],
  ],
}
const sample = await captureOf(["one\r\n", { type: "input", data: "x" }, "two 中\r\n", "three"])

describe("our own format", () => {
  // Never change the fixture: every release must open what version 1 wrote.
  it("opens a file of version 1", async () => {
    const capture = await run(Capture.load(join(import.meta.dirname, "fixtures/version-1.capture")))
    expect(capture).toMatchObject({ status: "stopped", raw: { signal: "SIGTERM" }, truncated: false, args: ["--ask"] })
    expect(capture.frames.map(({ type }) => type).join()).toBe("output,input,output,marker,resize,output,signal")
    expect(capture.frames[5]).toMatchObject({ at: 1000, base64: "SGVsbG8sIFpvw6sg/w==" })
    expect(await run(Capture.screenAt(capture))).toEqual(capture.screen)
  })

  it("opens when another tool has laid it out, or a later release has added fields", async () => {
    for (const indent of [0, 2]) {
      expect(await run(Capture.parse(JSON.stringify({ ...sample, later: 1 }, null, indent)))).toEqual(sample)
    }
    expect(await run(Capture.parse(`// edited\n${JSON.stringify(sample).replace(/}$/, ",}")}`))).toEqual(sample)
  })
})

describe("an asciicast", () => {
  it("is written with times from the start in v2, and from the last event in v3", async () => {
    const lines = async (format) =>
      (await run(Capture.format(sample, format)))
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line))
    const [second, third] = [await lines("asciicast-v2"), await lines("asciicast-v3")]
    expect(second).toMatchObject([
      { version: 2, width: 20, height: 5 },
      [0, "o", "one\r\n"],
      [0.01, "i", "x"],
      [0.02, "o", "two 中\r\n"],
      [0.03, "o", "three"],
    ])
    expect(third[0]).toMatchObject({ version: 3, term: { cols: 20, rows: 5 } })
    expect(third.slice(-2)).toEqual([
      [0.01, "o", "three"],
      [0.01, "x", "0"],
    ])
  })

  it("of version 1 is read, on one line or on many, and also when it is cut off", async () => {
    for (const indent of [0, 2]) {
      expect(await run(Capture.parse(JSON.stringify(v1, null, indent)))).toMatchObject({
        cols: 10,
        executable: "demo",
        durationMs: 2000,
        truncated: false,
        screen: { text: "aé" },
        frames: [
          { at: 500, data: "a" },
          { at: 750, data: "é" },
        ],
      })
    }
    const cut = JSON.stringify(v1).replace("],", "],\n").slice(0, -6)
    expect(await run(Capture.parse(cut))).toMatchObject({ truncated: true, screen: { text: "a" } })
  })

  it("of another tool is read, with comments, blank lines, CRLF and unknown codes", async () => {
    const header = { version: 3, term: { cols: 10, rows: 2, type: "xterm" }, command: "demo", timestamp: 5 }
    const text = cast(
      header,
      "# note",
      [1, "o", "a"],
      "",
      [1, "?", {}],
      [0.5, "r", "12x3"],
      [0, "m", "signal SIGX"],
      '[0, "x", "3"],',
    )
    expect(await run(Capture.parse(`\uFEFF${text.replaceAll("\n", "\r\n")}`))).toMatchObject({
      executable: "demo",
      startedAt: 5000,
      status: "exited",
      exitCode: 3,
      truncated: false,
      screen: { text: "a", cols: 12 },
      frames: [{ at: 1000, data: "a" }, { at: 2500, type: "resize" }, { type: "marker" }],
    })
  })
})

describe.each(formats)("a recording as %s", (format) => {
  it("reads back as it was written", async () => {
    const { below, list, pick } = random(7)
    const text = () =>
      list(6, () => pick(["a", "中", "😀", "\r\n", "\x1b[31m", '"', "\\", "\0", "\u2028", "#"])).join("")
    const makers = [
      () => ({ type: "output", data: text() }),
      () => ({ type: "input", data: text() }),
      () => ({ type: "marker", label: text() }),
      () => ({ type: "signal", signal: "SIGINT" }),
      () => ({ type: "resize", cols: 2 + below(30), rows: 1 + below(9) }),
    ]
    for (let round = 0; round < 25; round++) {
      let micros = 0
      const frames = list(10, () => ({ ...pick(makers)(), at: (micros += below(2_000_000)) / 1000 }))
      const capture = await captureOf(frames, { args: [text()], ...(below(2) && { truncated: true, limit: "idle" }) })
      expect(await run(Effect.flatMap(Capture.format(capture, format), Capture.parse))).toEqual(capture)
    }
  })

  it("opens with a warning when it is cut off anywhere in its frames", async () => {
    const text = await run(Capture.format(sample, format))
    for (
      let end = text.indexOf('one\\r\\n"', text.indexOf(format === "json" ? '"frames"' : "\n"));
      end < text.trimEnd().length;
      end++
    ) {
      const capture = await run(Capture.parse(text.slice(0, end)))
      expect(capture.frames).toEqual(sample.frames.slice(0, capture.frames.length))
      if (format === "asciicast-v3" && /three"\]\n?$/.test(text.slice(0, end))) continue
      expect(capture).toMatchObject({ truncated: true, warnings: [expect.stringContaining("cut off")] })
      expect(sample.screen.text.startsWith(capture.screen.text)).toBe(true)
    }
  })

  it("that is damaged is read or refused", async () => {
    const { damage } = random(11)
    const text = await run(Capture.format(sample, format))
    const outcomes = new Set()
    for (let round = 0; round < 200; round++) {
      const result = await run(Effect.result(Effect.flatMap(Capture.parse(damage(text).toString()), Capture.svg)))
      outcomes.add(Result.isSuccess(result) ? "read" : result.failure.reason)
    }
    expect(outcomes).toEqual(new Set(["read", "Malformed"]))
  })
})

it.each([
  ["", "empty"],
  ["hello", "neither a capture nor an asciicast"],
  ['{ "version": 1,\n "cols" 80,\n "rows": 24 }', 'line 2, column 9: expected ":"'],
  ['{ "executable": "/bin/cat" }', "looks like a scenario"],
  ['{ "version": 1, "width": 80, "stdout": [] }', "height: it is missing"],
  [JSON.stringify({ ...v1, width: "10" }, null, 2), "width: expected number"],
  [
    JSON.stringify({
      ...v1,
      stdout: [
        [0, "a"],
        ["1", "b"],
      ],
    }),
    "stdout.1: expected a frame",
  ],
  [cast({ ...v2, version: "2", width: "10" }, [0, "o", "a"]), "line 1, version: expected the number 2 or 3"],
  [cast("# note", "", { version: "3", term: { cols: 9, rows: 9 } }, [0, "o", "a"]), "line 3, version"],
  [cast({ ...v2, height: "2" }, [0, "o", "a"]), "line 1, height: expected number"],
  [cast({ version: 3, term: { cols: "9", rows: 9 } }, [0, "o", "a"]), "line 1, term.cols"],
  [cast({ width: 10, height: 2 }, [0, "o", "a"]), "line 1, version"],
  [JSON.stringify({ ...sample, version: 2 }), "this release reads version 1"],
  [JSON.stringify({ ...sample, cols: 1e9 }), "cols: expected a value between 1 and 1000"],
  [JSON.stringify({ ...sample, frames: [{ at: -1, type: "marker", label: "" }] }), "frames.0.at"],
  [cast({ ...v2, width: 100_000 }), "line 1, width"],
  [cast(v2, [0, "o", "a"], "[0, broken", [1, "o", "b"]), "line 3: expected an event"],
  [`${cast(v2)}\r\n// a comment\r\n\r[0, "o", "a"],\r\n[]`, "line 5: expected an event"],
  [cast(v2, [-1, "o", "a"]), "line 2"],
  [cast(v2, [0, "o", 5]), "expected a string"],
  [cast(v2, [0, "r", "99999x99999"]), "line 2, cols"],
  [cast(v2, [0, "r", "big"]), "80x24"],
])("a recording that is not valid is refused with its place (%#)", async (text, message) => {
  expect(await failure(Capture.parse(text))).toMatchObject({
    reason: "Malformed",
    message: expect.stringContaining(message),
  })
})

describe("files", () => {
  it.live("are replaced whole, privately and through links, and leave nothing behind", () =>
    Effect.gen(function* () {
      const folder = yield* scratch
      const [file, link] = [join(folder, "a.json"), join(folder, "link.cast")]
      yield* Capture.save(sample, file)
      const { ino, mode } = statSync(file)
      symlinkSync(file, link)
      yield* Capture.save(sample, link)
      expect([mode & 0o777, statSync(file).ino === ino, lstatSync(link).isSymbolicLink()]).toEqual([0o600, false, true])
      expect(readFileSync(file, "utf8")).toMatch(/^\{"version":2/)
      expect(yield* Capture.load(file)).toEqual(sample)

      mkdirSync(join(folder, "folder"))
      expect((yield* Effect.flip(Capture.save(sample, join(folder, "folder")))).message).toContain("it is a folder")
      expect((yield* Effect.flip(Capture.save(sample, join(folder, "no/a")))).message).toContain(
        "folder does not exist",
      )
      expect(readdirSync(folder).toSorted()).toEqual(["a.json", "folder", "link.cast"])

      rmSync(file)
      yield* Capture.save(sample, link)
      expect([statSync(file).mode & 0o777, lstatSync(link).isSymbolicLink()]).toEqual([0o600, true])
    }),
  )

  it.live("are read in UTF-8 or UTF-16, up to a ceiling", () =>
    Effect.gen(function* () {
      const file = join(yield* scratch, "file")
      const text = '{ "executable": "/bin/é" }'
      expect(yield* Effect.flip(Scenario.load(file))).toMatchObject({ reason: "Unreadable" })
      writeFileSync(file, `\uFEFF${text}`, "utf16le")
      expect(yield* Scenario.load(file)).toEqual({ executable: "/bin/é" })
      writeFileSync(file, text, "latin1")
      expect((yield* Effect.flip(Scenario.load(file))).message).toContain("not UTF-8")
      truncateSync(file, 2 ** 30)
      expect(yield* Effect.flip(Scenario.load(file))).toMatchObject({ reason: "TooLarge" })
      expect(yield* Effect.flip(Capture.load(file))).toMatchObject({ reason: "TooLarge" })
    }),
  )
})
