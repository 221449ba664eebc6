// A stop never lets a stage take half of its input for the whole.
import { readdirSync } from "node:fs"
import { describe, expect } from "@effect/vitest"
import { Effect } from "effect"
import { onEachEngine } from "../support/services.ts"
import { halves } from "./half-input.ts"

describe.runIf(process.platform === "linux")("on Linux", () =>
  onEachEngine((test) => {
    for (const [name, { command, grace = "20 seconds" }] of Object.entries(halves)) {
      test(`no order of a stop lets ${name} commit`, function* ({ shell, folder: cwd }) {
        const stop = Effect.fnUntraced(function* (stopOrder) {
          const job = yield* shell.start(command, { cwd, grace, stopOrder })
          yield* job.waitFor({ text: "up" })
          yield* job.stop()
        })
        const orders = ["parents", "together", "leader"].flatMap((order) => Array(4).fill(order))
        yield* Effect.forEach(orders, stop, { concurrency: 4 })
        expect(readdirSync(cwd)).toEqual([])
      })
    }
  }),
)
