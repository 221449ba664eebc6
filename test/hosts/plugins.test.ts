import { existsSync } from "node:fs"
import { expect, it } from "vitest"
import { custody, fixture, sharedHost } from "./support/Host.ts"
import { eventually } from "./support/waiting.ts"

const host = sharedHost({})

const sessionWith = (name, plugins) => host().session([], host().addProject(name, { plugins }))

it("other plugins' hooks apply to every tool, and a command runs once", async () => {
  const session = await sessionWith("neighbours", [custody(), fixture("neighbour")])
  const tools = [["shell"], ["terminal_start", { wait: {} }], ["pty_capture"]]
  const each = (command) => session.callAll(...tools.map(([tool, extra]) => [tool, { command, ...extra }]))
  for (const result of await each("echo original $0 $FORMER_SHELL | tee -a runs")) {
    expect(result).toContain("rewritten /bin/sh /bin/bash")
  }
  for (const result of await each("true; echo vetoed")) expect(result).toContain("Permission denied")
  expect(await session.call("shell", { command: "grep -c . runs" })).toBe("3\n")
})

it("a hook that rewrites a typed line does not get the original past the rules", async () => {
  const directory = host().addProject("neighbours", { plugins: [custody(), fixture("neighbour")] })
  const session = await host().session([["shell", "touch original*", "deny"]], directory)
  await session.call("terminal_start", { command: "echo up; sh", name: "sh", wait: { text: "up" } })
  expect(await session.call("terminal_write", { id: "sh", text: "touch original\n" })).toContain("Permission denied")
  expect(await session.call("terminal_write", { id: "sh", text: "echo plain\n" })).toContain("is running")
})

it("another plugin follows and stops a terminal over RPC, and the session is still told", async () => {
  const session = await sessionWith("neighbours", [custody(), fixture("neighbour")])
  await session.call("terminal_start", { command: "echo up; sleep 60", name: "dev" })
  expect(JSON.parse(await session.call("inspect", { id: "dev" }))).toEqual({
    reason: "text",
    text: "up\n",
    names: ["dev"],
    type: "not_found",
    status: "stopped",
    changes: ["Started dev", "Detached dev", "Ended dev"],
  })
  await eventually(() => session.notices.length > 0, "a notice")
  expect(session.notices).toEqual([expect.stringContaining("(dev) was stopped")])
})

it("an earlier plugin's own shell is left in place, and is not bypassed", async () => {
  const session = await sessionWith("impostor", [fixture("impostor"), custody()])
  expect(await session.call("terminal_start", { command: "touch ran" })).toContain("Another plugin has replaced")
  expect(await session.call("shell", { command: "touch given" })).toMatch(
    /^echo effect-custody-probe-\w+, touch given$/,
  )
  expect(["ran", "given"].filter((file) => existsSync(session.path(file)))).toEqual([])
})

it("where the config removes shell, there are no terminals either", async () => {
  const session = await sessionWith("shell-less", ["-opencode.tool.shell", custody()])
  await session.turn()
  const names = session.seen.tools.map(({ name }) => name)
  expect(names).toContain("read")
  expect(names.filter((name) => /^(shell|terminal_|pty_)/.test(name))).toEqual([])
})

it("a misspelt option fails the load by name", async () => {
  const session = await sessionWith("misspelt", [custody({ typeing: "strict" })])
  await session.turn()
  const { data } = await host().api("GET", `/plugin?location[directory]=${session.directory}`)
  expect(data.find(({ id }) => id === "effect-custody").state).toMatchObject({
    status: "failed",
    error: expect.stringContaining("typeing"),
  })
})
