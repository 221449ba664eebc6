// The same errands, with the same results, through each host that the tools are adapted to.
import { existsSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "vitest"
import { alive } from "../support/machine.ts"
import { clients } from "./mcp/clients.ts"
import { ownHosts } from "./support/drivers/all.ts"
import { openMcp } from "./support/drivers/mcp.ts"
import { allGone, idIn, pidsIn, stubbornTree } from "./support/waiting.ts"

const hosts = [
  ...ownHosts,
  ...clients.map((client) => [`MCP ${client.revision}, by ${client.name}`, () => openMcp(client)]),
]

const withoutId = (text) => text.replace(idIn(text), "ID")

describe.each(hosts)("in %s", (_, open) => {
  it("a model serves, answers a prompt, survives a flood, and mends a bad call", async () => {
    const { call } = await open()
    const server = `require("http").createServer((_, r) => r.end("pong")).listen(0, "127.0.0.1"); setTimeout(process.exit, 6e4)`
    const started = await call("terminal_start", { command: `node -e '${server}'`, name: "web", wait: { port: 0 } })
    const port = /port (\d+)/.exec(started)[1]
    expect(withoutId(started)).toBe(`ID (web) is running. It listens on port ${port}.\nNo new output.`)
    const query = `node -e 'fetch("http://127.0.0.1:${port}").then((r) => r.text()).then(console.log)'`
    expect((await call("shell", { command: query })).trim()).toBe("pong")
    expect(withoutId(await call("terminal_stop", { id: "web" }))).toBe("ID (web) was stopped.\nNo new output.")
    await expect(fetch(`http://127.0.0.1:${port}`)).rejects.toThrow()

    const command = `read -p 'Deploy? ' answer; echo "got $answer"`
    expect(withoutId(await call("terminal_start", { command, name: "ask", pty: true, wait: { prompt: true } }))).toBe(
      "ID (ask) is running. It waits for input: answer with terminal_write.\nNew output:\nDeploy? ",
    )
    expect(withoutId(await call("terminal_write", { id: "ask", text: "yes\n", wait: {} }))).toBe(
      "ID (ask) exited with code 0.\nNew output:\nyes\ngot yes\n",
    )

    const flood = await call("shell", { command: "seq 500000" })
    expect(flood.length).toBeLessThan(4500)
    expect(flood).toContain("\n499999\n500000")
    const inTerminal = await call("terminal_start", { command: "seq 500000", name: "flood", wait: {} })
    expect(inTerminal.length).toBeLessThan(4500)
    expect(readFileSync(/log: (.*)\):/.exec(inTerminal)[1], "utf8")).toHaveLength(3_388_895)
    expect(withoutId(await call("terminal_read", { id: "flood", search: "250000", context: 0 }))).toBe(
      "ID (flood) exited with code 0.\nMatching lines:\n250000: 250000",
    )

    expect(await call("shell", { command: "sleep 60 &" })).toMatch(/Still running, now as terminal job-/)
    expect(await call("terminal_wait", { id: "web", port: 70_000 })).toMatch(/port[^]*65535|65535[^]*port/)
    expect(await call("terminal_read", { id: "nothing" })).toContain("See terminal_list.")
  })

  it("a field that a tool does not have is refused and not dropped, unless it is a client's own", async () => {
    const { directory, call } = await open()
    const command = "touch ran"
    for (const [tool, input, refusal] of [
      ["shell", { command, cwd: "sub" }, /Unknown field \\?"cwd\\?"\. Use: command, (workdir, )?timeout/],
      ["pty_capture", { command, cwd: "sub" }, /Unknown field \\?"cwd\\?"\. Use: command, workdir/],
      ["pty_capture", { command, steps: [{ type: "y" }] }, /Unknown field \\?"steps.0.type/],
      ["terminal_start", { command, wait: { pattern: "x" } }, /Unknown field \\?"wait.pattern/],
    ]) {
      expect(await call(tool, input)).toMatch(refusal)
    }
    expect(existsSync(join(directory, "ran"))).toBe(false)
    const own = { wait_for_previous: true, _meta: {}, description: "Greets" }
    expect((await call("shell", { command: "echo hi", ...own })).trim()).toBe("hi")
    expect(await call("terminal_list", own)).toContain("No terminals.")
  })

  it("a value of the wrong type is understood, and a locale is set where the host has none", async () => {
    const { directory, call } = await open()
    writeFileSync(join(directory, "Größe.txt"), "")
    expect((await call("shell", { command: "echo hi", timeout: "5000", workdir: null })).trim()).toBe("hi")
    const wait = JSON.stringify({ text: '["txt", "No such file"]', timeout: "30000" })
    const listed = await call("terminal_start", { command: "ls Gr*; sleep 60", name: null, pty: "true", wait })
    expect(listed).toMatch(/The text "txt" appeared\.\nNew output:\nGröße\.txt/)
    const home = await call("terminal_start", { command: "[ . -ef ~ ] && echo at home", workdir: "~", wait: {} })
    expect(home).toContain("\nat home")
  })

  it("a cancelled command ends whole, and a killed host leaves nothing", async () => {
    const { directory, call, begin, cancel, kill } = await open()
    await call("terminal_start", { command: stubbornTree("kept"), wait: { timeout: 0 } })
    await begin("shell", { command: stubbornTree("cancelled") })
    const [kept, cancelled] = await Promise.all(["kept", "cancelled"].map((file) => pidsIn(join(directory, file), 3)))
    await cancel()
    await allGone(cancelled)
    expect(kept.filter(alive)).toEqual(kept)

    await begin("shell", { command: stubbornTree("running") })
    const running = await pidsIn(join(directory, "running"), 3)
    await kill()
    await allGone([...kept, ...running])
  })
})
