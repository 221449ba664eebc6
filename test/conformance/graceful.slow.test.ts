// A cleanup that survives only one signal, under the wrappers that people run it with.
import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect } from "@effect/vitest"
import { Effect } from "effect"
import { vi } from "vitest"
import { need } from "../support/machine.ts"
import { onEachEngine } from "../support/services.ts"

vi.setConfig({ testTimeout: 300_000 })

const app = `process.once("SIGTERM", () => setTimeout(() => process.exit(console.log("cleaned up")), 200))
  console.log("serving"); setTimeout(() => {}, 60e3)`

const wrappers = {
  "npm start": ["npm", "start", "--no-update-notifier"],
  "node --watch": [process.execPath, "--watch", "app.js"],
  timeout: ["timeout", "60", process.execPath, "app.js"],
}

describe.runIf(process.platform === "linux")("50 stops of 50 are graceful", () =>
  onEachEngine((test) => {
    for (const [name, command] of Object.entries(wrappers)) {
      test(`under ${name}`, function* ({ shell, folder: cwd, context }) {
        need(context, command[0])
        writeFileSync(join(cwd, "app.js"), app)
        writeFileSync(join(cwd, "package.json"), JSON.stringify({ scripts: { start: "exec node app.js" } }))
        const stop = Effect.gen(function* () {
          const job = yield* shell.start(command, { cwd, grace: "20 seconds" })
          yield* job.waitFor({ text: "serving" })
          return (yield* job.stop()).stdout.includes("cleaned up")
        })
        const cleaned = yield* Effect.replicateEffect(Effect.scoped(stop), 50, { concurrency: 3 })
        expect(cleaned.filter(Boolean)).toHaveLength(50)
      })
    }
  }),
)
