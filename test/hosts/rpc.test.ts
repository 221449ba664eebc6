// Who can type into a terminal over RPC, and what the methods for the person's client refuse.
import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "vitest"
import { custody, installed, ownHost, sharedHost } from "./support/Host.ts"
import { eventually, idIn } from "./support/waiting.ts"

const host = sharedHost({ plugins: [custody(), join(installed, "fixtures/typist")] })

const rpc = (method, input) => host().rpc("effect-custody", method, input)

const urlOf = ({ url, project }, method) =>
  `${url}/api/rpc/effect-custody/${method}?${new URLSearchParams({ "location[directory]": project })}`

const post = (body) => ({
  method: "POST",
  headers: { "content-type": "application/json" },
  body: JSON.stringify({ input: body }),
})

/** A session with a terminal that repeats its first line of input. */
const withReader = async (rules = []) => {
  const session = await host().session(rules)
  const id = idIn(await session.call("terminal_start", { command: 'read -rt 90 line; echo "got $line"' }))
  const target = { id, owner: session.id }
  const firstLine = async () => (await rpc("wait", { ...target, cursor: 0 })).output.trim()
  return { session, target, firstLine }
}

describe("who can type", () => {
  it("a client with the host's password can, whatever the session's rules", async () => {
    const { target, firstLine } = await withReader([["shell", "rm *", "deny"]])
    expect((await fetch(urlOf(host(), "type"), post({ ...target, data: btoa("intruder\n") }))).status).toBe(401)
    await rpc("type", { ...target, data: btoa("rm x\n") })
    expect(await firstLine()).toBe("got rm x")
  })

  it("a server that is given no password makes one up", async () => {
    const unset = ownHost({ plugins: [custody()], env: { OPENCODE_PASSWORD: undefined } })
    await expect(unset).rejects.toThrow("GET /event: 401")
  })

  it("another plugin can", async () => {
    const { session, target, firstLine } = await withReader()
    await session.call("typist", { id: target.id })
    expect(await firstLine()).toBe("got a plugin")
  })

  it("the model cannot, with webfetch, code mode or what a command inherits", async () => {
    const { session, target, firstLine } = await withReader()
    const [url, request] = [urlOf(host(), "type"), post({ ...target, data: btoa("the model\n") })]
    expect(await session.call("webfetch", { url, format: "text" })).toContain("401")

    const code = `return (await fetch(${JSON.stringify(url)}, ${JSON.stringify(request)})).status`
    expect(await session.call("execute", { code })).toBe("401")

    const script = `const request = ${JSON.stringify(request)}
      request.headers.authorization = "Basic " + btoa("opencode:" + process.env.OPENCODE_PASSWORD)
      console.log((await fetch(${JSON.stringify(url)}, request)).status)`
    writeFileSync(session.path("post.mjs"), script)
    expect(await session.call("shell", { command: "node post.mjs" })).toContain("401")

    await rpc("type", { ...target, data: btoa("the person\n") })
    expect(await firstLine()).toBe("got the person")
  })

  it("a command that may read the host's own environment can, since it runs as the same user", async () => {
    const { session, target, firstLine } = await withReader()
    const script = `const environment = fs.readFileSync("/proc/${host().child.pid}/environ", "utf8")
      const request = ${JSON.stringify(post({ ...target, data: btoa("a command\n") }))}
      request.headers.authorization = "Basic " + btoa("opencode:" + /OPENCODE_PASSWORD=([^\\0]*)/.exec(environment)[1])
      await fetch(${JSON.stringify(urlOf(host(), "type"))}, request)`
    writeFileSync(session.path("look.mjs"), `import fs from "node:fs"\n${script}`)
    await session.call("shell", { command: "node look.mjs" })
    expect(await firstLine()).toBe("got a command")
  })
})

it("acting for the person takes the right owner, and an answer takes an open request", async () => {
  const { session, target, firstLine } = await withReader()
  const answer = { line: "too-early-secret", secret: true }
  await expect(rpc("type", { id: target.id, data: btoa("x\n") })).rejects.toThrow("rpc.invalid_input")
  await expect(rpc("type", { ...target, owner: "another", data: btoa("x\n") })).rejects.toThrow("not_found")
  await expect(rpc("answer", { ...target, answer })).rejects.toThrow("Nothing is asked")
  await expect(rpc("screen", target)).rejects.toThrow("Refused")
  const malformed = await rpc("answer", { ...target, answer: { line: answer.line } }).catch(String)
  expect(malformed).toContain("rpc.invalid_input")
  expect(malformed).not.toContain(answer.line)

  await session.call("terminal_write", { id: target.id, ask: "Your name?" })
  expect((await rpc("overview", { owners: [] })).requests).toMatchObject([{ info: target, message: "Your name?" }])
  await rpc("answer", { ...target, answer: { line: "Ada", secret: false } })
  expect(await firstLine()).toBe("got Ada")
  expect(await rpc("overview", { owners: [] })).toEqual({ jobs: [], requests: [] })
})

it("a foreground command can be found while it runs and after it is stopped, but not for another owner", async () => {
  const session = await host().session()
  await session.send(["shell", { command: "echo begun; sleep 90" }])
  const { id, ...job } = await eventually(
    async () => (await rpc("overview", { owners: [session.id] })).jobs[0],
    "the command",
  )
  expect(job).toMatchObject({ foreground: true, status: "running" })
  await rpc("wait", { id, text: "begun", cursor: 0 })
  await expect(rpc("stop", { id, owner: "another" })).rejects.toThrow("not_found")
  expect(await rpc("background", { owner: "another" })).toEqual({ moved: 0 })
  await rpc("stop", { id, owner: session.id })
  await session.idle()
  expect(await rpc("get", { id })).toMatchObject({ status: "stopped" })
  expect(await rpc("tail", { id, lines: 1 })).toEqual({ text: "begun\n" })
})

it.for([{}, { keepForMs: 500 }])("with %j, every job has events, and they come in order", async (options) => {
  const own = await ownHost({ plugins: [custody(options)] })
  const session = await own.session()
  await session.call("shell", { command: "true foreground" })
  await session.call("pty_capture", { command: "true capture" })
  await session.call("terminal_start", { command: "true brief", wait: {} })
  await session.call("terminal_start", { command: "sleep 60; true lasting", name: "lasting" })
  await session.call("terminal_stop", { id: "lasting" })
  const changesOf = (word) =>
    own.events.flatMap(({ type, data }) =>
      type === "rpc.effect-custody.changed" && data.info.command.includes(word) ? [data.change] : [],
    )
  await eventually(() => changesOf("lasting").includes("Ended"), "the last event")
  for (const word of ["foreground", "capture", "brief"]) expect(changesOf(word), word).toEqual(["Started", "Ended"])
  expect(changesOf("lasting")).toEqual(["Started", "Detached", "Ended"])
})
