// Each entry point and each subcommand does its main job, from both installs, with default options and the oldest Node.
// `test/hosts` runs those for OpenCode and pi, in their hosts.
import { spawn } from "node:child_process"
import { once } from "node:events"
import { existsSync, globSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { delimiter, dirname, join } from "node:path"
import { createInterface } from "node:readline"
import { Effect } from "effect"
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest"
import { daemonsOf } from "../remote/support.ts"
import { linux, root, tool, until } from "../support/machine.ts"
import { ownRuntimeFolder } from "../support/transports.ts"
import { plainClone } from "./clone.ts"
import { devDependency, install, manifest, newProject, run } from "./consumer.ts"

const runtime = ownRuntimeFolder()
const engine = linux ? "supervisor" : "node"
const isCheckout = existsSync(join(root, ".git"))
const cli = "node_modules/.bin/custody"

/** The oldest Node, and none of the checkout's tools. */
const env = {
  PATH: [dirname(tool("node")), ...process.env.PATH.split(delimiter).filter((bin) => !bin.startsWith(root))].join(
    delimiter,
  ),
  npm_config_prefer_offline: "true",
}

const packIn = async (folder) => {
  await run(folder, ["npm", "pack", "--loglevel=error"], env)
  return join(folder, globSync("*.tgz", { cwd: folder })[0])
}

const sources = { "the tarball": packIn, "a git URL": (clone) => `git+file://${clone}` }

describe.skipIf(!isCheckout).each(Object.entries(sources))("installed from %s", (_, sourceIn) => {
  let project

  beforeAll(async () => {
    project = newProject()
    const clone = await plainClone(join(project, "clone"))
    await install(project, [await sourceIn(clone), devDependency("effect")], env)
    rmSync(clone, { recursive: true })
  }, 600_000)

  afterAll(async () => {
    await Effect.runPromise(until(() => daemonsOf(runtime).length === 0))
    rmSync(project, { recursive: true, force: true })
  })

  const custody = (...args) => run(project, [cli, ...args], env)

  /** Gives what the body of a generator returns, on that layer. */
  const evaluate = async (imports, layer, body) => {
    const code = `
      import { Effect, Layer, Stream } from "effect"
      import { layer, PtyCapture, Shell, TerminalManager } from "effect-custody"
      ${imports}
      const program = Effect.gen(function* () { ${body} })
      console.log(JSON.stringify(await program.pipe(Effect.scoped, Effect.provide(${layer}), Effect.runPromise)))`
    return JSON.parse(await run(project, ["node", "--input-type=module", "-e", code], env))
  }

  it("every entry point loads, and has its types", async () => {
    const entries = Object.entries(manifest.exports).filter(([name]) => !name.endsWith(".json"))
    // The extension for pi imports pi, which supplies itself.
    const names = entries.map(([name]) => `effect-custody${name.slice(1)}`).filter((name) => !name.endsWith("/pi"))
    const body = `return yield* Effect.forEach(${JSON.stringify(names)}, (name) =>
      Effect.promise(async () => Object.keys(await import(name)).length > 0))`
    expect(await evaluate("", "Layer.empty", body)).toEqual(names.map(() => true))
    const types = entries.map(([, { types }]) => join(project, "node_modules/effect-custody", types))
    expect(types.filter((file) => !existsSync(file))).toEqual([])
  })

  it("the three services run a command, a terminal and a capture", async () => {
    const body = `
      const { stdout, engine } = yield* (yield* Shell).exec("echo hello")
      const job = yield* (yield* TerminalManager).start("read -p 'Name? ' name; echo Hi $name", { pty: true })
      yield* job.expect({ screen: "Name?", timeout: "30 seconds" })
      yield* job.write("Ada\\r")
      const capture = yield* (yield* PtyCapture).capture({ executable: "/bin/echo", args: ["seen"] })
      return [stdout, engine, (yield* job.wait).text, capture.screen.text]`
    const results = await evaluate("", 'layer({ approved: ["/bin/echo"] })', body)
    expect(results).toEqual(["hello\n", engine, "Name? Ada\nHi Ada\n", "seen"])
  })

  it("the spawner runs a command", async () => {
    const imports = `
      import { ChildProcess, ChildProcessSpawner } from "effect/process"
      import * as Spawner from "effect-custody/spawner"`
    const body = `return yield* (yield* ChildProcessSpawner.ChildProcessSpawner).string(ChildProcess.make("echo", ["hello"]))`
    expect(await evaluate(imports, "Spawner.layer", body)).toBe("hello\n")
  })

  it("the fake engine replies, and the sweep and the leak check pass", async () => {
    const imports = 'import { leakCheck, makeFakeEngine, sweep } from "effect-custody/testing"'
    const body = `
      const fake = makeFakeEngine({ replies: { "echo real": "fake" } }).layer()
      const program = Shell.use((shell) => shell.string("echo real"))
      const { runs } = yield* sweep({ layer: fake, program, faults: ["interrupt"] })
      return [yield* Effect.provide(program, fake), runs > 0, yield* leakCheck(Effect.provide(program, layer()))]`
    expect(await evaluate(imports, "Layer.empty", body)).toEqual(["fake", true, "real"])
  })

  it("the toolkit runs a model's call", async () => {
    const imports = 'import { conversation, toolkit } from "effect-custody/ai"'
    const layer = "Layer.provide(conversation({ approve: () => Effect.succeed(true) }), layer())"
    const body = `
      const results = yield* (yield* toolkit).handle("shell", { command: "echo $((6 * 7))" })
      return (yield* Stream.runCollect(results)).at(-1).result`
    expect(await evaluate(imports, layer, body)).toBe("42\n")
  })

  it.each([{ daemon: true }, { command: [cli, "serve", "--stdio"] }])(
    "Remote.layer runs a job with %j",
    async (far) => {
      const body = 'const { stdout, engine } = yield* (yield* Shell).exec("echo hello"); return [stdout, engine]'
      const imports = 'import * as Remote from "effect-custody/remote"'
      expect(await evaluate(imports, `Remote.layer(${JSON.stringify(far)})`, body)).toEqual(["hello\n", engine])
    },
  )

  it("ps, logs, attach, restart and stop reach a program's terminal", async () => {
    const body = `
      const shell = yield* Shell
      const custody = (...args) => shell.string(["${cli}", ...args])
      const ready = { text: "up" }
      yield* shell.start("echo up; timeout --foreground 50 tr a-z A-Z", { name: "loud", pty: true, ready })
      const [{ name }] = JSON.parse(yield* custody("ps", "--json")).filter(({ name }) => name)
      const logs = yield* custody("logs", "loud")
      const viewer = yield* shell.start(["${cli}", "attach", "loud"], { pty: true, ready })
      yield* viewer.write("hello\\r")
      yield* viewer.expect({ screen: "HELLO", timeout: "30 seconds" })
      yield* viewer.press("Ctrl+\\\\")
      const { exitCode } = yield* viewer.wait
      const restarted = JSON.parse(yield* custody("restart", "--json", "loud"))
      const stopped = JSON.parse(yield* custody("stop", "--json", "loud"))
      return [name, logs, exitCode, restarted.status, stopped.status]`
    const imports = 'import * as Remote from "effect-custody/remote"'
    const results = await evaluate(imports, "Layer.provideMerge(Remote.serve, layer())", body)
    expect(results).toEqual(["loud", "up", 0, "running", "stopped"])
  })

  it("run and doctor use the best engine", async () => {
    expect(JSON.parse(await custody("run", "--json", "echo", "hello"))).toMatchObject({ stdout: "hello\n", engine })
    expect(JSON.parse(await custody("doctor", "--json"))).toMatchObject({ engine })
  })

  it("capture records a program, which show draws and diff compares", async () => {
    writeFileSync(join(project, "scenario.json"), '{ "executable": "/bin/echo", "args": ["seen"] }')
    for (const file of ["a.json", "b.cast"])
      await custody("capture", "scenario.json", "--approve", "/bin/echo", "-o", file)
    expect(await custody("show", "a.json")).toBe("seen\n")
    await custody("show", "b.cast", "--svg", "b.svg")
    expect(readFileSync(join(project, "b.svg"), "utf8")).toContain("seen")
    await custody("diff", "a.json", "b.cast")
  })

  it("mcp runs a tool's call, and leaves with its client", async () => {
    const server = spawn(cli, ["mcp"], {
      cwd: project,
      env: { ...process.env, ...env },
      stdio: ["pipe", "pipe", "inherit"],
      timeout: 50_000,
    })
    onTestFinished(() => void server.kill())
    const replies = createInterface(server.stdout)[Symbol.asyncIterator]()
    const request = async (method, params) => {
      server.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id: method, method, params })}\n`)
      return JSON.parse((await replies.next()).value).result
    }
    const clientInfo = { name: "test", version: "1" }
    await request("initialize", { protocolVersion: "2025-11-25", capabilities: {}, clientInfo })
    const { content } = await request("tools/call", { name: "shell", arguments: { command: "echo $((6 * 7))" } })
    expect(content).toEqual([{ type: "text", text: "42\n" }])
    server.stdin.end()
    expect(await once(server, "exit")).toEqual([0, null])
  })
})

it.skipIf(!isCheckout)("the package for Effect 3 packs in a plain clone", { timeout: 600_000 }, async () => {
  const project = newProject()
  onTestFinished(() => rmSync(project, { recursive: true, force: true }))
  const tarball = await packIn(join(await plainClone(join(project, "clone")), "packages/platform"))
  const files = await run(project, ["tar", "-tzf", tarball])
  expect(files).toContain("package/dist/index.js")
  if (linux) expect(files).toContain(`package/dist/supervisor/custody-supervisor-${process.arch}`)
})
