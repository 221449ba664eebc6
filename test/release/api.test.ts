// The public API, read from the built declarations. Every name in the report is a promise.
import { readFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { expect, it } from "vitest"
import { root } from "../support/machine.ts"
import { manifest } from "./consumer.ts"

/** A declaration file's top-level statements, each with the comment before it. */
const statementsOf = (file) =>
  readFileSync(file, "utf8")
    .split(/(?<![/])\n(?=\/\*\*|[a-z])/)
    .map((text) => ({
      documented: text.startsWith("/**"),
      code: text.replace(/^ *\/\*\*[^]*?\*\/\n/gm, "").trim(),
    }))
    .map((statement) => ({
      ...statement,
      name: /^(?:export )?(?:declare )?(?:abstract )?(?:const|class|function|interface|type) (\w+)/.exec(
        statement.code,
      )?.[1],
    }))

/** For each name that a file imports or re-exports from one of ours: that file, and its name there. */
const linksOf = (file, keyword) =>
  statementsOf(file).flatMap(({ code }) => {
    const [, names, path] = new RegExp(`^${keyword} (?:type )?\\{(.*)\\} from "(\\..*)\\.[jt]s"`).exec(code) ?? []
    return (names?.trim().replace(/,$/, "").split(",") ?? []).map((entry) => {
      const [there, here = there] = entry
        .trim()
        .replace(/^type /, "")
        .split(" as ")
      return { here, there, file: join(dirname(file), `${path}.d.ts`) }
    })
  })

const declarationsOf = (file, name) => {
  const own = statementsOf(file).filter((statement) => statement.name === name)
  const link = [...linksOf(file, "export"), ...linksOf(file, "import")].find(({ here }) => here === name)
  return own.length > 0 || !link
    ? own.map((statement) => ({ ...statement, file }))
    : declarationsOf(link.file, link.there)
}

const entries = Object.entries(manifest.exports)
  .filter(([, { types }]) => types)
  .map(([entry, { types }]) => {
    const file = join(root, types)
    const own = statementsOf(file).flatMap(
      ({ code, name }) => /^export default (\w+)/.exec(code)?.[1] ?? (code.startsWith("export") && name ? name : []),
    )
    return {
      entry: `effect-custody${entry.slice(1)}`,
      file,
      names: [...new Set([...own, ...linksOf(file, "export").map(({ here }) => here)])].sort(),
    }
  })

it("matches the checked-in report", async () => {
  // A type that is not exported is a promise all the same if an exported one mentions it.
  const reached = new Map()
  for (const { file, names } of entries)
    for (const name of names) for (const found of declarationsOf(file, name)) reached.set(found.code, found)
  for (const { file, code } of reached.values()) {
    for (const word of new Set(code.match(/(?<![\w."])\w+(?![\w"]|\??:)/g))) {
      for (const found of declarationsOf(file, word)) if (!reached.has(found.code)) reached.set(found.code, found)
    }
  }
  const report = [
    ...entries.map(({ entry, names }) => `// ${entry}\n${names.map((name) => `//   ${name}\n`).join("")}`),
    ...[...reached.values()].sort((a, b) => a.name.localeCompare(b.name, "en")).map(({ code }) => `${code}\n`),
  ]
  await expect(report.join("\n")).toMatchFileSnapshot("api.txt")
})

it("documents every public name", () => {
  const undocumented = entries.flatMap(({ file, names }) =>
    names.filter((name) => !declarationsOf(file, name).some(({ documented }) => documented)),
  )
  expect(undocumented).toEqual([])
})
