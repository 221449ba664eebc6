// An app is bundled with no option for our sake, and run where there is no `node_modules`.
import {
  chmodSync,
  cpSync,
  globSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs"
import { dirname, join } from "node:path"
import { build } from "esbuild"
import { describe, expect, it } from "vitest"
import { run } from "../release/consumer.ts"
import { root, tool } from "../support/machine.ts"
import { installed, newFolder, project, wholeAnswer } from "./support.ts"

const app = join(project, "app.js")
const helper = `dist/supervisor/custody-supervisor-${process.arch}`

const withEsbuild = (format, name) => async (folder) => {
  const outfile = join(folder, name)
  const { warnings } = await build({ entryPoints: [app], outfile, format, bundle: true, platform: "node" })
  expect(warnings).toEqual([])
  return [process.execPath, outfile]
}

const bundlers = {
  "esbuild, as ESM": withEsbuild("esm", "app.mjs"),
  "esbuild, as CommonJS": withEsbuild("cjs", "app.cjs"),
  "bun build --compile": async (folder) => {
    await run(folder, [tool("bun"), "build", "--compile", app, "--outfile", "app"])
    return [join(folder, "app")]
  },
}

it.for(Object.keys(bundlers))("a bundle by %s keeps the supervisor, and leaves no copy of it", async (name) => {
  const [folder, TMPDIR] = [newFolder(), newFolder()]
  expect(JSON.parse(await run(folder, await bundlers[name](folder), { TMPDIR }))).toEqual(wholeAnswer)
  expect(readdirSync(TMPDIR, { recursive: true }).filter((file) => file.includes("supervisor"))).toEqual([])
})

it("a bundle runs its own copy, and no helper that it finds in a folder above it", async () => {
  const above = newFolder()
  writeFileSync(join(above, "package.json"), '{ "name": "effect-custody" }')
  mkdirSync(dirname(join(above, helper)), { recursive: true })
  writeFileSync(join(above, helper), `#!/bin/sh\n: >"$0.ran"\n`, { mode: 0o755 })
  const folder = join(above, "app")
  const output = await run(folder, await bundlers["esbuild, as ESM"](folder))
  expect(readdirSync(dirname(join(above, helper)))).toHaveLength(1)
  expect(JSON.parse(output)).toEqual(wholeAnswer)
})

it("a bundle of the package for Effect 3 keeps it too", async () => {
  const contents = `
    import { Command } from "@effect/platform"
    import { Effect } from "effect"
    import { layer } from "./dist/index.js"
    const parent = Command.string(Command.make("sh", "-c", "cat /proc/$PPID/comm"))
    Effect.runPromise(Effect.provide(parent, layer)).then(console.log)`
  const folder = newFolder()
  const stdin = { contents, resolveDir: join(root, "packages/platform") }
  await build({ stdin, outfile: join(folder, "app.mjs"), format: "esm", bundle: true, platform: "node" })
  expect((await run(folder, [process.execPath, "app.mjs"])).trim()).toBe("custody-keeper")
})

/** Installs the package again, at a path below a new folder, and gives the copy and a way to run the app beside it. */
const reinstall = (path) => {
  const folder = join(newFolder(), path)
  const copy = join(folder, "node_modules/effect-custody")
  cpSync(installed, copy, { recursive: true })
  for (const name of readdirSync(join(project, "node_modules")).filter((name) => name !== "effect-custody"))
    symlinkSync(join(project, "node_modules", name), join(folder, "node_modules", name))
  cpSync(app, join(folder, "app.mjs"))
  return { copy, runApp: (env) => run(folder, [process.execPath, "app.mjs"], env) }
}

const warnedOnce = (output, cause) => {
  expect(output.match(/Jobs now run on the weaker "node" engine.*/g)).toEqual([expect.stringMatching(cause)])
  expect(JSON.parse(output.trim().split("\n").at(-1))).toMatchObject({ engine: "node", stdout: "hello\n" })
}

describe("the supervisor is never lost in silence", () => {
  it("when the bundled copy cannot be written", async () => {
    const folder = newFolder()
    const command = await bundlers["esbuild, as ESM"](folder)
    warnedOnce(
      await run(folder, command, { TMPDIR: join(folder, "app.mjs") }),
      /bundled copy.*temporary folder.*ENOTDIR/,
    )
  })

  it("when the package has no helper for this machine", async () => {
    const { copy, runApp } = reinstall("")
    rmSync(join(copy, helper))
    // The embedded copies are listed by path, so this makes ours one for another machine.
    for (const chunk of globSync(join(copy, "dist/chunks/*.js")))
      writeFileSync(chunk, readFileSync(chunk, "utf8").replace(`"${helper}"`, '"other"'))
    warnedOnce(await runApp(), /has no dist.supervisor/)
  })
})

// A folder stands in for the archive. As under Electron, the helper in it can be seen but not run.
describe("in Electron's app.asar", () => {
  const packaged = () => {
    const { copy, runApp } = reinstall("app.asar")
    writeFileSync(join(copy, helper), "#!/bin/false\n")
    return { outside: join(copy.replace("app.asar", "app.asar.unpacked"), helper), runApp }
  }

  it("the unpacked helper is run", async () => {
    const { outside, runApp } = packaged()
    mkdirSync(dirname(outside), { recursive: true })
    writeFileSync(outside, `#!/bin/sh\n: >"$0.ran"; exec "${join(installed, helper)}" "$@"\n`)
    chmodSync(outside, 0o755)
    expect(JSON.parse(await runApp())).toEqual(wholeAnswer)
    expect(readdirSync(dirname(outside)).filter((name) => name.endsWith(".ran"))).toHaveLength(1)
  })

  it("or else the embedded one", async () => {
    expect(JSON.parse(await packaged().runApp())).toEqual(wholeAnswer)
  })
})
