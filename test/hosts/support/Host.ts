// The real OpenCode host, in a scratch home, with a scripted model and nothing else to talk to.
import { spawn } from "node:child_process"
import { randomUUID } from "node:crypto"
import { once } from "node:events"
import { mkdirSync, mkdtempSync, realpathSync, renameSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { dirname, join } from "node:path"
import { createInterface } from "node:readline"
import { Readable } from "node:stream"
import { afterAll, beforeAll, inject, onTestFinished, vi } from "vitest"
import { startModel } from "./model.ts"
import { closeHost, makeRuntimeFolder, processesAt } from "./runtime.ts"
import { Session } from "./Session.ts"
import { eventually } from "./waiting.ts"

// The host needs much CPU, and so is many times slower on a busy machine.
vi.setConfig({ testTimeout: 240_000 })

const opencode = join(import.meta.dirname, "../tools/node_modules/.bin/opencode")

/** The folder in whose `node_modules` the tarball is installed. */
export const installed = inject("installed")

/** The entry in `plugins` for the installed package. */
export const custody = (options = {}) => ({
  package: join(installed, "node_modules/effect-custody"),
  options: { graceMs: 200, ...options },
})

/** The entry for one of the plugins in `fixtures`. */
export const fixture = (name, options = {}) => ({ package: join(installed, "fixtures", name), options })

/** The entry for one of the docs' plugins, which have their own copy of the package. */
export const example = (name) => ({ package: join(installed, "examples", `${name}-plugin`) })

/** Built-in plugins that would look for providers and services, on other ports and on the internet. */
const offline = ["-opencode.provider.*", "-opencode.websearch.*", "-opencode.wellknown", "-opencode.browser"]
const disabled = ["AUTOUPDATE", "MODELS_FETCH", "FREE_MODELS", "CLAUDE_CODE"]

class Host {
  home = realpathSync(mkdtempSync(join(tmpdir(), "custody-host-")))
  project = join(this.home, "project")
  runtime = makeRuntimeFolder()
  password = randomUUID()
  log = ""
  events = []
  sessions = new Map()
  model
  child
  exited
  url

  /** Writes the config, which a running host watches. */
  configure({ plugins = [], ...config }) {
    const scripted = {
      package: "@opencode/ai/providers/openai-compatible",
      settings: { baseURL: this.model.url, apiKey: "none" },
      models: { model: { limit: { context: 10_000_000, output: 4096 } } },
    }
    const fixed = { update: "disable", share: "disabled", snapshots: false, model: "scripted/model" }
    const whole = { ...fixed, providers: { scripted }, plugins: [...offline, ...plugins], ...config }
    this.writeConfig(join(this.home, ".config/opencode"), whole)
  }

  /** In one step. A host that reads the file while it is empty unloads its plugins, and runs its own `shell`. */
  writeConfig(directory, config) {
    const draft = join(this.home, "draft.json")
    mkdirSync(directory, { recursive: true })
    writeFileSync(draft, JSON.stringify(config))
    renameSync(draft, join(directory, "opencode.json"))
  }

  /** Makes a project beside the first, with a config of its own, and so with its own instances of plugins. */
  addProject(name, config) {
    const directory = join(this.home, name)
    this.writeConfig(directory, config)
    return directory
  }

  async start({ env, ...config }) {
    this.model = await startModel()
    this.configure(config)
    for (const folder of [this.project, join(this.home, "tmp")]) mkdirSync(folder)
    await this.launch(env)
  }

  /** Starts the host's process, also again in the same home. */
  async launch(env = {}) {
    this.log = ""
    this.child = spawn(opencode, ["serve", "--hostname", "127.0.0.1", "--port", "0"], {
      cwd: this.project,
      env: {
        ...Object.fromEntries(disabled.map((name) => [`OPENCODE_DISABLE_${name}`, "1"])),
        AWS_EC2_METADATA_DISABLED: "true",
        OPENCODE_PASSWORD: this.password,
        PATH: `${dirname(process.execPath)}:/usr/bin:/bin`,
        SHELL: "/bin/bash",
        HOME: this.home,
        TMPDIR: join(this.home, "tmp"),
        XDG_RUNTIME_DIR: this.runtime,
        ...env,
      },
    })
    this.exited = once(this.child, "exit")
    for (const stream of [this.child.stdout, this.child.stderr]) stream.on("data", (data) => (this.log += data))
    this.url = await eventually(() => /listening on (http:\S+)\s/.exec(this.log)?.[1], "the host to listen")
    const lines = createInterface({ input: Readable.fromWeb((await this.request("GET", "/event")).body) })
    // The stream breaks when a test kills the host.
    lines.on("error", () => {})
    lines.on("line", (line) => line.startsWith("data: ") && this.onEvent(JSON.parse(line.slice(6))))
  }

  onEvent(event) {
    this.events.push(event)
    if (event.type === "permission.asked") void this.sessions.get(event.data.sessionID)?.onQuestion(event.data)
  }

  async request(method, path, body) {
    const headers = { authorization: `Basic ${btoa(`opencode:${this.password}`)}`, "content-type": "application/json" }
    const response = await fetch(`${this.url}/api${path}`, {
      method,
      headers,
      ...(body && { body: JSON.stringify(body) }),
    })
    if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${await response.text()}`)
    return response
  }

  async api(method, path, body) {
    const text = await (await this.request(method, path, body)).text()
    return text === "" ? undefined : JSON.parse(text)
  }

  /** Rules are `[action, resource, effect]`. */
  async session(rules = [], directory = this.project) {
    const permissions = rules.map(([action, resource, effect]) => ({ action, resource, effect }))
    const { data } = await this.api("POST", "/session", { title: "Test", location: { directory }, permissions })
    const session = new Session(this, data.id, directory)
    this.sessions.set(data.id, session)
    return session
  }

  /** Calls a method of a plugin's RPC, as a client of the host would. */
  async rpc(id, method, input, directory = this.project) {
    const query = new URLSearchParams({ "location[directory]": directory })
    return (await this.api("POST", `/rpc/${id}/${method}?${query}`, { input })).output
  }

  get processes() {
    return processesAt(this.home)
  }

  async kill(signal) {
    this.child?.kill(signal)
    await this.exited
  }

  close() {
    return closeHost(this)
  }
}

/** A host for all the tests of a file or a `describe`. */
export const sharedHost = (config) => {
  let host
  beforeAll(() => (host = new Host()).start(config))
  afterAll(() => host.close())
  return () => host
}

/** A host for one test. */
export const ownHost = async (config) => {
  const host = new Host()
  onTestFinished(() => host.close())
  await host.start(config)
  return host
}
