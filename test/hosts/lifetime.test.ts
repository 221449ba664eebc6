import { existsSync } from "node:fs"
import { expect, it } from "vitest"
import { engines } from "../support/engines.ts"
import { alive } from "../support/machine.ts"
import { custody, ownHost } from "./support/Host.ts"
import { allGone, eventually, pidsIn, stubbornTree } from "./support/waiting.ts"

/** On each engine: a terminal, one with a PTY, adopted leftovers, and a command whose call is still running. */
const occupy = async (host) => {
  const occupied = engines.map(async ({ name: engine }) => {
    const session = await host.session([], host.addProject(engine, { plugins: [custody({ engine })] }))
    await session.callAll(
      ["terminal_start", { command: stubbornTree("pids") }],
      ["terminal_start", { command: stubbornTree("pids"), pty: true }],
      ["shell", { command: "setsid sh -c 'echo $$ >>pids; exec sleep 60' &" }],
    )
    await session.send(["shell", { command: stubbornTree("pids") }])
    return { engine, session, pids: await pidsIn(session.path("pids"), 10) }
  })
  const all = await Promise.all(occupied)
  for (const { pids } of all) expect(pids.filter(alive)).toEqual(pids)
  return all
}

it("SIGTERM stops everything before the host exits", async () => {
  const host = await ownHost({})
  const pids = (await occupy(host)).flatMap(({ pids }) => pids)
  await host.kill("SIGTERM")
  expect(pids.filter(alive)).toEqual([])
})

it("by default an unloading waits for a handler that needs three seconds, and still has time to kill", async () => {
  const host = await ownHost({ plugins: [custody({ graceMs: undefined })] })
  const session = await host.session()
  await session.call("terminal_start", { command: stubbornTree("pids") })
  const command = "trap 'sleep 3; touch saved; exit' TERM; echo up; sleep 60 & wait"
  await session.call("terminal_start", { command, wait: { text: "up" } })
  const pids = await pidsIn(session.path("pids"), 3)
  await host.kill("SIGTERM")
  expect(pids.filter(alive)).toEqual([])
  expect(existsSync(session.path("saved"))).toBe(true)
})

it.each(["SIGHUP", "SIGKILL"])("%s, which runs no finalizer, leaves nothing", async (signal) => {
  const host = await ownHost({})
  const pids = (await occupy(host)).flatMap(({ pids }) => pids)
  await host.kill(signal)
  await allGone(pids)
})

it("a reload stops everything, ends running calls with an error, and tells the session", async () => {
  const host = await ownHost({})
  for (const { engine, session, pids } of await occupy(host)) {
    host.addProject(engine, { plugins: [custody({ engine, leftovers: "stop" })] })
    await eventually(() => session.results.length === 4, "the running call to end")
    expect(session.results[3]).toContain("plugin was unloaded")
    await allGone(pids)
    await session.idle()
    expect(await session.call("shell", { command: "sleep 60 &" })).toMatch(/Left running, and so stopped: ".*sleep 60/)
    expect(session.notices.join("\n").match(/was stopped, because the plugin/g)).toHaveLength(3)
    expect(session.notices[0]).toMatch(new RegExp(`Command:\n\\| echo \\$\\$.*\nFolder:\n\\| .*/${engine}\n`))
  }
})
