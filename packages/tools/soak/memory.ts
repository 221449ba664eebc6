// Measures the process that calls it. The daemon loads this file too, so it imports nothing but Node's own modules.
import { setTimeout as sleep } from "node:timers/promises"
import type { Memory } from "./Report.ts"

export const ownMemory = async (): Promise<Memory> => {
  if (globalThis.gc === undefined) throw new Error("Measuring memory needs --expose-gc.")
  // The memory of a Buffer is given back some time after the collection that finds it dead.
  for (let pass = 0; pass < 3; pass++) {
    await sleep(10)
    globalThis.gc()
  }
  const { heapUsed, external, rss } = process.memoryUsage()
  return { heap: heapUsed + external, resident: rss }
}
