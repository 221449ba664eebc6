// Which way imports may point, and that the docs' links lead somewhere. The linter finds cycles.
import { existsSync, globSync, readFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { expect, it } from "vitest"
import { root } from "../support/machine.ts"
import { pages } from "./consumer.ts"

const read = (file) => readFileSync(join(root, file), "utf8")

const importsIn = (folder) =>
  globSync(`${folder}/**/*.ts`, { cwd: root, exclude: ["**/node_modules"] }).flatMap((file) =>
    [...read(file).matchAll(/(?:^(?:import|export|\}).* from |import\()"([^"]+)"/gm)].map(([, target]) => ({
      file,
      target: target.startsWith(".") ? join(dirname(file), target) : target,
    })),
  )

const core = "packages/core/src"

it("core's imports point one way", () => {
  // Parts on one floor may not import each other. A file belongs to the part with the longest name that fits.
  const floors = [
    ["common/"],
    ["model/"],
    ["engine/", "output/"],
    ["engine/inspect/", "engine/pipes/"],
    ["engine/node/", "engine/supervisor/"],
    ["engine/windows/"],
    ["engine/select.ts", "command/"],
    ["backend/"],
    ["job/", "client/"],
    ["capture/"],
    ["backend/local.ts"],
    [""],
    ["spawner/"],
  ]
  const longestFirst = floors.flat().sort((a, b) => b.length - a.length)
  const partOf = (path) => longestFirst.find((part) => path.startsWith(`${core}/${part}`))
  const floorOf = (path) => floors.findIndex((parts) => parts.includes(partOf(path)))
  const allowed = ({ file, target }) =>
    target.startsWith(core) && (partOf(target) === partOf(file) || floorOf(target) < floorOf(file))
  const imports = importsIn(core).filter(({ target }) => target.startsWith("packages/"))
  expect(imports.length).toBeGreaterThan(100)
  expect(imports.filter((one) => !allowed(one))).toEqual([])
})

it("only the spawner imports an unstable part of Effect, and nothing in core a platform package", () => {
  const unstable = importsIn(core).filter(({ target }) => /^(effect\/|@effect\/)/.test(target))
  expect(new Set(unstable.map(({ file, target }) => `${dirname(file)}: ${target}`))).toEqual(
    new Set([`${core}/spawner: effect/process`]),
  )
})

it("what is outside core imports it by name, and only the listed packages by a private one", () => {
  const outside = importsIn("packages").filter(
    ({ file }) => !/^packages\/core\/|\/(test|dist|node_modules)\//.test(file),
  )
  expect(outside.filter(({ target }) => target === "effect-custody").length).toBeGreaterThan(20)
  expect(outside.filter(({ target }) => target.startsWith(core))).toEqual([])
  const privately = outside.filter(({ target }) => target.startsWith("#"))
  expect(new Set(privately.map(({ file, target }) => `${file.split("/")[1]}: ${target}`))).toEqual(
    new Set(["platform: #bridge", "remote: #far", "supervisor: #internal", "testing: #internal", "tools: #internal"]),
  )
})

it("every link in the docs leads to a file and a heading", () => {
  const anchorsOf = (file) =>
    [...read(file).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    )
  const broken = pages.flatMap((page) =>
    [
      ...read(page)
        .replace(/^```[^]*?^```/gm, "")
        .matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g),
    ]
      .filter(([, path, anchor]) => {
        const file = path === "" ? page : join(dirname(page), path)
        return !existsSync(join(root, file)) || (anchor !== "" && !anchorsOf(file).includes(anchor))
      })
      .map(([link]) => `${page}: ${link}`),
  )
  expect(broken).toEqual([])
})
