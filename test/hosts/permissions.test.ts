import { existsSync, readdirSync, rmSync } from "node:fs"
import { describe, expect, it } from "vitest"
import { commands, filesOfFree } from "./support/commands.ts"
import { custody, sharedHost } from "./support/Host.ts"
import { eventually, idIn } from "./support/waiting.ts"

const plain = sharedHost({})
const host = sharedHost({ plugins: [custody()] })

const rulesThat = (effect) => [
  ["shell", "touch *", effect],
  ["external_directory", "*", effect],
]
const allow = () => ({ decision: "once" })
const filesIn = ({ directory }) =>
  readdirSync(directory)
    .filter((name) => /^\d+$/.test(name))
    .sort()

describe.each(["deny", "ask"])(`${commands.length} commands under %s rules`, (effect) => {
  /** The user allows whatever is asked, so the questions tell what was checked, and the files what was run. */
  const observe = async (host, calls) => {
    const session = await host.session(rulesThat(effect))
    session.answer = allow
    for (const file of filesIn(session)) rmSync(session.path(file), { recursive: true })
    const results = await session.callAll(...calls)
    return {
      errors: results.map((result) => (result.startsWith('{"error"') ? result : undefined)),
      questions: session.questions.map((question) => JSON.stringify(question)).sort(),
      files: filesIn(session),
    }
  }
  const inputs = [...commands.map((command) => ({ command })), { command: "pwd", workdir: "/usr" }]
  let observed
  const builtIn = () =>
    (observed ??= observe(
      plain(),
      inputs.map((input) => ["shell", input]),
    ))

  it("are told apart by the host without the plugin", async () => {
    const { errors, questions, files } = await builtIn()
    expect((effect === "deny" ? errors.filter(Boolean) : questions).length).toBeGreaterThan(25)
    expect(files).toEqual(expect.arrayContaining(filesOfFree))
  })

  it.each([
    ["shell", {}],
    ["terminal_start", { wait: {} }],
    ["pty_capture", { timeout: 50_000 }],
  ])("get the same refusals and questions from %s", async (tool, extra) => {
    const calls = inputs.map((input) => [tool, { ...input, ...extra }])
    expect(await observe(host(), calls)).toEqual(await builtIn())
  })
})

it.each(["deny", "ask"])("typing runs no command that shell would not, under %s rules", async (effect) => {
  // Here the user refuses whatever is asked.
  const filesAfter = async (host, calls) => {
    const session = await host.session(rulesThat(effect))
    for (const file of filesIn(session)) rmSync(session.path(file), { recursive: true })
    await session.callAll(...calls)
    return filesIn(session)
  }
  const allowed = await filesAfter(
    plain(),
    commands.map((command) => ["shell", { command }]),
  )
  const typed = await filesAfter(
    host(),
    commands.map((command) => [
      "pty_capture",
      { command: "bash --norc", steps: [{ text: `${command}\nexit\n` }], timeout: 50_000 },
    ]),
  )
  expect(allowed).toEqual(expect.arrayContaining(typed))
  expect(typed).toEqual(expect.arrayContaining(filesOfFree))
})

