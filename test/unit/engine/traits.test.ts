import { existsSync, readFileSync } from "node:fs"
import { expect, it } from "vitest"
import { runCase } from "../../conformance/engine/harness.ts"
import { makeNodeEngine } from "../../../packages/custody/src/engine/node/index.ts"

const readCalls = () => Number(/^syscr: (\d+)/m.exec(readFileSync("/proc/self/io", "utf8"))[1])

it("the traits of many readers of one pipe take a few reads of /proc for each", (context) => {
  context.skip(!existsSync("/proc/self/io"), "only Linux counts a process's system calls")
  const count = 100
  return runCase(makeNodeEngine(), function* ({ start }) {
    const { tree, sleepers } = yield* start(`true | { for _ in {1..${count}}; do sleep 60 <&0 & done; wait; }`)
    const pids = yield* sleepers(count)
    const before = readCalls()
    const finishing = (yield* tree.traits).filter(({ isFinishing }) => isFinishing)
    expect(readCalls() - before).toBeLessThan(50 * count)
    expect(finishing.map(({ pid }) => pid)).toEqual(expect.arrayContaining(pids))
  })
})
