// Terminals that outlive a reload or a restart of their host.
import { chmodSync, mkdirSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "vitest"
import { alive, untilFile } from "../support/machine.ts"
import { clients } from "./mcp/clients.ts"
import { openMcp } from "./support/drivers/mcp.ts"
import { scratchProject } from "./support/drivers/project.ts"
import { custody, ownHost } from "./support/Host.ts"
import { custody as extension, Pi } from "./support/Pi.ts"
import { daemonsOf, scratchRuntimeFolder } from "./support/runtime.ts"
import { openTui } from "./support/Tui.ts"
import { allGone, eventually, pidsIn, stubbornTree } from "./support/waiting.ts"

const long = 200_000

const inSession = (name, pi) => {
  pi.args = [...pi.args.filter((arg) => arg !== "--no-session"), "--session-id", name]
  return pi
}

/** Each gives a host that can `leave` and `come` back, and all that its model has been `told` since it came. */
const openers = {
  "an absence of the OpenCode plugin": async (keepForMs) => {
    const host = await ownHost({})
    const configure = (plugins) => host.addProject("app", { plugins })
    const session = await host.session([], configure([custody({ keepForMs })]))
    const isLoaded = () =>
      host.rpc("effect-custody", "list", {}, session.directory).then(
        () => true,
        () => false,
      )
    return {
      directory: session.directory,
      runtime: host.runtime,
      call: (tool, input) => session.call(tool, input),
      begin: (command) => session.send(["shell", { command }]),
      leave: async () => {
        configure([])
        await eventually(async () => !(await isLoaded()), "the plugin to unload")
        await eventually(
          async () => (await session.idle(), await session.turn(), session.notices.length > 0),
          "the jobs to be left",
        )
      },
      come: async () => {
        configure([custody({ keepForMs })])
        await eventually(isLoaded, "the plugin to load")
      },
      told: async () => (await session.turn(), session.notices.join("\n")),
    }
  },

  "a SIGKILL of custody mcp": async (keepForMs) => {
    const [directory, runtime] = [scratchProject(), scratchRuntimeFolder()]
    const flags = ["--cwd", directory, "--keep-for", `${keepForMs}ms`]
    const open = () => openMcp(undefined, flags, { XDG_RUNTIME_DIR: runtime, TMPDIR: directory })
    let [server, results] = [await open(), []]
    const call = async (tool, input) => (results.push(await server.call(tool, input)), results.at(-1))
    return {
      directory,
      runtime,
      call,
      begin: (command) => server.begin("shell", { command }),
      leave: () => server.kill(),
      come: async () => void ([server, results] = [await open(), []]),
      told: async () => (await call("terminal_list"), results.join("\n")),
    }
  },

  "a SIGKILL of pi": async (keepForMs) => {
    const pi = await inSession("resumed", await Pi.prepare({ settings: { effectCustody: { keepForMs } } })).start()
    return {
      directory: pi.directory,
      runtime: pi.env.XDG_RUNTIME_DIR,
      call: (tool, input) => pi.call(tool, input),
      begin: (command) => pi.send(["bash", { command }]),
      leave: () => pi.kill("SIGKILL"),
      come: () => pi.start(),
      told: async () => (await pi.turn(), pi.notices.join("\n")),
    }
  },
}

const server = `
  for (let line = 1; line <= 100; line++) console.log("compiled", line)
  const server = require("http").createServer((request, response) => {
    console.log("served", request.url)
    response.end(String(process.pid))
  })
  server.listen(0, "127.0.0.1")
  process.stdin.on("data", (data) => console.log("heard", String(data).trim()))
  setTimeout(process.exit, ${long})`

const startServer = async ({ directory, call }) => {
  writeFileSync(join(directory, "server.cjs"), server)
  const started = await call("terminal_start", {
    command: "node server.cjs",
    name: "web",
    pty: true,
    wait: { port: 0 },
  })
  const url = `http://127.0.0.1:${/port (\d+)/.exec(started)[1]}`
  return (path) => fetch(url + path, { headers: { connection: "close" } }).then(async (got) => Number(await got.text()))
}

describe.each(Object.entries(openers))("after %s", (_, open) => {
  it("a dev server has its pid and its output, and a missed ending is told once", async () => {
    const host = await open(long)
    const { directory, call } = host
    const ask = await startServer(host)
    const pid = await ask("/before")
    await call("terminal_start", { command: `echo $$ >build; ${untilFile("end")}; echo broken; exit 3`, name: "build" })
    await host.begin(stubbornTree("running"))
    const running = await pidsIn(join(directory, "running"), 3)

    await host.leave()
    await allGone(running)
    expect(await ask("/away")).toBe(pid)
    writeFileSync(join(directory, "end"), "")
    await allGone(await pidsIn(join(directory, "build"), 1))
    await host.come()

    const notice = /\(build\) exited with code 3\. Lines[^<]*\| broken\n/g
    await eventually(async () => (await host.told()).match(notice), "the missed notice")
    expect(await call("terminal_list")).toMatch(/\(web\) is running \[\d+ s, pty, port \d+]/)
    expect(await ask("/back")).toBe(pid)
    const first = await call("terminal_wait", { id: "web", text: "served /back" })
    expect(first).toMatch(
      /before a restart.*\n(compiled \d+\n){3}served \/before\nserved \/away\nNew output:\nserved \/back/,
    )
    expect(await call("terminal_read", { id: "web", toLine: 1 })).toContain("1: compiled 1")
    const typed = await call("terminal_write", { id: "web", text: "hello\n", wait: { text: "heard hello" } })
    expect(typed).toMatch(/The text appeared\.\nNew output:\n+hello\nheard hello\n?$/)
    const told = await host.told()
    expect(told.match(notice)).toHaveLength(1)
    expect(told).not.toContain("was stopped")

    expect(await call("terminal_stop", { id: "web" })).toContain("was stopped")
    expect(alive(pid)).toBe(false)
  })

  it("the terminals end when nobody returns, and then so does the daemon", async () => {
    const { directory, runtime, call, leave } = await open(1000)
    await call("terminal_start", { command: stubbornTree("pids") })
    const pids = await pidsIn(join(directory, "pids"), 3)
    const daemons = daemonsOf(runtime)
    expect(daemons).toHaveLength(1)
    await leave()
    await allGone([...pids, ...daemons])
  })
})

describe("custody mcp", () => {
  const project = () => {
    const [directory, runtime] = [scratchProject(), scratchRuntimeFolder()]
    const flags = ["--cwd", directory, "--keep-for", `${long}ms`]
    const open = (...more) => openMcp(undefined, [...flags, ...more], { XDG_RUNTIME_DIR: runtime, TMPDIR: directory })
    /** The server's parent is a shell of its own, as if another agent had started it. */
    const openApart = (...more) => {
      const { connect, revision } = clients[1]
      const apart = (server) => ({
        ...server,
        command: "sh",
        args: ["-c", '"$@"; :', "sh", server.command, ...server.args],
      })
      const client = { revision, connect: (server) => connect(apart(server), revision) }
      return openMcp(client, [...flags, ...more], { XDG_RUNTIME_DIR: runtime, TMPDIR: directory })
    }
    return { runtime, open, openApart }
  }
  const start = ({ call }, name) => call("terminal_start", { command: "sleep 200", name })
  const namesIn = async ({ call }) => (await call("terminal_list")).match(/(?<=\()\w+(?=\) is running)/g) ?? []

  it("takes no terminals from a server that runs, and none that another sandbox has left", async () => {
    const { open } = project()
    const first = await open()
    await start(first, "one")
    const second = await open()
    await start(second, "two")
    expect([await namesIn(first), await namesIn(second)]).toEqual([["one"], ["two"]])
    await second.kill()
    expect(await namesIn(await open("--", "env"))).toEqual([])
    expect([await namesIn(await open()), await namesIn(first)]).toEqual([["two"], ["one"]])
  })

  it("takes no terminals that another agent has left", async () => {
    const { open, openApart } = project()
    const first = await open()
    await start(first, "one")
    await first.kill()
    expect(await namesIn(await openApart())).toEqual([])
    expect(await namesIn(await open())).toEqual(["one"])
  })

  it("claims the terminals that another agent has left under the same name", async () => {
    const { open, openApart } = project()
    const first = await open("--keep-as", "work")
    await start(first, "one")
    await first.kill()
    expect([await namesIn(await open()), await namesIn(await open("--keep-as", "play"))]).toEqual([[], []])
    expect(await namesIn(await openApart("--keep-as", "work"))).toEqual(["one"])
  })

  it("tells of terminals that die with the daemon, and goes on", async () => {
    const { runtime, open } = project()
    const server = await open()
    await server.call("terminal_start", { command: "echo $$ >pid; exec sleep 60", name: "lost", workdir: runtime })
    const pids = await pidsIn(join(runtime, "pid"), 1)
    process.kill(daemonsOf(runtime)[0], "SIGKILL")
    await allGone(pids)
    await eventually(
      async () => /<terminal.*\n.*\(lost\) failed/.test(await server.call("terminal_list")),
      "the notice",
    )
    expect(await server.call("shell", { command: "echo again" })).toBe("again\n")
  })
})

describe("pi", () => {
  const settings = { effectCustody: { keepForMs: long } }

  it("keeps terminals through a reload, and gives none to a new session", async () => {
    const extensions = [join(import.meta.dirname, "fixtures/pi/commands.js"), extension]
    const pi = await Pi.open({ settings, extensions })
    await pi.call("terminal_start", { command: "sleep 200", name: "mine" })
    await pi.request("prompt", { message: "/load-again" })
    expect(await pi.call("terminal_list")).toContain("(mine) is running")
    expect(pi.notices).toEqual([expect.stringContaining("(mine) was left running")])
    await pi.request("new_session")
    expect(await pi.call("terminal_list")).toBe("No terminals. Start one with terminal_start.")
    expect([pi.shown("notify"), pi.eventsOf("extension_error")]).toEqual([[], []])
  })

  it("claims the terminals that another session has left under the same name", async () => {
    const pi = await Pi.open({ settings: { effectCustody: { keepForMs: long, keepAs: "work" } } })
    await pi.call("terminal_start", { command: "sleep 200", name: "ours" })
    await pi.request("new_session")
    expect(await pi.call("terminal_list")).toContain("(ours) is running")
  })

  it("gives each of two sessions its own terminals, whichever left last", async () => {
    const [one, two] = [await Pi.prepare({ settings }), await Pi.prepare({ settings })]
    Object.assign(two, { directory: one.directory, env: { ...two.env, XDG_RUNTIME_DIR: one.env.XDG_RUNTIME_DIR } })
    for (const [name, pi] of Object.entries({ one, two })) {
      await inSession(name, pi).start()
      await pi.call("terminal_start", { command: "sleep 200", name, workdir: one.directory })
    }
    await one.kill("SIGKILL")
    await two.kill("SIGKILL")
    await one.start()
    expect(await one.call("terminal_list")).toMatch(/^\S+ \(one\) is running.*$/)
    await two.start()
    expect(await two.call("terminal_stop", { id: "two" })).toContain("was stopped")
  })

  it.for([{ showJobs: true }, { keepForMs: long }])(
    "works with %j when there can be no socket, and warns once",
    async (given) => {
      const pi = await Pi.prepare({ settings: { effectCustody: given } })
      const sockets = join(pi.env.XDG_RUNTIME_DIR, "effect-custody")
      mkdirSync(sockets)
      chmodSync(sockets, 0o755)
      await pi.start()
      expect(await pi.call("bash", { command: "echo works" })).toBe("works\n")
      await pi.call("terminal_start", { command: stubbornTree("pids") })
      expect(pi.shown("notify").map(({ message }) => message)).toEqual([expect.stringContaining("other users")])
      const pids = await pidsIn(pi.path("pids"), 3)
      await pi.kill("SIGKILL")
      await allGone(pids)
    },
  )

  it("names a mistake in its settings, and works", async () => {
    const pi = await Pi.open({ settings: { effectCustody: { keepFor: 1000 } } })
    expect(await pi.call("bash", { command: "echo works" })).toBe("works\n")
    expect(pi.shown("notify").map(({ message }) => message)).toEqual([expect.stringContaining('["keepFor"]')])
  })
})

describe("OpenCode", () => {
  const plugins = (options = {}) => [custody({ keepForMs: long, ...options })]

  it("shows a kept terminal in the TUI after a reload, where the person can type into it", async () => {
    const host = await ownHost({})
    const session = await host.session([], host.addProject("app", { plugins: plugins() }))
    const command = "PS1='ready> ' timeout --foreground 200 bash --norc"
    await session.call("terminal_start", { name: "sh", command, pty: true, wait: { text: "ready>" } })
    const tui = await openTui(host, session)
    await tui.shows("1 shell", /running · \d+ MB/)
    await session.reload(plugins({ showJobs: true }))
    await session.turn()
    expect(session.notices).toEqual([expect.stringContaining("(sh) was left running")])
    expect(await session.call("terminal_list")).toContain("(sh) is running")
    await tui.press("Ctrl+X", "j")
    await tui.shows("sh: PS1")
    await tui.press("Enter")
    await tui.shows("ctrl+] close", /ready> *$/m)
    await tui.type("echo $((6 * 7))x\r")
    await tui.shows("42x")
    await tui.press("Ctrl+]")
    await session.call("terminal_start", { name: "later", command: "sleep 200" })
    await tui.shows("2 shells")
  })

  it("gives a kept terminal to no other session", async () => {
    const host = await ownHost({})
    const directory = host.addProject("app", { plugins: plugins() })
    const session = await host.session([], directory)
    await session.call("terminal_start", { name: "mine", command: "timeout 200 cat" })
    await session.reload(plugins({ showJobs: true }))
    const other = await host.session([], directory)
    expect(await other.call("terminal_write", { id: "mine", text: "x\n" })).toContain("has no terminal")
    expect(await session.call("terminal_list")).toContain("(mine) is running")
  })

  it("ends the terminals of a session that was deleted while the plugin was away", async () => {
    const host = await ownHost({})
    const directory = host.addProject("app", { plugins: plugins() })
    const [deleted, other] = [await host.session([], directory), await host.session([], directory)]
    await deleted.call("terminal_start", { command: stubbornTree("deleted") })
    await other.call("terminal_start", { command: "sleep 200", name: "other" })
    const pids = await pidsIn(deleted.path("deleted"), 3)
    host.addProject("app", { plugins: [] })
    await eventually(async () => (await other.turn(), other.notices.length > 0), "the unloading")
    await deleted.delete()
    expect(pids.filter(alive)).toEqual(pids)
    host.addProject("app", { plugins: plugins() })
    await allGone(pids)
    expect(await other.call("terminal_list")).toContain("(other) is running")
  })
})
