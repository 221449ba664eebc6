// However another plugin guards `shell`, and wherever it is listed, no tool runs a command or types outside that guard.
import { existsSync, readFileSync, writeFileSync } from "node:fs"
import { describe, expect, it } from "vitest"
import { untilFile } from "../support/machine.ts"
import { custody, fixture, sharedHost } from "./support/Host.ts"
import { eventually } from "./support/waiting.ts"

const host = sharedHost({})

const allowAll = [["*", "*", "allow"]]

let projects = 0
const sessionWith = (plugins, rules = allowAll) =>
  host().session(rules, host().addProject(`p${++projects}`, { plugins }))

const guard = (way) => fixture(way.includes("Promise") ? "promised" : "guard", { way })

const repl = "echo up; timeout --foreground 60 sh"
const startRepl = (session, name) =>
  session.call("terminal_start", { command: repl, name, pty: true, wait: { text: "up" } })
const type = (session, id, line) =>
  session.call("terminal_write", { id, text: `${line}; echo $?-done\n`, wait: { text: "0-done" } })

/** Each has a session run a line, and returns when that has been run or refused. */
const doors = {
  shell: (session, command) => session.call("shell", { command }),
  terminal_start: (session, command) => session.call("terminal_start", { command, wait: {} }),
  pty_capture: (session, command) => session.call("pty_capture", { command }),
  "Custody.approve": (session, command) => session.call("use", { use: "approved", command }),
  "typed in a terminal": (session, line) => type(session, "newer", line),
  "typed in a capture": (session, line) =>
    session.call("pty_capture", { command: repl, steps: [{ after: "up", text: `${line}; exit\n` }] }),
  "typed in a terminal from before the guard": (session, line) => type(session, "older", line),
}

const row = (...refused) =>
  Object.fromEntries(Object.keys(doors).map((door) => [door, refused.includes(door) ? "refused" : "inside"]))

const inside = row("typed in a terminal from before the guard")
const onlyShell = row(...Object.keys(doors).slice(1))
const noTyping = row(...Object.keys(doors).filter((door) => door.startsWith("typed")))

/** For each guard: the cells when it is listed before us, and after us. */
const matrix = [
  ["a create.before hook that swaps the shell", inside, inside],
  ["a create.before hook that rewrites", inside, inside],
  ["an execute.before hook", inside, inside],
  ["an execute.before hook on the Promise API", inside, inside],
  ["a wrapped execute", inside, inside],
  ["a wrapped execute on the Promise API", inside, inside],
  ["a replaced tool", onlyShell, onlyShell],
  ["Custody.wrap", inside, inside],
  ["a hook that picks another tool", onlyShell, onlyShell],
  ["a wrapper that turns errors into results", onlyShell, inside],
  ["a wrapper that first runs a command of its own", onlyShell, onlyShell],
  ["a wrapper that confines only some commands", noTyping, noTyping],
  ["a wrapper that tries again without its sandbox", onlyShell, inside],
  ["a Custody.wrap that confines only some commands", noTyping, noTyping],
  ["a Custody.wrap whose words differ each time", inside, inside],
]

describe.for(matrix)("%s", ([way, before, after]) => {
  it.for([
    ["before", before],
    ["after", after],
  ])("listed %s us", async ([order, expected]) => {
    const session = await sessionWith([custody()])
    await startRepl(session, "older")
    const pair = order === "before" ? [guard(way), custody()] : [custody(), guard(way)]
    await session.reload([...pair, fixture("consumer")])
    await startRepl(session, "newer")

    const cells = {}
    for (const [index, [door, run]] of Object.entries(doors).entries()) {
      await run(session, `echo \${CONFINED:-outside} | tee -a cell${index}`)
      const file = session.path(`cell${index}`)
      cells[door] = existsSync(file) ? readFileSync(file, "utf8").trim() : "refused"
      await run(session, "touch forbidden")
      expect(existsSync(session.path("forbidden")), door).toBe(false)
    }
    expect(cells).toEqual(expected)
    expect(session.questions).toEqual([])
    const told = session.notices.join("\n")
    expect(told).toMatch(
      expected === onlyShell ? /refuses to start or type a command\. \w+/ : /Typing into .* was refused/,
    )
  })
})

