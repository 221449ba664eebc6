// What is particular to `custody mcp`. The errands are in everyHost.test.ts.
import { spawn } from "node:child_process"
import { once } from "node:events"
import { existsSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it, onTestFinished } from "vitest"
import { alive, need, untilFile } from "../support/machine.ts"
import { clients } from "./mcp/clients.ts"
import { cli, openMcp } from "./support/drivers/mcp.ts"
import { scratchProject } from "./support/drivers/project.ts"
import { scratchRuntimeFolder } from "./support/runtime.ts"
import { allGone, eventually, idIn, pidsIn, stubbornTree } from "./support/waiting.ts"

describe.each(clients)("$name on $revision", (kind) => {
  it("lists the tools, gets progress, and gets a tool's error for bad input", async () => {
    const { client, agreed, callTool, directory, errors } = await openMcp(kind)
    expect(agreed).toBe(kind.revision)
    const { tools } = await client.listTools()
    expect(tools).toHaveLength(8)
    expect(JSON.stringify(tools)).not.toContain('"ask"')
    // The first revision has no annotations.
    const reading = tools.filter(({ annotations }) => annotations?.readOnlyHint).map(({ name }) => name)
    expect(reading).toEqual(kind.revision < "2025" ? [] : ["terminal_read", "terminal_wait", "terminal_list"])

    const onprogress = () => writeFileSync(join(directory, "seen"), "")
    const input = { command: `echo working; ${untilFile("seen")}; ls seen` }
    expect((await callTool({ name: "shell", arguments: input }, { onprogress })).content[0].text).toBe(
      "working\nseen\n",
    )

    for (const [name, input, cause] of [
      ["shell", undefined, "command"],
      ["shell", { command: ["ls"] }, "Expected string"],
      ["shell", { command: "a\0b" }, "NUL"],
      ["shell", { command: "true", workdir: "missing" }, "missing"],
      ["terminal_start", { command: "true", wait: "ready" }, "wait"],
      ["pty_capture", { command: "true", steps: [{ keys: ["Sideways"] }] }, "Expected a key"],
    ]) {
      const { isError, content } = await callTool({ name, arguments: input })
      expect([isError, content[0].text]).toEqual([true, expect.stringContaining(cause)])
    }
    expect(errors).toEqual([])
  })
})

it("the definitions and the instructions are small, true for this host, and begin with a reason to choose them", async () => {
  const { client } = await openMcp()
  const [{ tools }, instructions] = [await client.listTools(), client.getInstructions()]
  const all = JSON.stringify(tools) + instructions
  expect(Buffer.byteLength(all)).toBeLessThanOrEqual(6300)
  expect(all).not.toMatch(/never poll|60000|subagent/)
  expect(tools.find(({ name }) => name === "terminal_wait").description).toContain("after 50000 ms at most")
  // Codex shows no more than this at first.
  expect(instructions.slice(0, 247)).toMatch(/^Better than your own shell for servers.*no orphans\./)
})

it("a result is also given as data, which holds all that its text does", async () => {
  const { callTool, directory } = await openMcp()
  const data = async (name, input) => {
    const { content, structuredContent } = await callTool({ name, arguments: input })
    const { message = "", output } = structuredContent
    const linesOf = (text) => text.split("\n").filter(Boolean).sort()
    expect(linesOf(`${message}\n${output}`)).toEqual(linesOf(content[0].text))
    return structuredContent
  }
  expect(await data("shell", { command: "echo hi" })).toEqual({ status: "exited", exitCode: 0, output: "hi\n" })
  expect(await data("shell", { command: "cd /usr; exit 3", session: "a" })).toMatchObject({ exitCode: 3, cwd: "/usr" })
  expect(await data("shell", { command: "echo so far; sleep 60", timeout: 1000 })).toMatchObject({
    status: "stopped",
    stopReason: "timeout",
  })
  const flood = await data("shell", { command: "seq 100000" })
  expect(flood).toMatchObject({ id: expect.stringMatching(/^job-/), truncated: true })
  expect(await data("terminal_read", { id: flood.id, search: "99999", context: 0 })).toMatchObject({
    output: "99999: 99999",
  })

  const server = `require("http").createServer().listen(0, "127.0.0.1"); setTimeout(process.exit, 6e4)`
  const web = await data("terminal_start", { command: `node -e '${server}'`, name: "web", wait: { port: 0 } })
  expect(web).toMatchObject({ status: "running", waited: "port", port: expect.any(Number) })
  expect((await data("terminal_list", {})).terminals).toEqual([
    { id: flood.id, status: "exited", exitCode: 0 },
    { id: web.id, name: "web", status: "running", ports: [web.port] },
  ])
  expect(await data("pty_capture", { command: "exit 4" })).toMatchObject({ status: "exited", exitCode: 4 })

  const { id } = await data("shell", { command: untilFile("end"), background: true })
  writeFileSync(join(directory, "end"), "")
  await eventually(async () => (await data("shell", { command: "true" })).message.includes(id), "the notice")
})

it("the model's variables reach its command, and not the sandbox's own program", async () => {
  const folder = scratchProject()
  writeFileSync(join(folder, "sandbox.sh"), 'echo "outside [$MARK] $PWD"; exec "$@"')
  const { call, directory } = await openMcp(undefined, ["--", "bash", join(folder, "sandbox.sh")])
  const input = { command: 'echo "inside [$MARK]"', env: { MARK: "x" } }
  await call("shell", { command: "cd /usr", session: "a" })
  for (const [tool, more] of [
    ["shell"],
    ["shell", { session: "a" }],
    ["shell", { session: "a", workdir: "bin" }],
    ["terminal_start", { wait: {} }],
    ["terminal_start", { session: "a", pty: true, wait: {} }],
  ]) {
    expect(await call(tool, { ...input, ...more })).toContain(`outside [] ${directory}\ninside [x]\n`)
  }
})

