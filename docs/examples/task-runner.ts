// Runs tasks side by side, each under a limit on its memory, and reports what each one used.
import { Console, Duration, Effect } from "effect"
import { describeEnding, layer, pipeline, sh, Shell } from "effect-custody"

const hog = "globalThis.kept = Buffer.alloc(400e6, 1); setTimeout(() => {}, 30e3)"

const tasks = {
  compress: pipeline(["seq", "3000000"], ["gzip"], ["wc", "-c"]),
  lint: "echo 'one problem' >&2; exit 1",
  // This hog leaves its parent and its session, and is still the task's.
  test: sh`(setsid ${process.execPath} -e ${hog} &); sleep 30`,
}

await Effect.gen(function* () {
  const shell = yield* Shell
  const results = yield* Effect.forEach(
    Object.entries(tasks),
    ([name, command]) => shell.run(command, { name, maxMemory: 200 * 2 ** 20, preferLocal: true }),
    { concurrency: 2 },
  )
  for (const result of results) {
    const { name, usage, diagnostics } = result
    const used =
      usage && `${Math.round(Duration.toMillis(usage.cpu))} ms of CPU, ${Math.round(usage.peakMemory / 2 ** 20)} MiB`
    yield* Console.log(`${name} ${describeEnding(result)}: ${used ?? "not measured"}.`, ...diagnostics)
  }
}).pipe(Effect.provide(layer()), Effect.runPromise)