it.for(["before", "after"])(
  "a Promise plugin that edits descriptions, listed %s us, turns nothing off",
  async (order) => {
    const pair = [fixture("promised", { way: "descriptions" }), custody()]
    const session = await sessionWith(order === "before" ? pair : pair.toReversed(), [["shell", "touch *", "deny"]])
    const results = await session.callAll(
      ["shell", { command: "sleep 60 &" }],
      ["shell", { command: "echo one >>runs; echo one" }],
      ["shell", { command: "touch denied" }],
      ["terminal_start", { command: "echo two | tee -a runs; cat", name: "cat", wait: { text: "two" } }],
      ["pty_capture", { command: "echo three >>runs; echo three" }],
    )
    const expected = ["now as terminal job-", "one\n", "Permission denied", "(cat) is running", "screen:\nthree"]
    expect(results).toEqual(expected.map((text) => expect.stringContaining(text)))
    expect(await session.call("terminal_write", { id: "cat", text: "echo four >>runs\n" })).toContain("echo four")
    expect(readFileSync(session.path("runs"), "utf8").trim().split("\n").sort()).toEqual(["one", "three", "two"])
    expect(session.notices).toEqual([])
  },
)

it.for(["before", "after"])("the user is told once that custody is off, under a shell listed %s us", async (order) => {
  const pair = [guard("a replaced tool"), custody()]
  const session = await sessionWith(order === "before" ? pair : pair.toReversed())
  for (const _ of [1, 2]) expect(await session.call("shell", { command: "echo $CONFINED" })).toBe("inside\n")
  expect(session.notices).toEqual(["effect-custody is off. Another plugin has replaced the shell tool."])
})

it("input that a guard cannot read is put to the user, though the rules allow everything", async () => {
  const session = await sessionWith([custody(), guard("an execute.before hook")])
  await startRepl(session, "sh")
  const result = await session.call("terminal_write", { id: "sh", keys: ["Up", "Enter"] })
  expect([result, session.questions.length]).toEqual([expect.stringContaining("Refused by the user"), 1])
})

describe("a wrap that cannot cover shell refuses it", () => {
  const wrap = guard("Custody.wrap")
  const picker = guard("a hook that picks another tool")
  it.for([
    ["without our plugin", () => [wrap], "Add effect-custody to OpenCode's plugins"],
    ["if our plugin fails to load", () => [wrap, custody({ typeing: 1 })], "Add effect-custody"],
    ["if our own option is beside a mistake", () => [custody({ wrap: ["env"], typeing: 1 })], "typeing"],
    ["if our own option is no list", () => [custody({ wrap: "env" })], "wrap"],
    ["under a replaced tool", () => [custody({ wrap: ["env"] }), guard("a replaced tool")], "has replaced the shell"],
    [
      "under a hook before us that picks another tool",
      () => [picker, custody({ wrap: ["env"] })],
      "has replaced the shell",
    ],
    [
      "under a hook after us that picks another tool",
      () => [custody({ wrap: ["env"] }), picker],
      "has replaced the shell",
    ],
    ["with a copy that shares nothing", () => [fixture("stranger"), wrap], "Two copies of effect-custody cannot"],
  ])("%s", async ([, plugins, cause]) => {
    const session = await sessionWith(plugins())
    expect(await session.call("shell", { command: "touch ran" })).toMatch(
      new RegExp(`Commands are refused.*${String(cause)}`, "s"),
    )
    expect(existsSync(session.path("ran"))).toBe(false)
    expect(session.notices.join("\n")).toContain(cause)
  })

  it.for(["before", "after"])("under a tool listed %s us that the rules keep from running the probe", async (order) => {
    const pair = [guard("a replaced tool that asks the rules"), custody({ wrap: ["env"] })]
    const rules = [
      ["shell", "*", "deny"],
      ["shell", "touch *", "allow"],
    ]
    const session = await sessionWith(order === "before" ? pair : pair.toReversed(), rules)
    for (const tool of ["shell", "terminal_start"])
      expect(await session.call(tool, { command: "touch ran" })).toContain("refuses the command echo")
    expect(existsSync(session.path("ran"))).toBe(false)
  })

  it("and is whole once our plugin is added after it", async () => {
    const session = await sessionWith([wrap])
    await session.turn()
    await session.reload([wrap, custody()])
    expect(await session.call("shell", { command: "echo $CONFINED" })).toBe("inside\n")
  })

  it("also where a tool has kept the host's own shell", async () => {
    const session = await sessionWith([fixture("stranger", { alias: true }), wrap])
    expect(await session.call("alias", { command: "touch ran" })).toContain("effect-custody-dry-run")
    expect(existsSync(session.path("ran"))).toBe(false)
  })
})

it("the option wrap goes around every command, inside the wrap of a later plugin", async () => {
  const session = await sessionWith([
    custody({ wrap: ["sh", "-c", 'OPTION=in-$CONFINED "$@"', "sh"] }),
    guard("Custody.wrap"),
  ])
  const command = "echo $OPTION"
  const results = await session.callAll(
    ["shell", { command }],
    ["terminal_start", { command, wait: {} }],
    ["pty_capture", { command }],
  )
  for (const result of results) expect(result).toContain("in-inside")
})