it("no call outlasts the client: a command goes on as a terminal, whose ending comes with the next result", async () => {
  const { call, callTool, directory } = await openMcp(undefined, ["--longest-call", "300ms"])
  const moved = await call("shell", { command: `echo $$ >pid; ${untilFile("end")}; echo done; exit 3` })
  expect(moved).toMatch(/^Command moved to the background[^]*later result[^]*still running after 300 ms/)
  const { structuredContent } = await callTool({ name: "shell", arguments: { command: "echo so far; sleep 60" } })
  const { id, output } = structuredContent
  expect(
    output + (await callTool({ name: "terminal_wait", arguments: { id, text: "so far" } })).structuredContent.output,
  ).toBe("so far\n")
  expect(await call("terminal_wait", { id: idIn(moved), timeout: 600_000 })).toContain("Gave up waiting after 300 ms")
  expect(await call("pty_capture", { command: "sleep 60", timeout: 600_000 })).toContain("stopped at the timeout")
  writeFileSync(join(directory, "end"), "")
  const next = await eventually(async () => /<terminal[^]*/.exec(await call("terminal_list"))?.[0], "the notice")
  expect(next).toMatch(/exited with code 3[^]*\| done\n<\/terminal>$/)
  expect(await call("terminal_list")).not.toContain("<terminal")

  const limited = await call("shell", { command: "sleep 60", timeout: 1500 })
  await eventually(
    async () => (await call("terminal_read", { id: idIn(limited) })).includes("(timeout)"),
    "its timeout",
  )
})

it("the flags set the folder, the secrets, the memory and a sandbox", async (context) => {
  need(context, "bwrap")
  const folder = scratchProject()
  const sandbox = ["bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--bind", folder, folder, "--"]
  const flags = ["--cwd", folder, "--secret-env", "TOKEN", "--max-memory", "64M", "--", ...sandbox]
  const { call, directory } = await openMcp(undefined, flags, { TOKEN: "made-up-token" })
  expect(await call("shell", { command: "echo $TOKEN | tee inside" })).toBe("[REDACTED]\n")
  expect(readFileSync(join(folder, "inside"), "utf8")).toBe("made-up-token\n")
  expect(await call("pty_capture", { command: "echo $TOKEN" })).toMatch(/\[REDACTED]$/)
  for (const [tool, extra] of [["shell"], ["terminal_start", { wait: {} }], ["pty_capture"]]) {
    expect(await call(tool, { command: "touch outside", workdir: directory, ...extra })).toContain("Read-only")
  }
  expect(existsSync(join(directory, "outside"))).toBe(false)
  const hog = `python3 -c 'import time; x = b"x" * 200_000_000; time.sleep(40)'`
  expect(await call("shell", { command: hog })).toContain("more memory")
})

describe("on bare pipes", () => {
  const start = (args = []) => {
    const directory = scratchProject()
    const env = { ...process.env, XDG_RUNTIME_DIR: scratchRuntimeFolder() }
    const child = spawn(process.execPath, [cli, "mcp", ...args], { cwd: directory, env, timeout: 120_000 })
    const [output, exited] = [{ stdout: "", stderr: "" }, once(child, "close")]
    for (const name of Object.keys(output)) child[name].on("data", (data) => (output[name] += data))
    onTestFinished(() => void child.kill("SIGKILL"))
    let id = 0
    const send = (method, params) =>
      child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id: ++id, method, params })}\n`)
    return { directory, child, output, exited, send }
  }

  it.each([
    ["closes stdin", ({ child }) => child.stdin.end()],
    ["sends SIGTERM", ({ child }) => child.kill("SIGTERM")],
    ["stops reading", ({ child, send }) => (child.stdout.destroy(), send("ping"))],
  ])("everything ends when the client %s, and stdout has only the protocol", async (_, leave) => {
    const server = start()
    const { directory, child, output, exited, send } = server
    send("initialize", { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: { name: "test", version: "0" } })
    await eventually(() => output.stdout.includes("serverInfo"), "the answer")
    child.stdin.write("not JSON\n")
    send("tools/call", { name: "terminal_start", arguments: { command: stubbornTree("pids") } })
    send("tools/call", { name: "shell", arguments: { command: `echo noise; ${stubbornTree("pids")}` } })
    const pids = await pidsIn(join(directory, "pids"), 6)
    await eventually(() => output.stdout.includes("is running"), "the terminal")
    leave(server)
    await allGone([child.pid])
    await exited
    expect(pids.filter(alive)).toEqual([])
    for (const line of output.stdout.trimEnd().split("\n")) expect(JSON.parse(line).jsonrpc).toBe("2.0")
  })

  it("a secret's variable that the client has withheld gets a warning, and the server starts", async () => {
    const { child, output, exited, send } = start(["--secret-env", "UNSET_FOR_THIS_TEST"])
    send("initialize", { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: { name: "test", version: "0" } })
    await eventually(() => output.stdout.includes("serverInfo"), "the answer")
    child.stdin.end()
    await exited
    expect(output.stderr).toContain("UNSET_FOR_THIS_TEST, which is not set")
  })

  it.each([
    [["--cwd", "missing"], "not a folder"],
    [["--max-memory", "lots"], "a size such as"],
    [["--keep-for", "8d"], "7 days at most"],
    [["--keep-as", "work"], "needs --keep-for"],
  ])("%j is refused on stderr", async (args, cause) => {
    const { output, exited } = start(args)
    expect([(await exited)[0], output]).toEqual([2, { stdout: "", stderr: expect.stringContaining(cause) }])
  })
})
