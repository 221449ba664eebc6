// The real pi, in a scratch home, with a scripted model and nothing else to talk to.
import { spawn } from "node:child_process"
import { randomUUID } from "node:crypto"
import { once } from "node:events"
import { mkdirSync, mkdtempSync, realpathSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { dirname, join } from "node:path"
import { inject, onTestFinished, vi } from "vitest"
import { Conversation } from "./Conversation.ts"
import { promptFor, startModel } from "./model.ts"
import { closeHost, makeRuntimeFolder } from "./runtime.ts"
import { eventually } from "./waiting.ts"

vi.setConfig({ testTimeout: 240_000 })

export const piPackage = join(import.meta.dirname, "../pi/node_modules/@earendil-works/pi-coding-agent")

export const piProgram = join(import.meta.dirname, "../pi/node_modules/.bin/pi")

/** The installed tarball. */
export const custody = join(inject("installed"), "node_modules/effect-custody")

/** A home and a project for pi, which last for one test. */
export class Pi extends Conversation {
  home = realpathSync(mkdtempSync(join(tmpdir(), "custody-pi-")))
  directory = join(this.home, "project")
  runtime = makeRuntimeFolder()
  env = {
    PATH: `${dirname(process.execPath)}:/usr/bin:/bin`,
    HOME: this.home,
    TMPDIR: join(this.home, "tmp"),
    XDG_RUNTIME_DIR: this.runtime,
    PI_CODING_AGENT_DIR: join(this.home, "agent"),
  }
  /** All that pi has sent in RPC mode. */
  events = []
  stderr = ""
  /** The person's reply to a dialog, such as `{ value }` or `{ confirmed }`. */
  answer = (_dialog) => ({ cancelled: true })
  model
  args
  child
  exited

  static async prepare({ extensions = [custody], settings = {}, args = [] } = {}) {
    const pi = new Pi()
    onTestFinished(() => pi.close())
    pi.model = await startModel()
    for (const folder of [pi.directory, pi.env.TMPDIR, pi.env.PI_CODING_AGENT_DIR]) mkdirSync(folder)
    const models = [{ id: "model", contextWindow: 10_000_000 }]
    const scripted = { baseUrl: pi.model.url, api: "openai-completions", apiKey: "none", models }
    for (const [name, content] of Object.entries({ models: { providers: { scripted } }, settings })) {
      writeFileSync(join(pi.env.PI_CODING_AGENT_DIR, `${name}.json`), JSON.stringify(content))
    }
    const loaded = extensions.flatMap((path) => ["-e", path])
    pi.args = ["--offline", "--no-session", "--no-mcp", "--model", "scripted/model", ...loaded, ...args]
    return pi
  }

  static async open(options = {}) {
    return (await Pi.prepare(options)).start()
  }

  /** Starts pi in RPC mode. */
  async start() {
    this.child = spawn(piProgram, [...this.args, "--mode", "rpc"], { cwd: this.directory, env: this.env })
    this.exited = once(this.child, "exit")
    this.child.stderr.on("data", (data) => (this.stderr += data))
    // A dialog's reply can come too late for a pi that a test has ended.
    this.child.stdin.on("error", () => {})
    let rest = ""
    this.child.stdout.setEncoding("utf8").on("data", (data) => {
      const lines = (rest + data).split("\n")
      rest = lines.pop()
      for (const line of lines) this.onEvent(JSON.parse(line))
    })
    await this.request("get_state")
    return this
  }

  write(record) {
    this.child.stdin.write(`${JSON.stringify(record)}\n`)
  }

  onEvent(event) {
    this.events.push(event)
    if (event.type !== "extension_ui_request" || !["select", "confirm"].includes(event.method)) return
    this.write({ type: "extension_ui_response", id: event.id, ...this.answer(event) })
  }

  async request(type, fields = {}) {
    const id = randomUUID()
    this.write({ id, type, ...fields })
    const response = await eventually(() => {
      const found = this.events.find((event) => event.id === id)
      if (!found && this.child.exitCode !== null) throw new Error(`pi has exited: ${this.stderr}`)
      return found
    }, `pi's response to ${type}`)
    if (!response.success) throw new Error(`${type}: ${response.error}`)
    return response.data
  }

  /** What the model was last sent. */
  get seen() {
    return this.model.conversations.get("pi") ?? { messages: [], tools: [] }
  }

  eventsOf(type) {
    return this.events.filter((event) => event.type === type)
  }

  /** What extensions have shown the person with this method, such as `notify` or `setStatus`. */
  shown(method) {
    return this.eventsOf("extension_ui_request").filter((event) => event.method === method)
  }

  /** Has the model make these calls, and does not wait for them. It gives the messages since, once the model has them. */
  async send(...calls) {
    const message = `${promptFor("pi", calls)}\n${randomUUID()}`
    // A notice may have made the model busy.
    await this.request("prompt", { message, streamingBehavior: "followUp" })
    return () => {
      const index = this.seen.messages.findIndex(({ text }) => text === message)
      return index < 0 ? undefined : this.seen.messages.slice(index + 1)
    }
  }

  idle() {
    return eventually(async () => !(await this.request("get_state")).isStreaming, "pi to be idle")
  }

  /** Gives the result as the model received it. */
  async call(tool, input = {}) {
    const since = await this.send([tool, input])
    const what = `the result of ${tool} ${JSON.stringify(input)}`
    const { text } = await eventually(() => since()?.find(({ role }) => role === "tool"), what)
    await this.idle()
    return text
  }

  /** Takes a turn with no call, so that the model gets whatever was waiting for it. */
  async turn() {
    await eventually(await this.send(), "a turn")
    await this.idle()
  }

  async abort() {
    await this.request("abort")
    await this.idle()
  }

  async kill(signal) {
    this.child?.kill(signal)
    await this.exited
  }

  close() {
    return closeHost(this)
  }
}
