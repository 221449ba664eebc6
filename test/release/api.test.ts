// The public API, read from the build. The report shows a reviewer what a change does to it.
import { readFileSync } from "node:fs"
import { join } from "node:path"
import { Effect } from "effect"
import { beforeAll, describe, expect, it } from "vitest"
import plugin from "../../packages/custody/src/hosts/opencode/index.ts"
import { root, scratch } from "../support/machine.ts"
import { print } from "./api/shape.ts"
import { loadPlugin, surfaceOf } from "./api/surface.ts"

const read = (file) => JSON.parse(readFileSync(join(import.meta.dirname, file), "utf8"))

describe("the build", () => {
  let built
  beforeAll(async () => void (built = await surfaceOf(root)))

  it("matches the checked-in report", async () => {
    const report = Object.entries(built.surface).map(([key, shape]) => `${key} = ${print(shape)}\n`)
    await expect(report.join("\n")).toMatchFileSnapshot("api.txt")
  })

  it("documents every public name", () => {
    expect(built.undocumented).toEqual([])
  })
})

it("the plugin takes each value of each released option, and no unknown option", () =>
  Effect.gen(function* () {
    const directory = yield* scratch
    const loads = (options) => Effect.map(Effect.exit(loadPlugin(plugin, options, directory)), ({ _tag }) => _tag)
    for (const [name, values] of Object.entries(read("0.1.0/plugin-options.json"))) {
      for (const value of values) {
        if (value === "supervisor" && process.platform !== "linux") continue
        expect(yield* loads({ [name]: value }), `${name}: ${JSON.stringify(value)}`).toBe("Success")
      }
    }
    expect(yield* loads({ unheardOf: true })).toBe("Failure")
  }).pipe(Effect.scoped, Effect.runPromise))
