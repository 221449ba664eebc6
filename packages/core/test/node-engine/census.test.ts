// The census against a scripted process table, for races that real processes show too seldom.
import { expect, it } from "vitest"
import { makeCensus } from "../../src/engine/node/census.ts"

const entry = (pid, ppid) => ({ pid, ppid, group: pid, session: pid, start: 1 })

it("keeps a process whose parent dies while that parent's marker is read", async () => {
  const [parent, child] = [entry(2 ** 30 + 1, 1), entry(2 ** 30 + 2, 2 ** 30 + 1)]
  const living = new Map([parent, child].map((one) => [one.pid, one]))
  const unseen = [parent, child]
  const census = makeCensus({
    now: () => 0,
    skipToNow: () => {},
    refresh: async () => {},
    get: (pid) => living.get(pid),
    newcomers: () => unseen.splice(0),
    tokens: async (pids) => {
      living.delete(parent.pid)
      return new Map(pids.map((pid) => [pid, ["token"]]))
    },
    argv: () => [],
  })
  const lineage = census.admit({ token: "token", since: 0, leader: 2 ** 30, ownSession: true })
  lineage.noteExit()
  await census.update()
  expect(lineage.living()).toEqual([child])
})
