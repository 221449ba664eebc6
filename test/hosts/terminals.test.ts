import { readFileSync, writeFileSync } from "node:fs"
import { describe, expect, it } from "vitest"
import { engines } from "../support/engines.ts"
import { alive, untilFile } from "../support/machine.ts"
import { custody, sharedHost } from "./support/Host.ts"
import { promptFor } from "./support/model.ts"
import { allGone, eventually, idIn, pidsIn, stubbornTree } from "./support/waiting.ts"

const host = sharedHost({})

const openOn = (engine) => host().session([], host().addProject(engine, { plugins: [custody({ engine })] }))

describe.each(engines.map(({ name }) => name))("terminals, on the %s engine", (engine) => {
  const open = () => openOn(engine)

  it("carry an agent's errand, with no polling", async () => {
    const session = await open()
    const server = `require("http").createServer((_, r) => r.end("pong")).listen(0, "127.0.0.1"); setTimeout(process.exit, 6e4)`
    const started = await session.call("terminal_start", {
      command: `node -e '${server}'`,
      name: "web",
      wait: { port: 0 },
    })
    const port = /\(web\) is running\. It listens on port (\d+)\./.exec(started)[1]
    const query = `node -e 'fetch("http://127.0.0.1:${port}").then((r) => r.text()).then(console.log)'`
    expect(await session.call("shell", { command: query })).toBe("pong\n")

    const command = `read -p 'Deploy? ' answer </dev/tty; echo "got $answer"`
    const asked = await session.call("terminal_start", { command, pty: true, wait: { prompt: true } })
    expect(asked).toMatch(/It waits for input: answer with terminal_write\.\nNew output:\nDeploy\?/)
    const answered = await session.call("terminal_write", { id: idIn(asked), text: "yes\n", wait: {} })
    expect(answered).toBe(`${idIn(asked)} exited with code 0.\nNew output:\nyes\ngot yes\n`)

    const build = idIn(
      await session.call("terminal_start", { command: `${untilFile("built")}; echo 3 errors; exit 1` }),
    )
    expect(session.notices).toEqual([])
    writeFileSync(session.path("built"), "")
    await eventually(() => session.notices.length > 0, "the session to wake")
    await session.idle()

    expect(await session.call("terminal_list")).toMatch(
      new RegExp(`^\\S+ \\(web\\) is running \\[\\d+ s, port ${port}]: node.*\n.*code 0.*\n.*code 1.*unread.*$`),
    )
    expect(await session.call("terminal_stop", { id: "web" })).toContain("(web) was stopped.")
    await expect(fetch(`http://127.0.0.1:${port}`)).rejects.toThrow()
    await session.turn()
    expect(session.notices).toEqual([
      expect.stringMatching(`${build} exited with code 1[^]*\n\\| 3 errors\n</terminal>$`),
    ])
  })

  it("show output once, wait for literal text, and look back on request", async () => {
    const session = await open()
    const command = `echo 'one a.c'; echo abc; ${untilFile("second")}; echo 'two (.*'; cat`
    const id = idIn(await session.call("terminal_start", { command, wait: { text: "abc" } }))
    const [none, missed, search, tail] = await session.callAll(
      ["terminal_read", { id }],
      ["terminal_wait", { id, text: ".*", timeout: 50 }],
      ["terminal_read", { id, search: "a.c" }],
      ["terminal_read", { id, tail: 1 }],
    )
    expect(none).toBe(`${id} is running.\nNo new output.`)
    expect(missed).toContain("is running. Gave up waiting after 50 ms.")
    expect(search).toBe(`${id} is running.\nMatching lines:\n1: one a.c\n2- abc`)
    expect(tail).toBe(`${id} is running.\nLast lines:\nabc\n`)

    writeFileSync(session.path("second"), "")
    expect(await session.call("terminal_wait", { id, text: "(.*" })).toMatch(
      /is running\. The text appeared\..*\nNew output:\ntwo \(\.\*\n$/,
    )
    const ended = await session.call("terminal_write", {
      id,
      text: "three",
      keys: ["Enter", "Ctrl+D"],
      wait: { text: "four" },
    })
    expect(ended).toBe(`${id} exited with code 0. The text did not appear.\nNew output:\nthree\n`)
    expect(await session.call("terminal_write", { id, text: "late" })).toContain("Nothing was sent")
    expect(session.notices).toEqual([])
  })

  it("show a full-screen program's screen, and send it keys", async () => {
    const session = await open()
    const command = String.raw`printf '\e[?1049h\e[2;3Hmenu'; read -rsn3 key; printf '\e[2;3Hkey %s' "${"${key#?}"}"; sleep 60`
    const started = await session.call("terminal_start", { command, pty: true, wait: { prompt: true } })
    const id = idIn(started)
    expect(started).toContain("Screen (cursor at row 2, column 7):\n\n  menu")
    expect(await session.call("terminal_write", { id, keys: ["Up"], wait: { text: "[A" } })).toMatch(
      /column 9\):\n\n {2}key \[A$/,
    )
    expect(await session.call("terminal_read", { id, screen: true })).toMatch(/column 9\):\n\n {2}key \[A$/)
    expect(await session.call("terminal_write", { id, keys: ["Ctrl+C"], wait: {} })).toContain("was killed by SIGINT")
    expect(session.questions).toEqual([])
  })

  it("capture a scripted run", async () => {
    const session = await open()
    const quiz = `trap 'stty size' WINCH; read -p 'Name? ' name; clear; echo "hi $name [$OPENCODE_PASSWORD] ${host().password}"; for i in $(seq 1200); do sleep .05; done`
    const steps = [
      { after: "Name?", snapshot: true, text: "Ada", keys: ["Enter"] },
      { after: "hi Ada", resize: { cols: 100, rows: 30 } },
      { after: "30 100", signal: "SIGKILL" },
    ]
    const [played, stuck] = await session.callAll(
      ["pty_capture", { command: quiz, steps, timeout: 50_000 }],
      ["pty_capture", { command: "sleep 60", steps: [{ keys: ["Space"], after: "never" }], timeout: 100 }],
    )
    expect(played).toMatch(
      /^The program was killed by SIGKILL.*\nScreen at step 1:\nName\?\nFinal screen:\nhi Ada \[] \S+\n30 100$/,
    )
    expect(played).not.toContain(host().password)
    expect(stuck).toMatch(/^The program was stopped at the timeout.* It did not get past step 1\./)
  })

  it("belong to the call until it succeeds, and then to the session until it is deleted", async () => {
    const session = await open()
    await session.call("terminal_start", { command: stubbornTree("kept"), name: "kept" })
    await session.send(
      ["terminal_start", { command: stubbornTree("pending"), wait: { text: "never" } }],
      ["terminal_start", { command: stubbornTree("pending-pty"), pty: true, wait: { text: "never" } }],
      ["pty_capture", { command: stubbornTree("captured"), timeout: 60_000 }],
      ["terminal_wait", { id: "kept" }],
    )
    const [kept, ...pending] = await Promise.all(
      ["kept", "pending", "pending-pty", "captured"].map((file) => pidsIn(session.path(file), 3)),
    )
    await session.interrupt()
    expect(pending.flat().filter(alive)).toEqual([])
    expect(kept.filter(alive)).toEqual(kept)
    await session.turn()
    expect(session.notices).toEqual([])

    await session.send(["shell", { command: stubbornTree("running") }])
    const running = await pidsIn(session.path("running"), 3)
    await session.delete()
    await allGone([...kept, ...running])
    const listed = () => host().rpc("effect-custody", "list", { owner: session.id }, session.directory)
    await eventually(async () => (await listed()).length === 0, "the records to go")
  })
})

it.runIf(process.platform === "linux")("a session interrupted before its process exists leaves nothing", async () => {
  const session = await host().session([], host().addProject("held", { plugins: [custody({ engine: "supervisor" })] }))
  // A job's parent is its keeper, whose parent is this project's helper. While that is stopped, no start can finish.
  // This job runs on: had it ended, its keeper would be a spare, which serves one start without the helper.
  const first = await session.call("terminal_start", {
    command: "echo helper $(ps -o ppid= -p $PPID) found; sleep 240",
    wait: { text: "found" },
  })
  const helper = Number(/helper (\d+) found/.exec(first)[1])
  expect(readFileSync(`/proc/${helper}/cmdline`, "utf8")).toContain("custody")
  const listed = () => host().rpc("effect-custody", "list", {}, session.directory)
  process.kill(helper, "SIGSTOP")
  try {
    const command = "sleep 60; echo stalled"
    await session.send(...Array.from({ length: 8 }, () => ["terminal_start", { command }]))
    const pending = async () => (await listed()).filter(({ pid }) => pid === undefined)
    await eventually(async () => (await pending()).length === 8, "eight pending starts")
    await session.interrupt()
  } finally {
    process.kill(helper, "SIGCONT")
  }
  // The helper serves starts in order, so once this one has run it has seen the eight.
  await session.send(["shell", { command: "echo $$ >served" }])
  await pidsIn(session.path("served"), 1)
  await session.idle()
  const running = (await listed()).filter(({ status }) => status === "running")
  expect(running.map(({ id }) => id)).toEqual([idIn(first)])
  await eventually(() => !host().processes.some((command) => command.includes("stalled")), "nothing to be left")
})

describe("terminals", () => {
  const open = () => openOn(engines[0].name)

  it("find text that came with the start's own result", async () => {
    const session = await open()
    const id = idIn(await session.call("terminal_start", { command: "echo ready; sleep 60" }))
    expect(await session.call("terminal_wait", { id, text: "ready" })).toContain("The text appeared.")
    expect(await session.call("terminal_write", { id, keys: ["Ctrl+C"], wait: {} })).toContain("was killed by SIGINT")
  })

  it("are hidden from other sessions", async () => {
    const [owner, other] = [await open(), await open()]
    const id = idIn(await owner.call("terminal_start", { command: "echo up; cat", name: "mine", wait: { text: "up" } }))
    const [list, ...attempts] = await other.callAll(
      ["terminal_list", {}],
      ...[id, "mine"].flatMap((id) => [
        ["terminal_read", { id }],
        ["terminal_wait", { id }],
        ["terminal_write", { id, text: "x\n" }],
        ["terminal_stop", { id }],
      ]),
    )
    expect(list).toMatch(/^No terminals.*\nOther sessions[^]*\n- echo up; cat$/)
    for (const attempt of attempts) expect(attempt).toContain("This session has no terminal")
    await other.delete()
    expect(await owner.call("terminal_read", { id })).toBe(`${id} (mine) is running.\nNo new output.`)
  })

  it("of a subagent are its parent's to see and stop", async () => {
    const session = await open()
    const start = ["terminal_start", { command: "echo $$ >subagent; exec sleep 60", name: "left" }]
    const prompt = promptFor(`child-of-${session.id}`, [start])
    await session.call("subagent", { agent: "general", description: "Start it", prompt })
    const pids = await pidsIn(session.path("subagent"), 1)
    expect(await session.call("terminal_list")).toMatch(/\(left\) is running \[.*a subagent's]/)
    expect(await session.call("terminal_stop", { id: "left" })).toContain("was stopped")
    expect(pids.filter(alive)).toEqual([])
  })

  it("take a condition beside wait", async () => {
    const input = { command: "sleep 1.2; echo ready; sleep 60", text: "ready" }
    expect(await (await open()).call("terminal_start", input)).toContain("The text appeared.")
  })

  it("follow the options for timeouts and memory", async (context) => {
    if (process.platform !== "linux") context.skip("Only Linux tells what a job uses")
    const plugins = [custody({ onTimeout: "background", maxMemory: 64 * 2 ** 20 })]
    const session = await host().session([], host().addProject("limited", { plugins }))
    const hog = `python3 -c 'import time; x = b"x" * 200_000_000; time.sleep(60)'`
    const [slow, large] = await session.callAll(
      ["shell", { command: "sleep 60", timeout: 100 }],
      ["shell", { command: hog, timeout: 60_000 }],
    )
    expect(slow).toContain("still running after 100 ms")
    expect(await session.call("terminal_stop", { id: idIn(slow) })).toContain("was stopped")
    expect(large).toContain("Stopped for using more memory")
  })

  it("name the cause of a bad call", async () => {
    const session = await open()
    await session.call("terminal_start", { command: "echo up; cat", name: "cat", wait: { text: "up" } })
    const cases = [
      ["terminal_start", { command: "cat", name: "cat" }, "is taken"],
      ["terminal_start", { command: "cat", workdir: "missing" }, "Working directory does not exist"],
      ["terminal_start", { command: "cat", name: "two words" }, "Invalid arguments"],
      ["terminal_write", { id: "cat" }, "Give text or keys"],
      ["terminal_write", { id: "cat", keys: ["Up"] }, "Without pty"],
      ["terminal_write", { id: "cat", keys: ["Sideways"] }, "Expected a key such as"],
      ["terminal_read", { id: "cat", screen: true }, "runs on pipes"],
      ["terminal_wait", { id: "cat", port: 70_000 }, "Invalid arguments"],
    ]
    const results = await session.callAll(...cases.map(([tool, input]) => [tool, input]))
    expect(results).toEqual(cases.map(([, , cause]) => expect.stringContaining(cause)))
  })
})
