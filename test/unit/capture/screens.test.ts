import { describe, expect, it } from "vitest"
import { screenSnapshot } from "effect-custody/testing"
import { random } from "../../support/random.ts"
import { Capture } from "../../../packages/custody/src/index.ts"
import { captureOf, failure, run } from "./support.ts"

describe("the screen", () => {
  it("is that of any time, at the size of that time", async () => {
    const capture = await captureOf(["one", { type: "resize", cols: 9, rows: 2 }, "\rtwo"])
    expect(await run(Capture.screenAt(capture, 9))).toMatchObject({ text: "one", cols: 20 })
    expect(await run(Capture.screenAt(capture, 10))).toMatchObject({ text: "one", cols: 9 })
    expect(capture.screen.text).toBe("two")
    expect(await failure(Capture.screenAt(capture, NaN))).toMatchObject({ field: "at" })
  })

  it("keeps pages apart, hides the title of tmux, and survives a resize to two columns", async () => {
    const paged = await captureOf(["page1\fpage2\r\n\x1b", "ktitle\x1b\\end"])
    expect(paged.screen.text).toBe("page1\n     page2\nend")
    const long = [`${"ab".repeat(157_500)}\r\n`, { type: "resize", cols: 2, rows: 3 }]
    expect((await captureOf(long, { cols: 300, rows: 50 })).screen.text).toBe("ab\nab")
  })

  it("is not held up by an escape with a huge count", async () => {
    const capture = await captureOf(
      "bLMSTIZ"
        .split("")
        .map((final) => `a\x1b[2000000000${final}`)
        .concat("\x1b[2J\x1b[Hok"),
    )
    expect(capture.screen.text).toBe("ok")
  })

  it("as a snapshot keeps blank rows, and hides what changes", async () => {
    const capture = await captureOf(["  took 12 ms\r\n\r\n7 ms"])
    expect(screenSnapshot(capture, { replace: [[/\d+/, "N"]] })).toBe("20x5\n|   took N ms\n|\n| N ms")
    expect(screenSnapshot(capture.screen)).toContain("12 ms")
  })
})

describe("the picture", () => {
  const svg = async (...frames) => run(Capture.svg(await captureOf(frames, { cols: 60 })))

  it("keeps markup as text", async () => {
    const picture = await svg('</text><script>a&&"b"</script>]]>\uffff')
    expect(picture).toContain('&lt;/text&gt;&lt;script&gt;a&amp;&amp;"b"&lt;/script&gt;]]&gt;')
    expect(picture).not.toMatch(/<script|\uffff/)
  })

  it("has each kind of colour and style, and puts text after a wide character in its column", async () => {
    const picture = await svg("\x1b[1;31ma\x1b[0;38;5;196mb\x1b[38;2;1;2;3mc\x1b[0;7md\x1b[0;8mhidden\x1b[0m\r\n中e")
    expect(picture).toContain('<tspan x="12" fill="#e0504f" font-weight="bold">a</tspan>')
    expect(picture).toMatch(/fill="#ff0000">b<.*fill="#010203">c<.*fill="#16161a">d</)
    expect(picture).toContain('<rect x="39" y="12" width="9" height="18" fill="#e5e5e5"/>')
    expect(picture).toContain('<tspan x="12">中</tspan><tspan x="30">e</tspan>')
    expect(picture).not.toContain("hidden")
  })
})

describe("a comparison", () => {
  const compare = async (a, b) => run(Capture.compare(await a, await b))

  it("ignores chunking, timing, and how input and output interleave", async () => {
    const { below } = random(3)
    const bytes = Buffer.from("\x1b[1m中文\x1b[0m and 😀\r\n".repeat(3))
    const chunked = () => {
      const frames: Array<object> = []
      for (let at = 0; at < bytes.length;) {
        const piece = bytes.subarray(at, (at += 1 + below(9)))
        frames.push({ type: "output", data: piece.toString(), base64: piece.toString("base64") })
      }
      return captureOf(frames.toSpliced(below(frames.length), 0, { type: "input", data: "x" }))
    }
    for (let round = 0; round < 20; round++) expect(await compare(chunked(), chunked())).toEqual({ equal: true })
  })

  it("ignores the raw ending of a stopped job", async () => {
    const stopped = (raw) => captureOf(["a"], { status: "stopped", stopReason: "requested", raw })
    expect(await compare(stopped({ exitCode: 143 }), stopped({ signal: "SIGTERM" }))).toEqual({ equal: true })
  })

  it("shows the screens at the first difference, even if they end alike", async () => {
    const result = await compare(captureOf(["sum\r\nis 4\r\n\x1b[2J"]), captureOf(["sum\r\nis ", "5\r\n\x1b[2J"]))
    expect(result.report.split("\n")).toEqual([
      "The output differs after 8 bytes:",
      String.raw`- "sum\r\nis 4\r\n\u001b[2J"`,
      String.raw`+ "sum\r\nis 5\r\n\u001b[2J"`,
      "The screens at that point:",
      "    1 | sum",
      "-   2 | is 4",
      "+   2 | is 5",
    ])
  })

  it.each([
    ["output", ["\x1b[31ma"], {}, "text on the screens is the same"],
    ["output", ["a", "b"], {}, '- "a" and no more'],
    ["input", ["a", { type: "input", data: "x" }], {}, '+ "x"'],
    ["events", ["a", { type: "signal", signal: "SIGINT" }], {}, '+ signal "SIGINT"'],
    ["size", ["a"], { cols: 21 }, "+ 21x5"],
    ["ending", ["a"], { exitCode: 1 }, "+ exited with code 1"],
    ["truncated", ["a"], { truncated: true, limit: "idle" }, "second capture is truncated by its idle limit"],
  ])("finds a difference in %s", async (reason, frames, rest, report) => {
    const result = await compare(captureOf(["a"]), captureOf(frames, rest))
    expect(result).toEqual({ equal: false, reason, report: expect.stringContaining(report) })
  })

  it("never finds a truncated capture equal, even to itself", async () => {
    const partial = captureOf(["a"], { truncated: true })
    expect(await compare(partial, partial)).toMatchObject({ equal: false, reason: "truncated" })
  })
})
