import { existsSync, readFileSync } from "node:fs"
import { writeFile } from "node:fs/promises"
import { describe, expect, it } from "vitest"
import { engines } from "../support/engines.ts"
import { alive } from "../support/machine.ts"
import { custody, sharedHost } from "./support/Host.ts"
import { eventually, idIn, pidsIn, stubbornTree } from "./support/waiting.ts"

const host = sharedHost({ env: { API_TOKEN: "made-up-token", PAGER: "less" } })

const openOn = (engine) =>
  host().session([], host().addProject(engine, { plugins: [custody({ engine, secretEnv: ["API_TOKEN"] })] }))

describe.each(engines.map(({ name }) => name))("shell, on the %s engine", (engine) => {
  const open = () => openOn(engine)

  it("gives the same results as the built-in tool", async () => {
    const inputs = [
      { command: "echo only on stderr >&2" },
      { command: "true" },
      { command: "echo before; exit 3" },
      { command: "echo before; kill -KILL $$" },
      { command: "sleep 30", timeout: 100 },
      { command: "echo unlimited", timeout: 0 },
      { command: "cat; echo $TERM $AGENT $OPENCODE $OPENCODE_TERMINAL $0" },
      { command: "pwd", workdir: "/usr" },
      { command: "pwd", workdir: "/usr/no-such-folder" },
      { command: "echo 'unfinished" },
      { command: "true", timeout: -1 },
      { command: "" },
      { command: `true ${"x".repeat(200_000)}` },
    ]
    // Ours lets unknown fields in, so that it can refuse them.
    const opened = (tool) => ({ ...tool, parameters: { ...tool.parameters, additionalProperties: undefined } })
    const observe = async (session) => ({
      results: await session.callAll(...inputs.map((input) => ["shell", input])),
      tool: opened(session.seen.tools.find(({ name }) => name === "shell")),
      metadata: session
        .eventsOf("session.tool.success")
        .sort((a, b) => a.data.id.localeCompare(b.data.id, "en", { numeric: true }))
        .map(({ data }) => data.metadata),
    })
    const session = await open()
    expect(await observe(session)).toEqual(await observe(await host().session()))
    expect(session.results[2]).toBe("before\n\nExited with code 3")
  })

  it("returns from `server &`, and adopts what was left as a terminal", async () => {
    const session = await open()
    const result = await session.call("shell", { command: "setsid sh -c 'echo $$ >left; exec sleep 60' & echo early" })
    expect(result).toMatch(/^early\n+Still running, now as terminal job-\S+: ".*sleep 60.*terminal_stop\.$/)
    const [pid] = await pidsIn(session.path("left"), 1)
    expect(alive(pid)).toBe(true)
    const [listed] = await host().rpc("effect-custody", "list", { owner: session.id }, session.directory)
    expect(listed).toMatchObject({ id: idIn(result), kind: "leftovers", engine })
    expect(await session.call("terminal_stop", { id: idIn(result) })).toContain("was stopped.")
    expect(alive(pid)).toBe(false)
  })

  it("leaves nothing after a timeout", async () => {
    const session = await open()
    const result = await session.call("shell", { command: stubbornTree("timed"), timeout: 1500 })
    expect(result).toContain("Timed out before completion")
    // On a busy machine the timeout can come before all three have started.
    expect((await pidsIn(session.path("timed"), 0)).filter(alive)).toEqual([])
  })

  it("shows output as progress, and leaves nothing when interrupted", async () => {
    const session = await open()
    await session.send(["shell", { command: `echo working; ${stubbornTree("interrupted")}` }])
    const pids = await pidsIn(session.path("interrupted"), 3)
    const progress = () => session.eventsOf("session.tool.progress").map(({ data }) => data.metadata.output)
    await eventually(() => progress().includes("working\n"), "progress")
    await session.interrupt()
    expect(pids.filter(alive)).toEqual([])
  })
})

describe("shell", () => {
  const open = () => openOn(engines[0].name)

  it("keeps the head and tail of long output, and says where the rest is", async () => {
    const result = await (await open()).call("shell", { command: "seq 1 100000; echo FAILED; exit 1" })
    expect(result).toMatch(/^Output \(cut.*\):\n1\n2\n.*\.\.\. cut.*100000\nFAILED\n.*Exited with code 1$/s)
    expect(result.length).toBeLessThan(4500)
    expect(readFileSync(/log: (.*)\):/.exec(result)[1], "utf8")).toContain("\n54321\n")
  })

  it("keeps the host's password from commands, masks secrets, and passes on the session's environment", async () => {
    const session = await open()
    const command = `echo "[$OPENCODE_PASSWORD] $PAGER $API_TOKEN"; echo ${host().password}`
    const result = await session.call("shell", { command })
    expect(result).toMatch(/^\[] cat \S+\n\S+\n$/)
    expect(result).not.toContain(host().password)
    expect(result).not.toContain("made-up-token")

    const variables = { PATH: "/usr/bin:/bin", ONLY_HERE: "yes", OPENCODE_PASSWORD: "another" }
    await host().api("PUT", `/session/${session.id}/environment`, { variables })
    expect(await session.call("shell", { command: "echo $ONLY_HERE [$OPENCODE_PASSWORD$API_TOKEN]" })).toBe("yes []\n")
  })

  it("gives a capture the session's library path", async () => {
    const session = await open()
    const variables = { PATH: "/usr/bin:/bin", LD_LIBRARY_PATH: "/no/such folder" }
    await host().api("PUT", `/session/${session.id}/environment`, { variables })
    expect(await session.call("pty_capture", { command: "echo $LD_LIBRARY_PATH" })).toContain("\n/no/such folder")
  })

  it("runs a background command as a terminal, whose ending wakes the session", async () => {
    const session = await open()
    const command = "mkfifo gate; read -t 60 <>gate; echo finished; exit 2"
    const result = await session.call("shell", { command, background: true })
    expect(result).toMatch(/^Command moved to the background \(shell ID: job-/)
    await eventually(() => existsSync(session.path("gate")), "the command")
    await writeFile(session.path("gate"), "\n")
    await eventually(() => session.notices.length > 0, "a notice")
    expect(session.notices).toEqual([expect.stringMatching(`${idIn(result)} exited with code 2[^]*\\| finished`)])
  })

  it("refuses a NUL character", async () => {
    expect(await (await open()).call("shell", { command: "echo a\0b" })).toContain("cannot hold a NUL character")
  })
})