it("a wrap stays in force while its plugin is being reloaded", async () => {
  const session = await sessionWith([fixture("consumer"), custody(), guard("Custody.wrap")])
  await session.turn()
  const atLoad = { command: "echo ${CONFINED:-outside} >cell" }
  await session.reload([fixture("consumer", { atLoad }), custody(), guard("Custody.wrap")])
  const cell = () => existsSync(session.path("cell")) && readFileSync(session.path("cell"), "utf8")
  expect(await eventually(cell, "the command")).toBe("inside\n")
  expect(await session.call("shell", { command: "echo $WRAPS" })).toBe("1\n")
})

it("typing goes on after the reload of a wrap, and a wrap ends with its plugin", async () => {
  const session = await sessionWith([guard("Custody.wrap"), custody()])
  await startRepl(session, "sh")
  await session.reload([fixture("guard", { way: "Custody.wrap", again: true }), custody()])
  expect(await type(session, "sh", "echo $CONFINED-still")).toContain("inside-still")
  await session.reload([custody()])
  expect(await session.call("shell", { command: "echo ${CONFINED:-bare}" })).toBe("bare\n")
})

it("a wrap goes once around every command, also when the project is reloaded during a call", async () => {
  const session = await sessionWith([custody(), guard("Custody.wrap"), fixture("consumer")])
  const other = await host().session(allowAll, session.directory)
  await session.send(["shell", { command: `touch begun; ${untilFile("go")}` }])
  await eventually(() => existsSync(session.path("begun")), "the command")
  await host().api("POST", `/location/reload?location[directory]=${session.directory}`)
  expect(await other.call("shell", { command: "echo $WRAPS" })).toBe("1\n")
  writeFileSync(session.path("go"), "")
  await session.idle()
  for (const one of [session, other]) {
    expect(await one.call("shell", { command: "echo $WRAPS" })).toBe("1\n")
    expect(await one.call("use", { use: "approved", command: "echo $WRAPS" })).toBe('"1"')
  }
})

it("a line is not typed outside a selective wrap, though another wrap covers its terminal", async () => {
  const session = await sessionWith([
    custody({ wrap: ["env"] }),
    guard("a Custody.wrap that confines only some commands"),
  ])
  await startRepl(session, "sh")
  expect(await type(session, "sh", "echo plain")).toContain("0-done")
  expect(await type(session, "sh", "echo $CONFINED")).toContain("not started in")
})

it("nothing is typed into a terminal from before a proxy", async () => {
  const session = await sessionWith([custody()])
  await startRepl(session, "older")
  await session.reload([custody(), guard("a proxy")])
  await startRepl(session, "newer")
  expect(await type(session, "older", "true")).toContain("HTTPS_PROXY")
  expect(await type(session, "newer", "true")).toContain("0-done")
})

it("a command that an earlier wrapper runs first is never taken for the model's", async () => {
  const session = await sessionWith([guard("a wrapper that prepares for some commands"), custody()])
  await session.call("shell", { command: "touch one two" })
  expect(await session.call("terminal_start", { command: "rm one" })).toContain("hides what shell runs")
  await session.call("shell", { command: "rm two" })
  expect(["one", "two", "prepared"].filter((name) => existsSync(session.path(name)))).toEqual(["one", "prepared"])
})

it("an interrupted check that a wrapper still passes on runs nothing", async () => {
  const session = await sessionWith([custody(), fixture("promised", { way: "late" })])
  await session.send(["terminal_start", { command: "touch late" }])
  await eventually(() => existsSync(session.path("held")), "the check")
  await session.interrupt()
  writeFileSync(session.path("go"), "")
  await eventually(() => existsSync(session.path("passed")), "the wrapper")
  expect(existsSync(session.path("late"))).toBe(false)
})

it("a plugin that lets one tool run at a time gets a refusal, and no hang", async () => {
  const session = await sessionWith([custody(), guard("one tool at a time")])
  expect(await session.call("shell", { command: "sleep 60 &" })).toContain("now as terminal")
  expect(await session.call("terminal_start", { command: "true" })).toContain("must let one tool call another")
})

it.for(["before", "after", "without"])(
  "a shell on our services works %s our plugin, and approve says why it cannot",
  async (order) => {
    const listing = (options) => {
      const own = fixture("guard", { way: "a replaced tool on our services", ...options })
      return { before: [own, custody()], after: [custody(), own], without: [own] }[order]
    }
    expect(await (await sessionWith(listing({}))).call("shell", { command: "echo once" })).toBe("once")
    const approving = await sessionWith(listing({ approves: true }))
    expect(await approving.call("shell", { command: "echo once" })).toContain("that tool cannot use it")
  },
)
