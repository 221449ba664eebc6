// What release 0.1.0 read and wrote still opens. Its folder is never edited: `loaded.json` is what it made of each file.
import { readdirSync, readFileSync, utimesSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Capture, layer, PtyCapture, Scenario, Shell } from "effect-custody"
import { scratch, until } from "../support/machine.ts"
import { onEachEngine } from "../support/services.ts"

const stored = (...names) => join(import.meta.dirname, "0.1.0", ...names)
const loaded = JSON.parse(readFileSync(stored("loaded.json"), "utf8"))

it.live.each(["quiz.capture", "quiz-v2.cast", "quiz-v3.cast"])("%s opens whole", (name) =>
  Effect.gen(function* () {
    const capture = yield* Capture.load(stored(name))
    expect(capture).toMatchObject(loaded[name])
    expect(yield* Capture.screenAt(capture)).toMatchObject(loaded[name].screen)
  }),
)

onEachEngine((test) =>
  test(
    "a scenario loads, and plays as it did",
    function* () {
      const scenario = yield* Scenario.load(stored("scenario.jsonc"))
      expect(scenario.limits).toMatchObject({ durationMs: 50_000, idleMs: 30_000, frames: 1000, bytes: 65_536 })
      const capture = yield* (yield* PtyCapture).capture(scenario)
      expect(capture.screen).toMatchObject(loaded["quiz.capture"].screen)
      expect(yield* Capture.compare(yield* Capture.load(stored("quiz.capture")), capture)).toEqual({ equal: true })
    },
    { approved: ["/bin/sh"] },
  ),
)

describe("a log folder", () => {
  // A whole log, one with a gap, and the pieces of one whose host was killed. Off Linux a writer is told by its pid
  // alone, which some process may have now.
  const logs = readdirSync(stored("logs"))
    .sort()
    .map((name) => ({
      name: process.platform === "linux" ? name : name.replace(/Z-\d+/, "Z-9999999"),
      text: readFileSync(stored("logs", name), "latin1"),
    }))
  const total = logs.reduce((sum, { text }) => sum + text.length, 0)

  /** Ages a copy of the folder, runs a command over it until the first log has gone, and gives the old logs left. */
  const survivors = Effect.fnUntraced(function* ({ daysOld, limits = {}, command = "echo new" }) {
    const logDir = yield* scratch
    for (const [index, { name, text }] of logs.entries()) {
      const writtenAt = Date.now() / 1000 - daysOld(index) * 86_400 + index
      writeFileSync(join(logDir, name), text, "latin1")
      utimesSync(join(logDir, name), writtenAt, writtenAt)
    }
    yield* Effect.gen(function* () {
      yield* (yield* Shell).run(command)
      yield* until(() => !readdirSync(logDir).includes(logs[0].name), "the oldest log to go")
    }).pipe(Effect.provide(layer({ logDir, limits })))
    const left = readdirSync(logDir)
    return logs
      .filter(({ name }) => left.includes(name))
      .map(({ name }) => ({ name, text: readFileSync(join(logDir, name), "latin1") }))
  })

  it.live("keeps its young logs intact", () =>
    Effect.gen(function* () {
      expect(yield* survivors({ daysOld: (index) => (index === 0 ? 8 : 6) })).toEqual(logs.slice(1))
    }),
  )

  it.live("loses its old logs", () =>
    Effect.gen(function* () {
      expect(yield* survivors({ daysOld: () => 8 })).toEqual([])
    }),
  )

  it.live("counts towards totalLogBytes, to the byte", () =>
    Effect.gen(function* () {
      const writing = (bytes) =>
        survivors({ daysOld: () => 1, limits: { totalLogBytes: total }, command: `printf %${bytes}s x` })
      expect(yield* writing(logs[0].text.length)).toEqual(logs.slice(1))
      expect(yield* writing(logs[0].text.length + 1)).toEqual(logs.slice(2))
    }),
  )
})
