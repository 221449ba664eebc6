// Slow cleanups, under the real programs that pass a stop's signal on.
import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect } from "@effect/vitest"
import { Effect } from "effect"
import { need, root } from "../support/machine.ts"
import { onEachEngine } from "../support/services.ts"

const concurrently = join(root, "test/programs/node_modules/.bin/concurrently")

const serving = 'console.log("serving"); setTimeout(() => {}, 60e3)'
const finish = (millis) => `setTimeout(() => process.exit(console.log("cleaned up")), ${millis})`
const files = {
  "quick.js": `process.once("SIGTERM", () => ${finish(300)}); ${serving}`,
  "once.js": `process.once("SIGTERM", () => ${finish(3000)}); ${serving}`,
  "impatient.js": `let count = 0; process.on("SIGTERM", () => count++ ? process.exit(1) : ${finish(3000)}); ${serving}`,
  "helped.js": `const helper = require("child_process").spawn("cat", { stdio: ["pipe", 1, 2] }).on("exit", process.exit)
    process.on("SIGTERM", () => setTimeout(() => helper.stdin.end("cleaned up"), 3000)); ${serving}`,
  "package.json": JSON.stringify({ scripts: { start: "exec node", forking: "node" } }),
}

const commands = [
  [concurrently, "node quick.js"],
  [concurrently, "node impatient.js"],
  ["node", "helped.js"],
  ...["once.js", "impatient.js"].flatMap((app) => [
    ["npm", "start", "--no-update-notifier", app],
    ["npm", "run", "forking", "--no-update-notifier", app],
    ["bash", "-c", `trap 'kill $!; wait' TERM; node ${app} & wait`],
  ]),
]

describe.runIf(process.platform === "linux")("a cleanup that fits in the grace finishes", () =>
  onEachEngine((test) => {
    for (const command of commands) {
      test(command.join(" ").replace(concurrently, "concurrently"), function* ({ shell, folder: cwd, context }) {
        need(context, command[0])
        for (const [name, text] of Object.entries(files)) writeFileSync(join(cwd, name), text)
        const stop = Effect.gen(function* () {
          const job = yield* shell.start(command, { cwd, grace: "5 seconds" })
          yield* job.waitFor({ text: "serving" })
          return (yield* job.stop()).stdout.includes("cleaned up")
        })
        expect(yield* Effect.replicateEffect(stop, 2, { concurrency: 2 })).toEqual([true, true])
      })
    }
  }),
)
