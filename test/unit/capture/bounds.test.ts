// Recordings and scenarios that are far larger, or ask for far more work, than real ones.
import { execFile } from "node:child_process"
import { join } from "node:path"
import { promisify } from "node:util"
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { maskOutput } from "../../../packages/custody/src/capture/masking.ts"
import { isTooSlowToReplay } from "../../../packages/custody/src/capture/replay.ts"
import { Capture, Scenario } from "../../../packages/custody/src/index.ts"
import { Secrets } from "../../../packages/custody/src/output/redact/Secrets.ts"
import { makeEmulator } from "../../../packages/custody/src/output/screen/emulator.ts"
import { captureOf, cast, failure, run } from "./support.ts"

const huge = { version: 2, width: 1000, height: 1000 }
const repeats = "x\x1b[65535b".repeat(5000)

it.each([
  ["repeats", () => cast(huge, [0, "o", repeats])],
  ["repeats in v1", () => JSON.stringify({ ...huge, version: 1, stdout: [[0, repeats]] })],
  ["erasures", () => cast(huge, [0, "o", "\x1b[2J".repeat(5000)])],
  ["erasures with controls inside", () => cast(huge, [0, "o", "\x1b[2\0J".repeat(5000)])],
  [
    "resizes",
    () => cast(huge, ...Array.from({ length: 3000 }, (_, index) => [0, "r", index % 2 ? "1000x1000" : "2x2"])),
  ],
  ["scrolls", () => cast(huge, [0, "o", "\x1b[999S".repeat(5000)])],
  ["switches of the screen", () => cast(huge, [0, "o", "\x1b[?1049h\x1b[?1049l".repeat(5000)])],
  ["resets that are cut into frames", () => cast(huge, ...Array(5000).fill([0, "o", "c\x1b"]))],
])("a recording of %s is refused as too large", async (_, text) => {
  expect(await failure(Capture.parse(text()))).toMatchObject({ reason: "TooLarge" })
})

it("a stored capture that is too costly to replay still opens and compares, and shows its start", async () => {
  const start = await captureOf(["one"])
  const stored = { ...start, frames: [...start.frames, { at: 50, type: "output", data: repeats }] }
  expect(await run(Effect.flatMap(Capture.format(stored), Capture.parse))).toEqual(stored)
  expect(await failure(Capture.svg(stored))).toMatchObject({ field: "capture" })
  expect((await run(Capture.screenAt(stored, 10))).text).toBe("one")
  expect(await run(Capture.compare(stored, start))).toMatchObject({ report: expect.stringContaining("left out") })
})

it("a long recording of a progress bar on a large terminal is not refused", () => {
  const frames = Array(400_000).fill({ at: 0, type: "output", data: "\r\x1b[J\x1b[1Sbuilding" })
  expect(isTooSlowToReplay({ cols: 200, rows: 50, frames })).toBe(false)
})

const numbered = (end) =>
  Array.from({ length: 4000 }, (_, index) => `${"=".repeat(index === 2000 ? 15 : 1)}${index}${end}`).join("")

it.each([
  ["lines", "\x1b[31m", numbered("\r\n")],
  ["line feeds", "a", `${"\n".repeat(9000)}b`],
  ["lines without returns", "", numbered("\n")],
  ["lines below the margins", "\x1b[1;2r\x1b[5H", numbered("\r\n")],
])("a replay of many %s gives the screen that every byte would", async (_, first, flood) => {
  const emulator = await run(makeEmulator({ cols: 20, rows: 5 }))
  await run(emulator.write(Buffer.from(first + flood)))
  const { screen } = await captureOf([first, { type: "resize", cols: 20, rows: 5 }, flood])
  expect(screen).toEqual(Effect.runSync(emulator.readScreen))
})

it("a secret is masked wherever it lies in a long capture, in frames of any size", async () => {
  const output = "..sec\x1b[1Cret-value".repeat(40_000)
  for (const size of [1001, 300_001]) {
    const frames = Array.from({ length: Math.ceil(output.length / size) }, (_, index) => ({
      at: index,
      type: "output",
      data: output.slice(index * size, (index + 1) * size),
    }))
    const masked = await run(maskOutput(frames, Secrets.none.with(["secret-value"])))
    expect(masked.map(({ data }) => data).join("") === "..[REDACTED]\x1b[1C".repeat(40_000)).toBe(true)
  }
})

it("a scenario is refused at its first error, or at the first entry too many", async () => {
  expect((await failure(Scenario.parse(`[${",".repeat(8_000_000)}]`))).message).toContain("line 1, column 2")
  const env = Object.fromEntries(Array.from({ length: 50_001 }, (_, index) => [`V${index}`, ""]))
  const scenario = { executable: "/bin/cat", env }
  for (const read of [Scenario.decode(scenario), Scenario.parse(JSON.stringify(scenario))]) {
    expect(await failure(read)).toMatchObject({ field: "env", message: expect.stringContaining("at most 50000") })
  }
})

it("random escapes and damage are read or refused, under a cap on time and memory", async () => {
  const fuzz = ["--max-old-space-size=200", join(import.meta.dirname, "fixtures/fuzz.ts"), "1", "60"]
  const { stdout } = await promisify(execFile)(process.execPath, fuzz, { timeout: 50_000 })
  expect(stdout).toBe("Malformed read\n")
})
