import { existsSync, mkdirSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { describe, expect, it, onTestFinished } from "vitest"
import { engines } from "../support/engines.ts"
import { alive, untilFile } from "../support/machine.ts"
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

it("a plugin that does not come back ends its jobs and its running calls, and tells the session", async () => {
  const host = await ownHost({})
  const occupied = await occupy(host)
  for (const { session } of occupied) await session.reload([])
  for (const { engine, session, pids } of occupied) {
    await eventually(() => session.results.length === 4, "the running call to end")
    expect(session.results[3]).toContain("plugin was unloaded")
    await allGone(pids)
    await session.idle()
    await session.turn()
    expect(session.notices.join("\n").match(/was stopped, because the plugin/g)).toHaveLength(3)
    expect(session.notices[0]).toMatch(new RegExp(`Command:\n\\| echo \\$\\$.*\nFolder:\n\\| .*/${engine}\n`))
  }
})

describe.for([
  [
    "the source of an earlier plugin is saved",
    (host, session, source) => writeFileSync(source, 'export default { id: "saved", setup: () => {} }'),
  ],
  ["the options change", (host, session) => session.reload([custody({ leftovers: "stop" })])],
  [
    "the project is reloaded",
    (host, { directory }) => host.api("POST", `/location/reload?location[directory]=${directory}`),
  ],
])("when %s", ([cause, reload]) => {
  it("terminals, what was read of them, a running command, a wait and a request all go on", async () => {
    const host = await ownHost({})
    const source = join(host.home, "earlier/server.js")
    mkdirSync(dirname(source))
    writeFileSync(source, 'export default { id: "earlier", setup: () => {} }')
    const session = await host.session([], host.addProject("app", { plugins: [dirname(source), custody()] }))
    const rpc = (method, input) => host.rpc("effect-custody", method, input, session.directory)
    const command = 'echo old; read -rs line; echo "got $line"; sleep 60'
    await session.call("terminal_start", { command, name: "login", pty: true, wait: { text: "old" } })
    await session.call("terminal_wait", { id: "login", text: "got", background: true })
    await session.call("terminal_write", { id: "login", ask: "Your password?" })
    await session.send(["shell", { command: `echo $$ >pid; ${untilFile("go")}; echo whole` }])
    await pidsIn(session.path("pid"), 1)

    await reload(host, session, source)
    const listed = async () => (await host.api("GET", `/plugin?location[directory]=${session.directory}`)).data
    if (cause.includes("saved"))
      await eventually(async () => (await listed()).some(({ id }) => id === "saved"), "the reload")
    writeFileSync(session.path("go"), "")
    await session.idle()
    expect(session.results[3]).toBe("whole\n")
    expect((await rpc("overview", { owners: [] })).requests).toMatchObject([{ message: "Your password?" }])
    await rpc("answer", { id: "login", owner: session.id, answer: { line: "hunter22", secret: true } })
    await eventually(() => session.notices.length === 2, "the answer and the match")
    await session.idle()
    expect(await session.call("terminal_read", { id: "login" })).toMatch(/New output:\ngot \[REDACTED]\n$/)
    const fate = cause.includes("options") ? "and so stopped" : "now as terminal"
    expect(await session.call("shell", { command: "sleep 60 &" })).toContain(fate)

    const pids = (await rpc("list", {})).map(({ pid }) => pid)
    await host.kill("SIGTERM")
    expect(pids.filter(alive)).toEqual([])
  })
})

it("an option that needs another table stops the terminals, and wakes a session that waits for the user", async () => {
  const host = await ownHost({})
  const session = await host.session([], host.addProject("app", { plugins: [custody()] }))
  await session.call("terminal_start", { command: "echo $$ >pid; read -rt 60 line", name: "login" })
  await session.call("terminal_write", { id: "login", ask: "Your password?" })
  await session.reload([custody({ maxTerminals: 3 })])
  expect((await pidsIn(session.path("pid"), 1)).filter(alive)).toEqual([])
  await eventually(() => session.notices.length === 2, "the session to be woken")
  expect(session.notices).toEqual([expect.stringContaining("was stopped"), expect.stringContaining("was withdrawn")])
})

it.for([
  ["SIGKILL", {}],
  ["SIGTERM", {}],
  ["SIGKILL", { keepForMs: 500 }],
])(
  "after %s with %j, the session is told once of the terminal that has gone, and of no other",
  async ([signal, options]) => {
    const host = await ownHost({ plugins: [custody(options)] })
    const session = await host.session()
    await session.call("terminal_start", { command: "echo done", name: "reported", wait: {} })
    await session.call("shell", { command: `${untilFile("go")}; echo announced`, background: true })
    writeFileSync(session.path("go"), "")
    await eventually(() => session.notices.length === 1, "the first notice")
    await session.idle()
    await session.call("shell", { command: "echo $$ >pid; exec sleep 60", background: true })
    const pids = await pidsIn(session.path("pid"), 1)
    for (const _ of [1, 2]) {
      await host.kill(signal)
      await allGone(pids)
      await host.launch()
      await session.turn()
      expect(session.notices.slice(1)).toEqual([expect.stringMatching(/was stopped, because[^]*\| echo \$\$ >pid/)])
    }
  },
)

it("a second host in the project says nothing of the first one's terminals", async () => {
  const host = await ownHost({ plugins: [custody()] })
  const session = await host.session()
  await session.call("terminal_start", { command: "sleep 60" })
  const first = host.child
  onTestFinished(() => void first.kill("SIGTERM"))
  await host.launch()
  await session.turn()
  expect(session.notices).toEqual([])
})
