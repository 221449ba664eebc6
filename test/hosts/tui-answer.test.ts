// The person answers a prompt that the model has handed over.
import { globSync, readFileSync, statSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "vitest"
import { custody, sharedHost } from "./support/Host.ts"
import { openTui } from "./support/Tui.ts"
import { eventually } from "./support/waiting.ts"

const host = sharedHost({ plugins: [custody({ logDir: "logs" })], env: { OPENCODE_LOG_LEVEL: "DEBUG" } })

/** Starts a terminal and hands its prompt to the person. */
const ask = async (session, name, command, { pty = true, message = "Please answer." } = {}) => {
  await session.call("terminal_start", { name, command, pty, wait: { text: ": " } })
  await session.call("terminal_write", { id: name, ask: message })
}

const openRequest = async (tui, name) => {
  await tui.shows(`needs your answer · ${name}`)
  await tui.press("Ctrl+X", "p")
  await tui.shows("The model asks")
}

const told = (session, words) =>
  eventually(() => session.notices.at(-1)?.includes(words), `word that the user has ${words}`)

const filesWith = (text) =>
  globSync(["**/*", ".*/**/*"], { cwd: host().home }).filter((name) => {
    const path = join(host().home, name)
    return statSync(path, { throwIfNoEntry: false })?.isFile() && readFileSync(path).includes(text)
  })

it.each([
  ["a PTY", true],
  ["pipes", false],
])("a password that is echoed on %s reaches the program, and nothing else", async (_, pty) => {
  const [typed, pasted] = [`hunter-${pty}-é`, "Zq7 w&rd"]
  const password = typed + pasted
  const session = await host().session()
  const tui = await openTui(host(), session)
  const command = `printf 'Pass%s: ' word; read -rt 90 p; echo "you said $p"; printf %s "$p" | rev >reversed; sleep 90`
  await ask(session, "login", `export LC_ALL=C.UTF-8; ${command}`, { pty, message: "Type the staging password." })
  await openRequest(tui, "login")
  await tui.shows("In ~/project: export", "The model asks: Type the staging password.", "Password:")
  // The "h" is sent as a terminal with the kitty keyboard protocol sends it.
  await tui.type(`\x1b[104u${typed.slice(1)}x\x7f`)
  await tui.paste(`${pasted}\nsecond line`)
  await tui.shows(`Secret: ${"•".repeat(password.length)}▏`)
  await tui.press("Enter")
  await told(session, "answered")
  await tui.lacks("needs your answer")

  await session.call("terminal_wait", { id: "login", text: "you said" })
  const reversed = Array.from(password).toReversed().join("")
  await eventually(() => filesWith(reversed).length > 0, "the program to have the password")
  expect(await session.call("terminal_read", { id: "login", tail: 5 })).toMatch(/you said \S+/)
  await tui.press("Ctrl+X", "j")
  await tui.shows("stop ctrl+d")
  await tui.press("Enter")
  await tui.shows(/you said [^$]/)

  // The search of the files reaches the job's log, the host's database and the host's log.
  const { logPath } = await host().rpc("effect-custody", "get", { id: "login", owner: session.id })
  expect(filesWith("you said").map((name) => join(host().home, name))).toContain(logPath)
  expect(filesWith(session.id)).toEqual(
    expect.arrayContaining([/\.db/, /\.log$/].map((name) => expect.stringMatching(name))),
  )
  const elsewhere = {
    model: session.seen,
    transcript: await host().api("GET", `/session/${session.id}/message`),
    events: host().events,
    log: host().log,
    drawn: await tui.written(),
  }
  for (const part of [typed, pasted]) {
    expect(filesWith(part)).toEqual([])
    for (const [name, value] of Object.entries(elsewhere))
      expect(JSON.stringify(value).includes(part), name).toBe(false)
  }
})

it("the person can answer in the clear, on the live screen, or not at all", async () => {
  const session = await host().session()
  const tui = await openTui(host(), session, { cols: 80, rows: 24 })
  const command = `for n in 1 2 3; do read -rt 90 -p "Question $n: " a; echo "got <$a>"; done`
  await ask(session, "quiz", command)
  await openRequest(tui, "quiz")
  await tui.type("dropped")
  await tui.press("Tab")
  await tui.type("yes please")
  await tui.shows("Not secret: yes please")
  await tui.press("Enter")
  await told(session, "answered")
  expect(await session.call("terminal_wait", { id: "quiz", text: "Question 2" })).toContain("got <yes please>")

  const askAgain = async (message) => {
    // The model can hear of an answer before the TUI does, whose old card would then pass for the new one.
    await tui.lacks(/The model asks|needs your answer/)
    await session.call("terminal_write", { id: "quiz", ask: message })
    await openRequest(tui, "quiz")
  }
  await askAgain("Once more.")
  await tui.press("Ctrl+O")
  await tui.shows("Only hidden lines are masked here", "Question 2:")
  await tui.type("by hand\r")
  await tui.shows("got <by hand>")
  await tui.press("Ctrl+]")
  await tui.shows("The model asks: Once more.")
  const { length } = session.notices
  await tui.press("Ctrl+Y")
  await eventually(() => session.notices.length > length, "word of the second answer")
  await told(session, "answered")

  await askAgain("And the last.")
  await tui.press("Ctrl+N")
  await told(session, "declined")
  expect(await session.call("terminal_read", { id: "quiz", tail: 1 })).toMatch(/is running[^]*Question 3:\s*$/)
})

it("if the program ends while the person types, the rest of the password does not go to the chat", async () => {
  const session = await host().session()
  const tui = await openTui(host(), session)
  await ask(session, "hasty", `printf 'PIN: '; timeout 90 sh -c 'until [ -e over ]; do sleep 0.05; done'`)
  await openRequest(tui, "hasty")
  await tui.type("first-")
  writeFileSync(session.path("over"), "")
  await tui.shows("This request has closed", "Secret: ••••••▏")
  await tui.type("second-half\r")
  await tui.shows("Secret: ▏")
  await tui.press("Escape")
  await tui.lacks("This request has closed")
  await tui.type("hello")
  expect(await tui.shows("hello")).not.toContain("second-half")
  expect(filesWith("second-half")).toEqual([])
})

it("a request of a session that is out of sight is announced", async () => {
  const [inView, other] = [await host().session(), await host().session()]
  const tui = await openTui(host(), inView)
  await ask(other, "far", "read -t 90 -p 'Code: '")
  expect(await tui.shows("A terminal needs your answer: far")).not.toContain("Answer with")
})
