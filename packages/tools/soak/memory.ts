// Measures the process that calls it. The daemon loads this file too, so it imports nothing but Node's own modules.
import { setTimeout as sleep } from "node:timers/promises"
import { getHeapSpaceStatistics } from "node:v8"
import type { Memory } from "./Report.ts"

/** V8 goes on optimizing rare paths for tens of thousands of jobs, which would look like a leak of about 1 MiB. */
const compiledCode = (): number =>
  getHeapSpaceStatistics()
    .filter(({ space_name }) => /code|trusted/.test(space_name))
    .reduce((sum, { space_used_size }) => sum + space_used_size, 0)

export const ownMemory = async (): Promise<Memory> => {
  if (globalThis.gc === undefined) throw new Error("Measuring memory needs --expose-gc.")
  // The memory of a Buffer is given back some time after the collection that finds it dead.
  for (let pass = 0; pass < 3; pass++) {
    await sleep(10)
    globalThis.gc()
  }
  const { heapUsed, external, rss } = process.memoryUsage()
  return { heap: heapUsed - compiledCode() + external, resident: rss }
}
