// Runs `/bin/echo hi` with the library and with `execFile`, in turns of 20. Prints the ratio of the median times.
import { execFile } from "node:child_process"
import { promisify } from "node:util"
import { ManagedRuntime } from "effect"
import { layer, Shell } from "effect-custody"

const runtime = ManagedRuntime.make(layer({ engine: "supervisor", logDir: process.argv[1] }))
const shell = await runtime.runPromise(Shell)
const [warmUp, measured] = [200, 1000]

const contenders = [
  () => runtime.runPromise(shell.run(["/bin/echo", "hi"])),
  () => promisify(execFile)("/bin/echo", ["hi"]),
].map((run) => ({ run, times: new Array<number>() }))

for (let done = 0; done < warmUp + measured; done += 20) {
  for (const { run, times } of contenders) {
    for (let turn = 0; turn < 20; turn++) {
      const began = performance.now()
      await run()
      times.push(performance.now() - began)
    }
  }
}
await runtime.dispose()

const [ours = NaN, theirs = NaN] = contenders.map(
  ({ times }) => times.slice(warmUp).sort((a, b) => a - b)[measured / 2],
)
console.log(String(ours / theirs))
