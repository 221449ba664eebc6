// The two plugins that lead the page for plugin authors.
import { spawnSync } from "node:child_process"
import { existsSync, mkdirSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { beforeEach, describe, expect, it } from "vitest"
import { knockAt } from "../support/knock.ts"
import { lacking, need, root } from "../support/machine.ts"
import { custody, example, sharedHost } from "./support/Host.ts"
import { openTui } from "./support/Tui.ts"
import { eventually, idIn } from "./support/waiting.ts"

const host = sharedHost({})

let projects = 0
const sessionWith = (plugins, rules = []) => host().session(rules, host().addProject(`p${++projects}`, { plugins }))

const running = (mark) => host().processes.filter((line) => line.split(" HOME=")[0].includes(mark))

const server = `python3 -c 'import http.server as h, signal; signal.alarm(90); h.HTTPServer(("127.0.0.1", 0), h.SimpleHTTPRequestHandler).serve_forever()'`

const fetchFrom = async (port, path) => (await fetch(`http://127.0.0.1:${port}/${path}`)).text()

beforeEach((context) => need(context, "python3"))

describe.for([
  ["before us", (ours = custody()) => [example("sandbox"), ours]],
  ["after us", (ours = custody()) => [ours, example("sandbox")]],
])("the sandbox, listed %s", ([, plugins]) => {
  beforeEach((context) => {
    need(context, "bwrap")
    const { status } = spawnSync("bwrap", ["--unshare-all", "--ro-bind", "/", "/", "--dev", "/dev", "true"])
    if (status !== 0) lacking(context, "This machine does not let bubblewrap make namespaces")
  })

  it("lets commands and typed lines write only to the project, and deny rules still hold", async () => {
    const session = await sessionWith(plugins(), [["shell", "rm *", "deny"]])
    await session.call("terminal_start", { command: "timeout 60 sh", name: "sh" })
    const each = (command) => [
      ["shell", { command }],
      ["terminal_start", { command, wait: {} }],
      ["pty_capture", { command }],
      ["terminal_write", { id: "sh", text: `${command}\n`, wait: { text: "tried" } }],
    ]
    const outside = join(host().home, "outside")
    const command = `touch ${outside} opencode.json; echo x >>inside; echo tried`
    for (const result of await session.callAll(...each(command))) expect(result).toContain("Read-only file system")
    for (const result of await session.callAll(...each("true && rm inside")))
      expect(result).toContain("Permission denied")
    expect(await session.call("shell", { command: "grep -c x inside" })).toBe("4\n")
    expect(existsSync(outside)).toBe(false)
  })

  it("leaves ports and Ctrl+C working, and lists a leftover by its own command", async () => {
    const session = await sessionWith(plugins())
    writeFileSync(session.path("page"), "served")
    const left = await session.call("shell", { command: `${server} &` })
    expect(left).toMatch(/now as terminal \S+: "python3 -c/)
    expect(left).not.toContain("bwrap")
    const [, port] = /port (\d+)/.exec(await session.call("terminal_wait", { id: idIn(left), port: 0 }))
    expect(await fetchFrom(port, "page")).toBe("served")
    expect(await session.call("terminal_list")).toMatch(new RegExp(`port ${port}.*]: python3 -c`))

    await session.call("terminal_start", { command: "python3 -q", name: "repl", pty: true, wait: { text: ">>>" } })
    const write = (input, text) => session.call("terminal_write", { id: "repl", ...input, wait: { text } })
    session.answer = () => ({ decision: "once" })
    await write({ text: "print(6 * 7); __import__('time').sleep(60)\n" }, "42")
    expect(await write({ keys: ["Ctrl+C"] }, "KeyboardInterrupt")).toMatch(/is running[^]*KeyboardInterrupt/)
    await session.delete()
    await eventually(() => running("python3").length === 0, "the session's processes to end")
  })

  it("leaves no process, whenever the session is interrupted", async () => {
    const session = await sessionWith(plugins())
    const rpc = (method, input) => host().rpc("effect-custody", method, input, session.directory)
    const tree = "(trap '' TERM HUP; exec sleep 58) & (setsid sleep 58 &); echo up"
    const calls = [
      ["shell", { command: `${tree}; wait` }],
      ["shell", { command: tree }],
      ["pty_capture", { command: `${tree}; wait` }],
      ["terminal_start", { command: `${tree}; wait`, wait: { text: "up" } }],
    ]
    await session.call("shell", { command: "true" })
    const outcomes = new Set()
    for (const call of calls) {
      // The delays grow until one has come after the call's start, or for a call that returns, after its handoff.
      for (let delay = 0, isLast = false; !isLast; delay += 10 + delay / 5) {
        const before = host().events.length
        await session.send(call)
        await sleep(delay)
        const wasRunning = running("sleep 58").some((line) => line.startsWith("sleep"))
        await session.interrupt()
        const owned = (await rpc("list", {})).filter(({ status }) => status === "running")
        const neverReturns = call[0] !== "terminal_start" && call[1].command.endsWith("wait")
        if (neverReturns) expect(owned).toEqual([])
        // What was handed off is the session's, which an interruption leaves alone.
        for (const { id, detached, owner } of owned) {
          expect([detached, owner]).toEqual([true, session.id])
          await rpc("stop", { id })
        }
        expect(running("sleep 58"), `${JSON.stringify(call)} after ${delay} ms`).toEqual([])
        const isStarted = host()
          .events.slice(before)
          .some(({ data }) => data?.change === "Started")
        outcomes.add(owned.length > 0 ? "handed off" : isStarted ? "stopped" : "not started")
        isLast = neverReturns ? wasRunning : owned.length > 0
        await session.idle()
      }
    }
    expect(outcomes).toEqual(new Set(["not started", "stopped", "handed off"]))
  })

  it("hides custody's sockets and the host's password, also where they are in the project", async () => {
    const { home, runtime } = host()
    mkdirSync(join(home, ".local/state/opencode"), { recursive: true })
    writeFileSync(join(home, ".local/state/opencode/password"), "")
    const sessions = []
    for (const directory of [runtime, home]) {
      host().writeConfig(directory, {})
      sessions.push(await host().session([], directory))
    }
    const look = () =>
      Promise.all([
        sessions[0].call("shell", { command: knockAt(join(runtime, "effect-custody")) }),
        sessions[1].call("shell", { command: "ls .local/state/opencode | grep -c password; true" }),
      ])
    const showing = custody({ showJobs: true })
    await sessions[0].reload([showing])
    await sessions[1].reload([custody()])
    expect(await look()).toEqual(["reached\n", "1\n"])
    await sessions[0].reload(plugins(showing))
    await sessions[1].reload(plugins())
    expect(await look()).toEqual(["hidden\n", "0\n"])
    await sessions[1].reload([])
  })
})

it("the recipe for the option wrap hides the host's password, and keeps its config read-only", async (context) => {
  need(context, "bwrap")
  const { home } = host()
  const wrap = ["bash", join(root, "docs/examples/sandbox.sh"), home]
  mkdirSync(join(home, ".local/state/opencode"), { recursive: true })
  writeFileSync(join(home, ".local/state/opencode/service-test.json"), "made-up-password")
  const session = await host().session([], home)
  await session.reload([custody({ wrap })])
  const result = await session.call("shell", {
    command: "cat .local/state/opencode/service-test.json; touch opencode.json",
  })
  await session.reload([])
  expect(result).toContain("Read-only file system")
  expect(result).not.toContain("made-up-password")
})

it("the server's tool obeys the rules, and its server is in the list and the TUI, and ends with its session", async () => {
  const session = await sessionWith([example("server"), custody()], [["shell", "nc *", "deny"]])
  expect(await session.call("dev_server", { command: "nc -l 127.0.0.1 0" })).toContain("Permission denied")
  expect(await session.call("dev_server", { command: "echo broken; exit 3" })).toMatch(/did not start[^]*broken/)
  writeFileSync(session.path("page"), "served")
  const [, port] = /port (\d+)/.exec(await session.call("dev_server", { command: server }))
  expect(await fetchFrom(port, "page")).toBe("served")
  expect(await session.call("terminal_list")).toMatch(new RegExp(`\\(dev\\) is running \\[\\d+ s, port ${port}`))
  expect(session.notices).toEqual([])
  const tui = await openTui(host(), session)
  await tui.shows("1 shell", new RegExp(`running · :${port}`))
  await session.delete()
  await eventually(() => running("python3").length === 0, "the server to end")
})
