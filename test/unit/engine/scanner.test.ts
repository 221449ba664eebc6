// The scanner against a scripted process table, for races that real processes show too seldom.
import { expect, it } from "vitest"
import { makeScanner } from "../../../packages/custody/src/engine/node/members/scanner.ts"

const entry = (pid, ppid) => ({ pid, ppid, group: pid, session: pid, start: 1 })

it("keeps a process whose parent dies while that parent's marker is read", async () => {
  const [parent, child] = [entry(2 ** 30 + 1, 1), entry(2 ** 30 + 2, 2 ** 30 + 1)]
  const living = new Map([parent, child].map((one) => [one.pid, one]))
  const unseen = [parent, child]
  const scanner = makeScanner({
    now: () => 0,
    skipToNow: () => {},
    refresh: async () => {},
    get: (pid) => living.get(pid),
    newProcesses: () => unseen.splice(0),
    tokens: async (pids) => {
      living.delete(parent.pid)
      return new Map(pids.map((pid) => [pid, ["token"]]))
    },
    argv: () => [],
  })
  const known = scanner.add({ token: "token", since: 0, leader: 2 ** 30, ownSession: true })
  known.noteExit()
  await scanner.update()
  expect(known.living()).toEqual([child])
})

// `ps` shows the past: the leader that it lists can have been reaped by the time that the listing is read.
it.for([
  { listed: "the leader", leadersParent: process.pid, found: true },
  { listed: "a stranger with the leader's pid", leadersParent: 2 ** 29, found: false },
])("when the leader exits during a listing, the child of $listed is a member: $found", async (row) => {
  const [leader, child] = [entry(2 ** 30, row.leadersParent), entry(2 ** 30 + 1, 2 ** 30)]
  const listing = new Map([leader, child].map((one) => [one.pid, one]))
  const unseen = [child]
  const scanner = makeScanner({
    now: () => 0,
    skipToNow: () => {},
    refresh: async () => known.noteExit(),
    get: (pid) => listing.get(pid),
    newProcesses: () => unseen.splice(0),
    tokens: async (pids) => new Map(pids.map((pid) => [pid, []])),
    argv: () => [],
  })
  const known = scanner.add({ token: "token", since: 0, leader: leader.pid, ownSession: true })
  await scanner.update()
  expect(known.living()).toEqual(row.found ? [child] : [])
})
