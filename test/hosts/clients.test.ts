// Real Codex and Gemini CLI, set up as docs/clients.md says, against a scripted model.
import { readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "vitest"
import { alive, need } from "../support/machine.ts"
import { setUp } from "./support/drivers/client.ts"
import { codex, codexWithFunctions } from "./support/drivers/codex.ts"
import { gemini } from "./support/drivers/gemini.ts"
import { cli } from "./support/drivers/mcp.ts"
import { allGone, idIn, pidsIn, stubbornTree } from "./support/waiting.ts"

const variables = { NPM_TOKEN: "made-up-token", SSH_AUTH_SOCK: "/made/up/agent", VIRTUAL_ENV: "/made/up/venv" }

/** Starts a client's TUI, and a turn in it. */
const start = async (context, client, line = client.line, env: object = variables) => {
  const user = await setUp(context, client, env)
  const window = await user.open(line)
  await window.enter("Go on")
  return { ...user, ...window, pids: (file, count) => pidsIn(join(user.directory, file), count) }
}

/** Leaves a `setsid` child, and records its pid. */
const daemon = (file) =>
  `setsid -f sh -c 'echo $$ >>${file}; exec sleep 60' >log 2>&1; until [ -s ${file} ]; do sleep .05; done`

/** Records two pids, a `setsid` child's and its own, and waits. Both end at SIGTERM. */
const tree = (file) => `${daemon(file)}; echo $$ >>${file}; exec sleep 60`

const pidsOf = (processes) => processes.map(({ pid }) => pid)

describe.each([codex, codexWithFunctions, gemini])("in $name", (client) => {
  it("a server is started and awaited, and commands get the user's folder and variables, with the secret masked", async (context) => {
    const { call, directory, runtime } = await start(context, client)
    const server = `require("http").createServer((_, r) => r.end("pong")).listen(0, "127.0.0.1"); setTimeout(process.exit, 6e4)`
    const started = await call("terminal_start", { command: `node -e '${server}'`, name: "web", wait: { port: 0 } })
    expect(started).toMatch(/listens on port \d+/)
    const url = `http://127.0.0.1:${/port (\d+)/.exec(started)[1]}`
    expect(await (await fetch(url)).text()).toBe("pong")
    expect(await call("terminal_stop", { id: "web" })).toContain("was stopped")
    await expect(fetch(url)).rejects.toThrow()

    const shown = await call("shell", {
      command: "echo $NPM_TOKEN $SSH_AUTH_SOCK $VIRTUAL_ENV $XDG_RUNTIME_DIR $LANG $PWD | tee seen",
    })
    const others = `/made/up/agent /made/up/venv ${runtime} C.UTF-8 ${directory}`
    expect(readFileSync(join(directory, "seen"), "utf8")).toBe(`made-up-token ${others}\n`)
    expect(shown).toContain(`[REDACTED] ${others}`)
    expect(shown).not.toContain("made-up-token")
  })

  it("a session keeps a venv", async (context) => {
    need(context, "python3")
    const { call, directory } = await start(context, client)
    await call("shell", { command: "python3 -m venv --without-pip env && source env/bin/activate", session: "py" })
    const command = `python3 -c 'import sys; print("prefix", sys.prefix)'`
    expect(await call("shell", { command, session: "py" })).toContain(`prefix ${directory}/env`)
    expect(await call("shell", { command })).toMatch(new RegExp(`prefix (?!${directory})/`))
  })
})

describe.each([codex, gemini])("$name", (client) => {
  it("has the tools when the secret's variable is not set", async (context) => {
    const { call } = await start(context, client, client.line, {})
    expect(await call("shell", { command: "echo $((6 * 7)) [$NPM_TOKEN]" })).toContain("42 []")
  })

  it("waits for a server that is slow to start", async (context) => {
    const { home, open } = await setUp(context, client, variables)
    // The home is first on the PATH.
    writeFileSync(join(home, "custody"), `#!/bin/sh\nsleep 3; SLOW=yes exec ${cli} "$@"`, { mode: 0o755 })
    const { enter, call } = await open(client.line)
    await enter("Go on")
    expect(await call("shell", { command: "echo slow: $SLOW" })).toContain("slow: yes")
  })

  it("leaves nothing when it quits", async (context) => {
    const { call, finish, quit, pids, below, running } = await start(context, client)
    await call("terminal_start", { command: stubbornTree("kept"), wait: { timeout: 0 } })
    const all = [...(await pids("kept", 3)), ...pidsOf(below())]
    await finish()
    await quit()
    await allGone(all)
    expect(running()).toEqual([])
  })

  it("leaves nothing when it is killed during a command", async (context) => {
    const { call, begin, pids, below, running } = await start(context, client)
    await call("terminal_start", { command: tree("kept"), wait: { timeout: 0 } })
    await begin("shell", { command: tree("running") })
    const all = [...(await pids("kept", 2)), ...(await pids("running", 2)), ...pidsOf(below())]
    process.kill(below().find(({ line }) => line.includes("/custody mcp ")).ppid, "SIGKILL")
    await allGone(all)
    expect(running()).toEqual([])
  })

  it("leaves nothing after a run without its TUI", async (context) => {
    const { open, directory, running } = await setUp(context, client, variables)
    const { call, finish, below } = await open(client.headless)
    await call("terminal_start", { command: tree("kept"), wait: { timeout: 0 } })
    const all = [...(await pidsIn(join(directory, "kept"), 2)), ...pidsOf(below())]
    await finish()
    await allGone(all)
    expect(running()).toEqual([])
  })

  it.for([
    ["survives it without custody run", client.lineInCustody.replace(/^custody run .*?-- /, ""), true],
    ["ends with it under custody run", client.lineInCustody, false],
  ])("has a shell of its own, whose setsid child %s", async ([, line, survives], context) => {
    const { call, finish, quit, pids } = await start(context, client, line)
    await call(...client.builtIn(daemon("child")))
    const [child] = await pids("child", 1)
    await finish()
    expect(alive(child)).toBe(true)
    await quit()
    expect(alive(child)).toBe(survives)
  })
})

it("Esc in Codex stops the whole command, and no terminal", async (context) => {
  const { call, begin, pids, tui } = await start(context, codex)
  await call("terminal_start", { command: tree("kept"), wait: { timeout: 0 } })
  await begin("shell", { command: tree("cancelled") })
  const [kept, cancelled] = [await pids("kept", 2), await pids("cancelled", 2)]
  await tui.press("Escape")
  await allGone(cancelled)
  expect(kept.filter(alive)).toEqual(kept)
})

it("Esc in Gemini CLI leaves the command running, but it is listed and can be stopped", async (context) => {
  const { call, begin, enter, pids, tui } = await start(context, gemini)
  await begin("shell", { command: tree("cancelled") })
  const cancelled = await pids("cancelled", 2)
  await tui.press("Escape")
  await tui.shows("Request cancelled")
  await enter("Stop it")
  const listed = await call("terminal_list")
  expect(listed).toContain("setsid")
  expect(cancelled.filter(alive)).toEqual(cancelled)
  expect(await call("terminal_stop", { id: idIn(listed) })).toContain("was stopped")
  await allGone(cancelled)
})

it("plain custody run -- codex can be suspended, and ends its daemon and its shell's setsid child", async (context) => {
  const line = codex.lineInCustody.replace(" --no-daemon", "")
  const { call, finish, quit, pids, running, tui } = await start(context, codex, line)
  await call(...codex.builtIn(daemon("child")))
  const [child] = await pids("child", 1)
  await finish()
  await tui.press("Ctrl+Z")
  await tui.shows(/Stopped[^]*shell>/)
  await tui.type("clear; fg; echo status $?\r")
  await tui.shows(codex.ready)
  expect(alive(child)).toBe(true)
  await quit()
  await tui.shows("status 0")
  expect(running()).toEqual([])
})

it("Codex under custody run neither escapes into another window's daemon nor ends it", async (context) => {
  const other = await start(context, codex, "codex")
  await other.call("terminal_start", { command: tree("shared"), wait: { timeout: 0 } })
  const daemons = pidsOf(other.running().filter(({ line }) => line.includes(" --managed-daemon ")))
  expect(daemons).toHaveLength(1)
  const shared = [...daemons, ...(await other.pids("shared", 2))]
  await other.finish()

  const { call, finish, enter, quit } = await other.open(codex.lineInCustody)
  await enter("Go on")
  await call(...codex.builtIn(daemon("child")))
  const [child] = await other.pids("child", 1)
  await finish()
  await quit()
  expect([child, ...shared].filter(alive)).toEqual(shared)
})
