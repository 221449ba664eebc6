// What a piece of work costs the host: CPU time, the longest stall of its event loop, and memory.
import { setTimeout as sleep } from "node:timers/promises"
import { addedMemory } from "./measure.ts"

export interface Load {
  /** Milliseconds. */
  readonly cpu: number
  readonly stall: number
  /** MiB. */
  readonly memory: number
}

export const cpuMillis = (): number => {
  const { user, system } = process.cpuUsage()
  return (user + system) / 1000
}

export const loadOf = async (work: () => PromiseLike<unknown>): Promise<Load> => {
  let [cpu, stall] = [0, 0]
  const memory = await addedMemory(async () => {
    let last = performance.now()
    const timer = setInterval(() => {
      stall = Math.max(stall, performance.now() - last)
      last = performance.now()
    }, 2)
    const before = cpuMillis()
    await work()
    cpu = cpuMillis() - before
    await sleep(5)
    clearInterval(timer)
  })
  return { cpu, stall, memory }
}

export const loadHead = ["CPU, ms", "Longest stall, ms", "Added memory, MiB"] as const

export const cellsOf = ({ cpu, stall, memory }: Load): ReadonlyArray<number> => [cpu, stall, memory]
