// effect-custody-platform as its users get it: packed, and installed beside Effect 3 in an empty project.
import { execFileSync, spawn } from "node:child_process"
import { once } from "node:events"
import { globSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { Effect } from "effect"
import { afterAll, beforeAll, expect, it } from "vitest"
import { engines } from "../support/engines.ts"
import { alive, root, tool, until } from "../support/machine.ts"

const source = join(root, "packages/platform")
const project = mkdtempSync(join(tmpdir(), "custody-platform-install-"))

const run = (cwd, file, ...args) => execFileSync(file, args, { cwd, encoding: "utf8" })
const read = (...path) => readFileSync(join(project, ...path), "utf8")

// Plain JavaScript, which the oldest Node can run, and which the compiler checks against the package's types.
const app = `
import * as Command from "@effect/platform/Command"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { layer, layerWith } from "effect-custody-platform"

const shout = Command.string(Command.pipeTo(Command.make("echo", "hello"), Command.make("tr", "a-z", "A-Z")))
const hold = Command.streamLines(Command.make("sh", "-c", "setsid sh -c 'echo $$; exec sleep 60' & wait"))
const engine = process.argv[2]

await Effect.runPromise(
  engine === "node" || engine === "supervisor"
    ? Effect.provide(Stream.runForEach(hold, (pid) => Effect.sync(() => console.log(pid))), layerWith({ engine }))
    : Effect.provide(Effect.map(shout, (text) => console.log(text.trim())), layer),
)
`

beforeAll(() => {
  const npm = (cwd, ...args) => run(cwd, "npm", ...args, "--ignore-scripts", "--loglevel=error")
  run(source, process.execPath, "build.ts")
  const tarball = npm(source, "pack", "--pack-destination", project).trim()
  const { devDependencies: tested } = JSON.parse(readFileSync(join(source, "package.json"), "utf8"))
  const peers = ["effect", "@effect/platform"].map((name) => `${name}@${tested[name]}`)
  writeFileSync(join(project, "package.json"), '{ "type": "module" }')
  writeFileSync(join(project, "app.js"), app)
  npm(project, "install", `./${tarball}`, ...peers, "--prefer-offline", "--no-audit", "--no-fund")
})
afterAll(() => rmSync(project, { recursive: true, force: true }))

it.each(["node", "bun"])("runs a command under %s", (runtime) => {
  expect(run(project, tool(runtime), "app.js")).toBe("HELLO\n")
})

it.each(engines.map(({ name }) => name))("ends the tree with a killed host, on the %s engine", async (engine) => {
  const host = spawn(process.execPath, ["app.js", engine], { cwd: project, stdio: ["ignore", "pipe", "inherit"] })
  const pid = Number(await once(host.stdout, "data"))
  const before = alive(pid)
  host.kill("SIGKILL")
  expect([before, await Effect.runPromise(until(() => !alive(pid)))]).toEqual([true, true])
})

it("installs no Effect 4, and credits the one inside it", () => {
  const copies = globSync("**/node_modules/effect/package.json", { cwd: project })
  expect(copies.map((file) => JSON.parse(read(file)).version)).toEqual([expect.stringMatching(/^3\./)])
  expect(read("node_modules/effect-custody-platform/dist/NOTICES.md")).toMatch(/## effect 4\..*MIT License/s)
})

it("has types that fit Effect 3", () => {
  writeFileSync(join(project, "wrong.js"), `${app}\n// @ts-expect-error\nlayerWith({ engine: "steam" })\n`)
  const checks = ["--noEmit", "--strict", "--allowJs", "--checkJs", "--skipLibCheck", "--module", "nodenext"]
  const types = ["--types", "node", "--typeRoots", join(root, "node_modules/@types")]
  expect(run(project, join(root, "node_modules/.bin/tsc"), ...checks, ...types, "wrong.js")).toBe("")
})
