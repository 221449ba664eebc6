// Half of an input is not committed in many timeouts, nor when the host is killed.
import { spawn } from "node:child_process"
import { once } from "node:events"
import { readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect } from "@effect/vitest"
import { Effect } from "effect"
import { pipeline } from "effect-custody"
import { alive, root, until } from "../support/machine.ts"
import { onEachEngine } from "../support/services.ts"
import { reader, writer } from "./half-input.ts"

/** Starts 20 jobs, prints their pids once each has said "up", and waits to be killed. */
const host = (engine, command, stdin) => `
  import { Effect, Stream } from "effect"
  import { layer, pipeline, Shell } from "effect-custody"
  const half = Stream.concat(Stream.make("half\\n"), Stream.never)
  await Effect.gen(function* () {
    const shell = yield* Shell
    const start = Effect.tap(shell.start(${command}, { cwd: process.argv[1], stdin: ${stdin} }), (job) => job.waitFor({ text: "up" }))
    const jobs = yield* Effect.replicateEffect(start, 20)
    console.log((yield* Effect.forEach(jobs, (job) => job.processes)).flat().map(({ pid }) => pid).join(" "))
    yield* Effect.sleep("1 minute")
  }).pipe(Effect.scoped, Effect.provide(layer({ engine: "${engine}", log: false })), Effect.runPromise)`

const commit = "read line; echo up; cat >f.tmp && mv f.tmp f"

describe.runIf(process.platform === "linux")("on Linux", () =>
  onEachEngine((test, engine) => {
    test("600 timeouts of a pipeline into sort leave its file alone", function* ({ shell, folder: cwd }) {
      const run = (index) => shell.run(pipeline(writer, ["sort", "-o", `f${index}`]), { cwd, timeout: 40 })
      yield* Effect.forEach(Array(600).keys(), run, { concurrency: 8 })
      // `sort` makes its file at once, and writes it at the end.
      expect(readdirSync(cwd).filter((name) => readFileSync(join(cwd, name), "utf8") !== "")).toEqual([])
    })

    const deaths = [
      ["a pipeline", `pipeline("${writer}", "${reader}")`],
      ["a pipeline in a script", `"(${writer}) | (${reader})"`],
      ["one across sessions", `"setsid sh -c '${writer}' | setsid sh -c '${reader}'"`],
      ...(engine === "node"
        ? [
            ["a command that it feeds", `"${commit}"`, "half"],
            ["a pipeline that it feeds", `pipeline(["cat"], "${commit}")`, "half"],
          ]
        : []),
    ]
    for (const [name, command, stdin] of deaths) {
      test(`the host's death does not let ${name} commit`, function* ({ folder }) {
        const args = ["--input-type=module", "-e", host(engine, command, stdin), folder]
        const child = spawn(process.execPath, args, { cwd: root, stdio: ["ignore", "pipe", "inherit"] })
        yield* Effect.addFinalizer(() => Effect.sync(() => child.kill("SIGKILL")))
        const [line] = yield* Effect.promise(() => once(child.stdout, "data"))
        child.kill("SIGKILL")
        yield* until(() => !String(line).split(" ").map(Number).some(alive), "the jobs to end")
        expect(readdirSync(folder)).not.toContain("f")
      })
    }
  }),
)
