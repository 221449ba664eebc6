// `Custody.layer` and `Custody.approve`, as another plugin uses them.
import { cpSync, existsSync, globSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "vitest"
import { alive } from "../support/machine.ts"
import { custody, fixture, installed, sharedHost } from "./support/Host.ts"
import { allGone, eventually, pidsIn, stubbornTree } from "./support/waiting.ts"

const host = sharedHost({ env: { NPM_TOKEN: "npm-secret-value" } })

let projects = 0
const sessionWith = (plugins, rules = []) => host().session(rules, host().addProject(`p${++projects}`, { plugins }))

const use = async (session, use, input = {}) => JSON.parse(await session.call("use", { use, ...input }))
const listed = (session) => host().rpc("effect-custody", "list", {}, session.directory)

const consumer = (options = {}) => fixture("consumer", options)

/** The same plugin, with a copy of the package of its own, whose code `edit` may change. */
const withOwnCopy = (edit = (code) => code) => {
  const folder = join(installed, `copy-${++projects}`)
  cpSync(consumer().package, folder, { recursive: true })
  const copy = join(folder, "node_modules/effect-custody")
  cpSync(join(installed, "node_modules/effect-custody"), copy, { recursive: true })
  for (const file of globSync(`${copy}/dist/chunks/*.js`)) writeFileSync(file, edit(readFileSync(file, "utf8")))
  return (options = {}) => ({ package: folder, options })
}

describe.for([
  ["before us", (ours, options) => [consumer(options), ours]],
  ["after us", (ours, options) => [ours, consumer(options)]],
  ["before us, with its own copy", (ours, options) => [withOwnCopy()(options), ours]],
  ["after us, with its own copy", (ours, options) => [ours, withOwnCopy()(options)]],
])("a plugin that is listed %s", ([, plugins]) => {
  it.for([{}, { keepForMs: 500 }])(
    "starts a session's terminal, which ends with that session, with %j",
    async (options) => {
      const session = await sessionWith(plugins(custody(options)))
      const other = await host().session([], session.directory)
      await use(session, "start", { command: stubbornTree("pids"), options: { name: "theirs" } })
      await other.call("terminal_start", { command: "sleep 60", name: "ours" })
      const pids = await pidsIn(session.path("pids"), 3)
      expect(await session.call("terminal_list")).toContain("(theirs) is running")
      expect(await listed(session)).toMatchObject([{ name: "theirs", owner: session.id }, { name: "ours" }])
      expect([await use(session, "names"), await use(other, "names")]).toEqual([["theirs"], ["ours"]])
      expect(await use(other, "names", { withoutCall: true })).toEqual(["theirs", "ours"])
      expect(await use(other, "heard")).toEqual(expect.arrayContaining(["Started theirs", "Started ours"]))
      await session.delete()
      await allGone(pids)
    },
  )

  it("has a job from its load on the same table, until it is unloaded", async () => {
    const atLoad = { command: stubbornTree("pids"), options: { name: "watcher", grace: 200 } }
    const session = await sessionWith(plugins(custody(), { atLoad }))
    await session.call("terminal_start", { command: "sleep 60", name: "ours" })
    const pids = await pidsIn(session.path("pids"), 3)
    expect((await listed(session)).map(({ name }) => name)).toEqual(["watcher", "ours"])
    await session.reload([custody()])
    expect(pids.filter(alive)).toEqual([])
    expect(await listed(session)).toMatchObject([{ name: "ours", status: "running" }])
    await session.turn()
    expect(session.notices).toEqual([])
  })

  it("restarts only a job that is inside every wrap", async () => {
    const listed = plugins(custody())
    const session = await sessionWith(listed)
    await use(session, "start", { command: "sleep 60", options: { name: "old" } })
    expect(await use(session, "restart", { name: "old" })).toBe("restarted")
    await session.reload([...listed, fixture("guard", { way: "Custody.wrap" })])
    await use(session, "start", { command: "sleep 60", options: { name: "new" } })
    expect(await use(session, "restart", { name: "old" })).toMatch(
      /^Refused: .*a sandbox that this job was not started in/,
    )
    expect(await use(session, "restart", { name: "new" })).toBe("restarted")
    const other = await host().session([], session.directory)
    expect(await use(other, "restart", { name: "new" })).toMatch(/^JobNotFound/)
  })

  it("gets exact data, the session's environment and no password, inside every wrap", async () => {
    const ours = custody({ secretEnv: ["NPM_TOKEN"], wrap: ["env", "OPTION=wrapped"] })
    const session = await sessionWith([
      ...plugins(ours),
      fixture("neighbour"),
      fixture("guard", { way: "Custody.wrap" }),
    ])
    const command = "echo $OPTION $CONFINED $FORMER_SHELL $OPENCODE_SESSION_ID [$OPENCODE_PASSWORD] $PWD"
    const expected = `wrapped inside /bin/bash ${session.id} [] ${session.directory}`
    expect(await use(session, "string", { command })).toBe(expected)
    expect(await use(session, "string", { command, withoutCall: true })).toBe(`wrapped inside [] ${session.directory}`)
    expect(await use(session, "pipeline", { stages: ["echo $CONFINED", "cat; echo $OPTION"] })).toBe("inside\nwrapped")
    expect(await use(session, "session", { commands: ["x=1", "echo $x $OPTION $CONFINED"] })).toEqual([
      "",
      "1 wrapped inside",
    ])
    const scenario = { executable: "/bin/bash", args: ["-c", "echo $OPTION $CONFINED"] }
    expect(await use(session, "capture", { scenario })).toBe("wrapped inside")
    expect(await use(session, "string", { command: "seq 5000" })).toHaveLength(23_892)
    const failure = await use(session, "string", { command: "echo $NPM_TOKEN >&2; false" })
    expect(failure).toMatch(/^CommandFailed: .*\n\[REDACTED]$/)
    expect(await use(session, "string", { command: "touch forbidden" })).toMatch(/^Refused: .*The guard forbids it/)
  })
})

describe.for([
  ["with our plugin", () => [custody(), consumer()]],
  ["without it", () => [consumer()]],
])("%s", ([, plugins]) => {
  it("approve puts each part of a command to the rules, and the command runs once", async () => {
    const rules = [
      ["shell", "rm *", "deny"],
      ["shell", "mkdir *", "ask"],
    ]
    const session = await sessionWith(plugins(), rules)
    expect(await use(session, "approved", { command: "echo run >>runs; cat runs" })).toBe("run")
    expect(await use(session, "approved", { command: "true && rm runs" })).toMatch(/^Refused: .*Permission denied/s)
    expect(await use(session, "approved", { command: "mkdir made" })).toMatch(/^Refused: .*Refused by the user/s)
    expect(session.questions).toMatchObject([{ resources: ["mkdir made"] }])
    expect(["runs", "made"].filter((name) => existsSync(session.path(name)))).toEqual(["runs"])
  })

  it("a terminal outlives its call, is found by the next, and ends with its session", async () => {
    const session = await sessionWith(plugins())
    await use(session, "start", { command: stubbornTree("pids"), options: { name: "web", grace: 200 } })
    const pids = await pidsIn(session.path("pids"), 3)
    expect(await use(session, "names")).toEqual(["web"])
    expect(pids.filter(alive)).toEqual(pids)
    await session.delete()
    await allGone(pids)
  })

  it("a terminal that has ended is still found, and no option brings the password back", async () => {
    const session = await sessionWith(plugins())
    await use(session, "start", { command: "echo $$ >pid", options: { name: "brief" } })
    await allGone(await pidsIn(session.path("pid"), 1))
    expect(await use(session, "string", { command: "echo [$OPENCODE_PASSWORD]", options: { inheritEnv: true } })).toBe(
      "[]",
    )
    expect(await use(session, "names")).toEqual(["brief"])
  })

  it("an owner that is no session is refused", async () => {
    const session = await sessionWith(plugins())
    expect(await use(session, "start", { command: "sleep 60", options: { owner: "mine" } })).toMatch(
      /^Refused: .*owner/,
    )
  })
})

it("the model cannot type into another plugin's terminal that a shim does not cover", async () => {
  const shim = fixture("guard", { way: "a create.before hook that swaps the shell" })
  const session = await sessionWith([custody(), consumer(), shim])
  await use(session, "start", { command: ["timeout", "60", "sh"], options: { name: "bare" } })
  expect(await session.call("terminal_write", { id: "bare", text: "touch ran\n" })).toContain("not started in")
})

it.for([
  ["has an operation that ours lacks", (code) => code.replace(/(?=\trequestStop: \{\})/, "newer: {},\n")],
  ["shares no record with ours", (code) => code.replace("opencode/projects/1", "opencode/projects/0")],
])("a copy that %s says so", async ([, edit]) => {
  const copy = withOwnCopy(edit)
  const session = await sessionWith([copy(), custody()])
  const answer = await use(session, "start", { command: "touch ran" })
  expect(answer).toMatch(/^Unavailable: Two copies of effect-custody cannot work together/)
  expect(existsSync(session.path("ran"))).toBe(false)
})

describe("with what version 2.5 of the plugin API adds to a call, as a plugin emulates it", () => {
  it("an automation's call leaves nothing running", async () => {
    const session = await sessionWith([custody({ onTimeout: "background" }), consumer({ adds: "automation" })])
    const refused = await session.callAll(
      ["terminal_start", { command: "sleep 60" }],
      ["shell", { command: "sleep 60", background: true }],
    )
    for (const result of refused) expect(result).toContain("must finish its work")
    expect(await session.call("shell", { command: "sleep 60 &" })).toContain("Left running, and so stopped")
    expect(await session.call("shell", { command: "sleep 60", timeout: 100 })).toContain("Timed out")
    expect(await use(session, "start", { command: "sleep 60" })).toMatch(/^job-/)
    expect(await listed(session)).toEqual([])
  })

  it("a check goes through the call's own way to another tool", async () => {
    const session = await sessionWith([custody(), consumer({ adds: "tool" })])
    await session.call("terminal_start", { command: "echo run >>runs", wait: {} })
    await eventually(async () => (await use(session, "heard")).includes("Called echo run >>runs"), "the nested call")
    expect(readFileSync(session.path("runs"), "utf8")).toBe("run\n")
  })
})
