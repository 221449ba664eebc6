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

const source = "packages/custody/src"

it("imports point down", () => {
  // Parts on one floor may not import each other. A file belongs to the part with the longest name that fits.
  const floors = [
    ["effect.ts"],
    ["model/"],
    ["engine/"],
    ["engine/inspect/", "engine/pipes/", "output/"],
    ["engine/node/", "engine/supervisor/", "engine/windows/"],
    ["engine/select.ts", "command/"],
    ["Job.ts"],
    ["job/"],
    ["capture/"],
    [""],
    ["spawner/", "remote/", "testing/"],
    ["agent/"],
    ["hosts/opencode/", "hosts/pi/", "hosts/mcp/", "hosts/ai/"],
    ["cli/"],
  ]
  const longestFirst = floors.flat().sort((a, b) => b.length - a.length)
  const partOf = (path) => longestFirst.find((part) => path.startsWith(`${source}/${part}`))
  const floorOf = (path) => floors.findIndex((parts) => parts.includes(partOf(path)))
  const allowed = ({ file, target }) =>
    target.startsWith(source) && (partOf(target) === partOf(file) || floorOf(target) < floorOf(file))
  const imports = importsIn(source).filter(({ target }) => target.startsWith("packages/"))
  expect(imports.length).toBeGreaterThan(100)
  expect(imports.filter((one) => !allowed(one))).toEqual([])
})

it("the source imports itself by relative paths alone", () => {
  expect(importsIn(source).filter(({ target }) => /^(#|effect-custody)/.test(target))).toEqual([])
})

it("the services import Effect only through effect.ts, and no platform package", () => {
  const direct = importsIn(source).filter(({ target }) => /^@?effect(\/|$)/.test(target))
  const places = new Set(direct.map(({ file }) => file.slice(source.length).split("/")[1]))
  expect(places).toEqual(new Set(["effect.ts", "spawner", "remote", "hosts", "cli"]))
  expect(direct.filter(({ target }) => target === "effect")).toEqual([])
})

it("effect.ts names only stable modules that Effect 4.0.6 has", () => {
  const index = read("test/tools/node_modules/effect-oldest/dist/index.js")
  const stable = [...index.matchAll(/(@stability unstable)?[^@]*@since[^@]*?export \* as (\w+)/g)].flatMap(
    ([, unstable, name]) => (unstable === undefined ? `effect/${name}` : []),
  )
  const named = importsIn(source).filter(({ file }) => file === `${source}/effect.ts`)
  expect([stable.includes("effect/Arbitrary"), named.length > 10]).toEqual([false, true])
  expect(named.filter(({ target }) => !stable.includes(target))).toEqual([])
})

it("only job/ownership changes who owns a job", () => {
  const files = globSync(`${source}/**/*.ts`, { cwd: root }).filter((file) =>
    /scope\.apply\(|"HandedOff"/.test(read(file)),
  )
  expect(new Set(files.map(dirname))).toEqual(new Set([`${source}/job/ownership`]))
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