describe("terminal_write", () => {
  const typeInto = "Type into: echo up; exec bash --norc"
  const openShell = async (rules, { pty = true, directory } = {}) => {
    const session = await host().session(rules, directory)
    const command = "echo up; exec bash --norc"
    const id = idIn(await session.call("terminal_start", { command, pty, wait: { text: "up" } }))
    const write = (input) => ["terminal_write", { id, wait: { timeout: 0 }, ...input }]
    return { session, id, write, type: (input) => session.call(...write(input)) }
  }

  it.each([true, false])("refuses a denied command however it is split (pty: %s)", async (pty) => {
    const { session, type, write } = await openShell(rulesThat("deny"), { pty })
    const halves = await session.callAll(write({ text: "tou" }), write({ text: "ch split\n" }), write({ text: "\n" }))
    const whole = await session.callAll(
      write({ text: "true\ntouch split\n" }),
      write({ text: "x; touch split" }),
      write({ text: "\nread x\n'\ntouch split\n'\n" }),
      write({ text: "\ntoux\x7fch split\n" }),
      write({ text: "\ntou\0ch split\n" }),
      write({ text: "\ncd /usr\n" }),
    )
    for (const result of whole) expect(result).toContain("permission.rejected")
    expect(halves[0]).toContain("is running")
    expect(await type({ text: "\necho fin$((1 + 1))\n", wait: { text: "fin2" } })).toContain("The text appeared")
    expect(existsSync(session.path("split"))).toBe(false)
    expect(session.questions).toEqual([])
  })

  it("checks a line that is spelt in keys, or finished in a later call", async () => {
    const { type } = await openShell(rulesThat("deny"))
    expect(await type({ keys: ["t", "o", "u", "c", "h", "Space", "x", "Enter"] })).toContain("Permission denied")
    expect(await type({ text: "tou" })).toContain("is running")
    expect(await type({ text: "ch x" })).toContain("Permission denied")
  })

  it("asks about input that it cannot read, and from then on, but never about Ctrl+C", async () => {
    const { session, type } = await openShell(rulesThat("deny"))
    expect(await type({ keys: ["Up", "Enter"] })).toContain("Refused by the user")
    expect(await type({ text: "echo plain\n" })).toContain("is running")
    session.answer = allow
    await type({ text: "echo 'open\n" })
    await type({ text: "echo plain\n" })
    await type({ keys: ["Ctrl+C"] })
    expect(session.questions.map(({ resources }) => resources)).toEqual(
      ["<Up><Enter>", "echo 'open<Enter>", "echo plain<Enter>"].map((text) => [typeInto, text]),
    )
  })

  it("asks once for a write, or for the terminal's life, and still refuses what is denied", async () => {
    const rules = [
      ["shell", "*", "ask"],
      ["external_directory", "*", "ask"],
      ["shell", "touch *", "deny"],
      ["shell", "echo up", "allow"],
      ["shell", "exec bash *", "allow"],
    ]
    const directory = host().addProject("trusting", {})
    const [{ session, id, type }, other] = [
      await openShell(rules, { directory }),
      await openShell(rules, { directory }),
    ]
    session.answer = allow
    await type({ text: "true a\n(cd /usr)\ntrue b\n" })
    const resources = [typeInto, "true a<Enter>(cd /usr)<Enter>true b<Enter>", "Outside the project: /usr/*"]
    const save = [`# all typing into ${id}, until it ends`]
    expect(session.questions).toEqual([{ action: "shell", resources, save }])

    session.answer = () => ({ decision: "always" })
    await type({ text: "true c\n" })
    expect(await type({ text: "echo n$((1 + 1))\n", keys: ["Up"], wait: { text: "n2" } })).toContain("appeared")
    expect(await type({ text: "\ntouch x\n" })).toContain("Permission denied")
    expect(session.questions).toHaveLength(2)
    expect(await other.type({ text: "true c\n" })).toContain("Refused by the user")
    session.answer = () => ({ decision: "reject", message: "No." })
    expect(await session.call("shell", { command: "true c" })).toContain("No.")
  })

  it("asks about a listed command, and refuses doubtful input, where all else is denied", async () => {
    const { session, type } = await openShell([
      ["shell", "*", "deny"],
      ["shell", "echo up", "allow"],
      ["shell", "exec bash *", "allow"],
      ["shell", "true", "ask"],
    ])
    expect(await type({ keys: ["Up"] })).toContain("Permission denied")
    session.answer = () => ({ decision: "always" })
    expect(await type({ text: "true\n" })).toContain("is running")
    expect(await type({ keys: ["Up"] })).toContain("Permission denied")
    expect(session.questions).toHaveLength(1)
  })

  it("asks about lines in which the host finds no command, though they run one", async () => {
    const { session, write } = await openShell([
      ["shell", "*", "ask"],
      ["shell", "echo *", "allow"],
      ["shell", "exec bash *", "allow"],
    ])
    const lines = [
      "PROMPT_COMMAND='touch hidden'",
      "echo; export 'PROMPT_'COMMAND'=touch hidden'",
      "for PROMPT_COMMAND in 'touch hidden'; do echo; done",
      "echo ${PROMPT_COMMAND:=touch hidden}",
      '((__import__("os").mkdir("hidden")))',
    ]
    const results = await session.callAll(...lines.map((line) => write({ text: `${line}\n` })))
    for (const result of results) expect(result).toContain("Refused by the user")
  })

  it("judges a relative directory from where the shell now is", async (context) => {
    if (process.platform !== "linux") context.skip("Only Linux tells a process's directory")
    const { type } = await openShell(rulesThat("deny"))
    await type({ text: "mkdir -p deep; cd deep; echo in$?\n", wait: { text: "in0" } })
    expect(await type({ text: "cd ..; echo out$?\n", wait: { text: "out0" } })).toContain("The text appeared")
    expect(await type({ text: "cd ..\n" })).toContain("Permission denied: external_directory")
  })

  it("counts the rules in the config as it does the session's", async () => {
    const permissions = [{ action: "shell", resource: "touch *", effect: "deny" }]
    const { type } = await openShell([], { directory: host().addProject("configured", { permissions }) })
    expect(await type({ text: "touch x\n" })).toContain("Permission denied")
    expect(await type({ keys: ["Up"] })).toContain("Refused by the user")
  })

  it("answers to the config's policies", async () => {
    const policies = [{ action: "tool.use", resource: "shell:touch *", effect: "deny" }]
    const { type } = await openShell([], { directory: host().addProject("governed", { policies }) })
    expect(await type({ text: "true && touch x\n" })).toContain("Blocked by configuration policy")
  })

  it("is stricter with the typing option", async () => {
    const under = (typing) =>
      openShell([], { directory: host().addProject(typing, { plugins: [custody({ typing })] }) })
    const strict = await under("strict")
    expect(await strict.type({ text: "echo plain\n" })).toContain("is running")
    expect(await strict.type({ keys: ["Up"] })).toContain("cannot be read as whole shell commands")
    expect(await (await under("ask")).type({ text: "echo plain\n" })).toContain("Refused by the user")
  })
})

it("an agent that may not use shell sees none of the tools", async () => {
  const toolsUnder = async (rules) => {
    const session = await host().session(rules)
    await session.turn()
    return session.seen.tools.map(({ name }) => name).filter((name) => /^(shell|terminal_|pty_)/.test(name))
  }
  expect(await toolsUnder([])).toHaveLength(8)
  expect(await toolsUnder([["shell", "*", "deny"]])).toEqual([])
})

it("a question that is interrupted, or refused without a word, runs nothing", async () => {
  const session = await host().session(rulesThat("ask"))
  session.answer = () => undefined
  await session.send(["terminal_start", { command: "touch unanswered" }])
  await eventually(() => session.questions.length === 1, "the question")
  await session.interrupt()
  expect((await host().api("GET", `/session/${session.id}/permission`)).data).toEqual([])

  session.answer = () => ({ decision: "reject" })
  await session.send(["shell", { command: "touch unanswered" }])
  await eventually(() => session.questions.length === 2, "the question")
  await session.idle()
  expect(existsSync(session.path("unanswered"))).toBe(false)
})
