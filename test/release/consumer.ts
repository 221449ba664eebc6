// A stranger's project outside the checkout, and the examples in the docs that it runs.
import { execFile } from "node:child_process"
import { mkdtempSync, readdirSync, readFileSync, realpathSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { promisify } from "node:util"
import { root } from "../support/machine.ts"

export const manifest = JSON.parse(readFileSync(join(root, "package.json"), "utf8"))

/** Without what npm and the test runner have added, which would point back at the checkout. */
const plainEnv = Object.fromEntries(
  Object.entries(process.env).filter(
    ([name]) =>
      !/^(npm_(package|lifecycle|config_(local_)?prefix)|NODE_(ENV|PATH|OPTIONS)|VITEST|FORCE_COLOR)/.test(name),
  ),
)

/** Runs a program to its end, and gives its stdout. It fails if the program does not exit with 0 by itself. */
export const run = async (cwd, [program, ...args], env = {}) => {
  const running = promisify(execFile)(program, args, { cwd, env: { ...plainEnv, ...env }, timeout: 400_000 })
  running.child.stdin.end()
  return (await running.catch((error) => Promise.reject(new Error(`${error.message}\n${error.stdout}`)))).stdout
}

export const newProject = () => {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "custody-consumer-")))
  writeFileSync(join(folder, "package.json"), '{ "type": "module", "private": true }')
  return folder
}

export const install = (folder, args, env = {}) =>
  run(folder, ["npm", "install", "--prefer-offline", "--no-audit", "--no-fund", "--loglevel=error", ...args], env)

export const devDependency = (name) => `${name}@${manifest.devDependencies[name]}`

export const pages = [
  "README.md",
  ...readdirSync(join(root, "docs"), { recursive: true, encoding: "utf8" })
    .filter((name) => name.endsWith(".md"))
    .map((name) => `docs/${name}`),
]

/** Each `ts` block, with the output that the comments after its `console.log` calls promise. */
export const examples = pages.flatMap((page) =>
  [...readFileSync(join(root, page), "utf8").matchAll(/^```ts\n([^]*?)^```$/gm)].map(([, code], index) => ({
    name: `${page.replace(/^docs\/|\.md$/g, "").replace("/", "-")}-${index + 1}`,
    code,
    promised: [...code.matchAll(/console\.log\(.*\) \/\/ (.*)$/gm)].map(([, output]) => output),
  })),
)

/** The promises that the output does not keep, in order. */
export const unkept = ({ promised }, output) => {
  let rest = output.replace(/\s+/g, " ")
  return promised.filter((text) => {
    const at = rest.indexOf(text.replace(/\s+/g, " "))
    rest = rest.slice(at + 1)
    return at < 0
  })
}
