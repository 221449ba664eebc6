// The packed package, installed with install scripts off.
import { copyFileSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { afterAll, beforeAll, describe, expect, it } from "vitest"
import { root, tool } from "../support/machine.ts"
import { ownRuntimeFolder } from "../support/transports.ts"
import { devDependency, examples, install, newProject, run, unkept } from "./consumer.ts"

ownRuntimeFolder()

const project = newProject()
const runtimes = { "Node 20": tool("node"), "Node 24": process.execPath, Bun: tool("bun") }
const cli = "node_modules/.bin/custody"
const [readme] = examples
let tarball

const runScript = (runtime, name, code, ...args) => {
  writeFileSync(join(project, name), code)
  return run(project, [runtime, name, ...args])
}

beforeAll(async () => {
  const packed = await run(root, ["npm", "pack", "--ignore-scripts", "--loglevel=error", "--pack-destination", project])
  tarball = join(project, packed.trim().split("\n").at(-1))
  await install(project, [
    "--ignore-scripts",
    tarball,
    ...["effect", "@effect/platform-node", "@effect/ai-openai-compat", "@effect/sql-sqlite-node", "@types/node"].map(
      devDependency,
    ),
  ])
}, 400_000)

afterAll(() => rmSync(project, { recursive: true, force: true }))

describe.each(Object.entries(runtimes))("on %s", (_, runtime) => {
  it.each(["auto", "node"])("the README's example runs on the %s engine, and exits by itself", async (engine) => {
    const code = readme.code.replace("layer()", `layer({ engine: "${engine}" })`)
    expect(unkept(readme, await runScript(runtime, "readme.mjs", code))).toEqual([])
  })

  it("the CLI runs, on the supervisor that the package ships", async () => {
    const result = JSON.parse(await run(project, [runtime, cli, "run", "--json", "--pty", "-c", "echo hello"]))
    expect(result).toMatchObject({ text: "hello\n", engine: process.platform === "linux" ? "supervisor" : "node" })
  })

  it("the spawner runs a command", async () => {
    const code = `
      import { Effect } from "effect"
      import { ChildProcess, ChildProcessSpawner } from "effect/process"
      import { layer } from "effect-custody/spawner"
      const program = ChildProcessSpawner.ChildProcessSpawner.use((spawner) => spawner.string(ChildProcess.make("echo", ["hello"])))
      process.stdout.write(await program.pipe(Effect.provide(layer), Effect.runPromise))`
    expect(await runScript(runtime, "spawner.mjs", code)).toBe("hello\n")
  })
})

it("importing it and building its layer load nothing native or heavy, and start no process", async () => {
  const code = `
    import { createHook } from "node:async_hooks"
    import { registerHooks } from "node:module"
    const seen = []
    createHook({ init: (_, type) => type === "PROCESSWRAP" && seen.push("a process") }).enable()
    registerHooks({ load: (url, context, next) => (/node_modules.(@xterm|node-pty|jsonc-parser)/.test(url) && seen.push(url), next(url, context)) })
    process.dlopen = (_, file) => seen.push(file)
    const { Effect } = await import("effect")
    const { layer, Shell } = await import("effect-custody")
    await Promise.all([import("effect-custody/spawner"), import("effect-custody/testing"), import("effect-custody/ai")])
    await Effect.runPromise(Effect.provide(Effect.void, layer()))
    const before = [...seen]
    await Effect.runPromise(Effect.provide(Shell.use((shell) => shell.run("true")), layer()))
    console.log(JSON.stringify([before, seen[0]]))`
  expect(JSON.parse(await runScript(process.execPath, "import.mjs", code))).toEqual([[], "a process"])
})

it("two hosts share a log folder, and neither touches the other's logs", async () => {
  const code = `
    import { readdirSync, readFileSync, writeFileSync } from "node:fs"
    import { Effect, Schedule } from "effect"
    import { layer, Shell } from "effect-custody"
    const [name, totalLogBytes] = [process.argv[2], Number(process.argv[3])]
    const meet = (step) => Effect.sync(() => {
      writeFileSync(step + name, "")
      return readdirSync(".").filter((file) => file.startsWith(step)).length === 2
    }).pipe(Effect.repeat({ until: Boolean, schedule: Schedule.spaced(10) }), Effect.timeout("50 seconds"))
    await Effect.gen(function* () {
      yield* meet("started-")
      const results = yield* Effect.replicateEffect(Shell.use((shell) => shell.run("seq 100; echo " + name)), 30)
      yield* meet("finished-")
      const kept = results.filter(({ logPath }) => readdirSync("logs").some((file) => logPath.endsWith(file)))
      console.log(kept.filter(({ logPath, stdout }) => readFileSync(logPath, "utf8") === stdout).length)
    }).pipe(Effect.provide(layer({ logDir: "logs", limits: { totalLogBytes } })), Effect.runPromise)`
  writeFileSync(join(project, "host.mjs"), code)
  const hosts = [
    ["roomy", "1000000"],
    ["tight", "1024"],
  ].map((args) => run(project, [process.execPath, "host.mjs", ...args]))
  expect((await Promise.all(hosts)).map(Number)).toEqual([30, 3])
})

it("the CLI writes nothing into the package", async () => {
  expect(await run(project, [cli, "run", "--", "echo", "hello"])).toBe("hello\n")
  const files = readdirSync(join(project, "node_modules/effect-custody"), { recursive: true, encoding: "utf8" })
  const packed = (await run(project, ["tar", "-tzf", tarball])).split("\n")
  expect(files.filter((file) => !packed.some((path) => path.startsWith(`package/${file}`)))).toEqual([])
})

it("publint finds nothing", async () => {
  expect(await run(root, [join(root, "node_modules/.bin/publint"), "run", tarball, "--strict"])).toContain("All good")
})

describe("the examples in the docs", () => {
  const files = readdirSync(join(root, "docs/examples"), { recursive: true }).filter((name) => /^[^/]+\.ts$/.test(name))

  it("compile in a strict project, as do the package's own declarations and the test of their narrowing", async () => {
    for (const { name, code } of examples) writeFileSync(join(project, `${name}.ts`), code)
    for (const name of files) copyFileSync(join(root, "docs/examples", name), join(project, name))
    copyFileSync(join(import.meta.dirname, "fixtures/narrowing.ts"), join(project, "narrowing.ts"))
    const entries = Object.keys(JSON.parse(readFileSync(join(root, "package.json"), "utf8")).exports).filter(
      (entry) => !entry.endsWith(".json"),
    )
    writeFileSync(
      join(project, "entries.ts"),
      entries.map((entry) => `import "effect-custody${entry.slice(1)}"\n`).join(""),
    )
    const compilerOptions = { strict: true, noEmit: true, module: "nodenext", target: "esnext", types: ["node"] }
    const configs = [
      { compilerOptions, exclude: ["agent.ts", "node_modules"] },
      // The declarations of the model's provider do not pass that check.
      { compilerOptions: { ...compilerOptions, skipLibCheck: true }, files: ["agent.ts"] },
    ]
    for (const config of configs) {
      writeFileSync(join(project, "tsconfig.json"), JSON.stringify(config))
      expect(await run(project, [join(root, "node_modules/.bin/tsc")])).toBe("")
    }
  })

  it.concurrent.each(examples.slice(1))("$name runs, and prints what it says", async (example) => {
    expect(unkept(example, await runScript(process.execPath, `${example.name}.ts`, example.code))).toEqual([])
  })

  it("the pool of prompts closes each of its windows once", async () => {
    const output = await runScript(
      process.execPath,
      "prompt-pool.ts",
      readFileSync(join(root, "docs/examples/prompt-pool.ts")),
    )
    expect(output.match(/\d(?= is closed)/g)).toEqual(["1", "2", "3", "4"])
    expect(output).toContain("its script is stopped")
  })
})
