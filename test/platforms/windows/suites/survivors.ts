// The table of processes left alive. Only the supervisor's column is asserted: the others depend on `taskkill`.
import { spawn } from "node:child_process"
import { once } from "node:events"
import { rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { expect, it } from "@effect/vitest"
import { act, kit, running } from "../machine.ts"
import { runners } from "../runners.ts"

/** Each look starts a process, so looking more often would slow down what is waited for. */
const wait = async (condition) => {
  for (const end = Date.now() + 45_000; !condition(); await sleep(250)) expect(Date.now()).toBeLessThan(end)
}

const cancelled = (name, argv) => {
  const controller = new AbortController()
  const done = runners[name](argv, controller.signal).catch(() => {})
  return () => (controller.abort(), done)
}

const ended = (name, argv) => {
  const done = runners[name](argv, new AbortController().signal)
  return () => done
}

const hostKilled = (name, argv) => {
  const host = spawn(process.execPath, [join(kit, "dist/host.mjs"), name, "run", ...argv], { stdio: "ignore" })
  return () => (host.kill("SIGKILL"), once(host, "exit"))
}

/** Each case starts this many sleepers, and ends in this way. A leader waits for a file, so that they are seen first. */
const cases = {
  "a child and a grandchild, cancelled": [
    2,
    cancelled,
    (one) => act`spawn ${one} spawn ${`act spawn "${one}" wait`} wait`,
  ],
  "a detached child whose parent has gone, cancelled": [
    1,
    cancelled,
    (one) => act`spawn ${`act stray "${one}"`} sleep 55`,
  ],
  "a detached child, after a normal exit": [1, ended, (one, go) => act`stray ${one} await ${go}`],
  "a background child holds stdout": [1, ended, (one, go) => act`spawn ${one} await ${go}`],
  "the host is killed": [3, hostKilled, (one) => act`spawn ${one} stray ${one} spawn ${one} wait`],
}

let made = 0

const survivors = async (name, [count, begin, command]) => {
  const sleeper = `sleep 55.${process.pid}${++made}1`
  const go = join(tmpdir(), `custody-go-${process.pid}-${made}`)
  const end = begin(name, command(sleeper, go))
  await wait(() => running(`${sleeper} `).length === count)
  writeFileSync(go, "")
  const ending = end()
  // Nothing announces that a process will live on, so the others get a second. The supervisor is waited for.
  if (name === "supervisor") await Promise.all([ending, wait(() => running(`${sleeper} `).length === 0)])
  const hangs = await Promise.race([ending.then(() => false), sleep(3000, true)])
  if (name !== "supervisor") await sleep(1000)
  const left = running(`${sleeper} `)
  for (const pid of left) process.kill(pid)
  rmSync(go)
  return hangs ? `${left.length}, hangs` : `${left.length}`
}

for (const [title, one] of Object.entries(cases)) {
  it(title, async () => {
    const cells = await Promise.all(Object.keys(runners).map((name) => survivors(name, one)))
    console.log(`| ${[title, ...cells].join(" | ")} |`)
    expect(cells.at(-1)).toBe("0")
    // Where `child_process` leaves nothing, the case could show nothing.
    expect(cells[0]).not.toMatch(/^0/)
  })
}
