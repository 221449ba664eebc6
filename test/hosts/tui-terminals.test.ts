// What the plugin adds to the host's TUI.
import { spawnSync } from "node:child_process"
import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "vitest"
import { untilFile } from "../support/machine.ts"
import { custody, installed, ownHost, sharedHost } from "./support/Host.ts"
import { promptFor } from "./support/model.ts"
import { openTui } from "./support/Tui.ts"
import { allGone, eventually, pidsIn } from "./support/waiting.ts"

const host = sharedHost({ plugins: [custody()] })

const server = `node -e 'http.createServer().listen(0, "127.0.0.1"); setTimeout(process.exit, 90000)'`

it("shows each terminal's state, a subagent's too, and a failure's output, and stops one from the list", async () => {
  const [session, stranger] = [await host().session(), await host().session()]
  await stranger.call("terminal_start", { name: "elsewhere", command: "sleep 90" })
  const serve = ["terminal_start", { name: "web", command: `echo $$ >web; ${server}`, wait: { port: 0 } }]
  await session.call("subagent", { agent: "general", description: "Serve", prompt: promptFor("child", [serve]) })
  const tui = await openTui(host(), session)
  const [port] = (await host().rpc("effect-custody", "list", {})).find(({ name }) => name === "web").ports
  expect(await tui.shows(new RegExp(`running · :${port} · \\d+ MB`), "1 shell")).not.toContain("elsewhere")

  await session.call("terminal_start", { name: "build", command: "echo errors: $((6 * 7)); exit 3" })
  await tui.shows("Terminal exited with code 3 · build", "errors: 42")
  await tui.click("errors: 42")
  await tui.shows("esc close", "errors: 42")
  await tui.press("Escape")
  await tui.lacks("errors: 42")

  await tui.type("/terminals")
  await tui.shows("List the agent's terminals")
  await tui.press("Enter")
  await tui.shows(/web: echo.*running/, /build: echo.*exited with code 3/)
  await tui.press("Ctrl+D")
  await allGone(await pidsIn(session.path("web"), 1))
  await tui.shows(/web: echo.*stopped *.*\n.*build: echo/)
})

it("the person types into a live screen, which fits the window while it is open, and into pipes", async () => {
  const session = await host().session()
  const tui = await openTui(host(), session, { cols: 100, rows: 30 })
  const command = "PS1='ready> ' timeout --foreground 90 bash --norc"
  await session.call("terminal_start", { name: "sh", command, pty: true, wait: { text: "ready>" } })
  await tui.shows("1 shell")
  await tui.press("Ctrl+X", "j")
  await tui.shows("sh: PS1")
  await tui.press("Enter")
  await tui.shows("ctrl+] close", /ready> *$/m)

  // The host would take Ctrl+C and Escape for itself.
  await tui.type("sh -c 'echo asleep-$((1)); exec sleep 90'\r")
  await tui.shows("asleep-1")
  await tui.press("Ctrl+C")
  await tui.type("stty size; read -rn1 -p key-$((1)) key; printf ' got %q\\n' $key\r")
  await tui.shows("25 96", "key-1")
  await tui.press("Escape")
  await tui.shows("got $'\\E'")
  await tui.paste("printf '\\e[?1049h\\e[3;20HTOP%s\\e[2;1H' $((1))")
  await tui.press("Enter")
  expect(await tui.shows(/ {19}TOP1/)).not.toContain("asleep-1")
  await tui.press("Ctrl+]")
  await tui.lacks("ctrl+] close")
  const size = async () => host().rpc("effect-custody", "screen", { id: "sh", owner: session.id })
  await eventually(async () => (await size()).cols === 120, "the terminal's own size")

  await session.call("terminal_start", { name: "piped", command: "read -t 90 line; echo got-$line" })
  await tui.shows("2 shells")
  await tui.press("Ctrl+X", "j")
  await tui.shows("piped: read")
  await tui.press("Enter")
  await tui.shows("enter send the line")
  await tui.type("this\r")
  await tui.shows("got-this", "exited with code 0")
})

it("what a process or the model chose stays text", async () => {
  const session = await host().session()
  const tui = await openTui(host(), session)
  writeFileSync(session.path("odd"), "<b>&amp;</b> **x** \u202eabc \x1b]0;title-of-process\x07")
  const command = "cat odd; exit 1 # \x1b]0;title-of-command\x07\u202e\nsecond line"
  await session.call("terminal_start", { command })
  await tui.shows(
    "<b>&amp;</b> **x** \ufffdabc",
    "code 1 · cat odd; exit 1 # \ufffd]0;title-of-command\ufffd\ufffd second line",
  )
  expect(await tui.written()).not.toContain("\x1b]0;title-of")
})

it("shows running commands itself where the host's own views cannot be reached", async () => {
  const host = await ownHost({ plugins: [join(installed, "fixtures/sealed"), custody()] })
  const session = await host.session()
  const tui = await openTui(host, session)
  await session.send(["shell", { command: "echo step-$((1)); sleep 90" }])
  expect(await tui.shows("Terminal in the foreground", "step-1", "1 running")).not.toContain("1 shell")
})

it("a terminal that a call waits on shows its output as it comes", async () => {
  const session = await host().session()
  const tui = await openTui(host(), session)
  const command = `echo step $((6 * 7)); ${untilFile("built")}; echo ready; sleep 60`
  await session.send(["terminal_start", { command, name: "build", wait: { text: "ready" } }])
  await tui.shows(/Terminal running.* · build/, "step 42")
  writeFileSync(session.path("built"), "")
  await tui.lacks("Terminal running")
})

it("a line that the person types at a hidden prompt reaches neither the model nor the host's files", async () => {
  const session = await host().session()
  const tui = await openTui(host(), session)
  const command = `read -rst 90 -p 'Password: ' line; echo; echo "got $line"; sleep 60`
  await session.call("terminal_start", { name: "login", command, pty: true, wait: { text: "Password:" } })
  await tui.shows("1 shell")
  await tui.press("Ctrl+X", "j")
  await tui.shows("login: read")
  await tui.press("Enter")
  await tui.shows("ctrl+] close", /Password: *$/m)
  await tui.type("correct-horse\r")
  await tui.shows("got [REDACTED]")
  expect(await session.call("terminal_read", { id: "login" })).toContain("got [REDACTED]")
  expect(spawnSync("grep", ["-rlF", "correct-horse", host().home], { encoding: "utf8" }).stdout).toBe("")
})
