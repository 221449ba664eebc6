// From the start of a fresh process to its exit, for one command.
import { globSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { heading, interleave, median, scratch, table, targets, timed } from "../measure.ts"
import { flagsFor, root, runNode } from "../programs.ts"

const script = (code: string): ReadonlyArray<string> => ["--input-type=module", "-e", code]

const effectModules = new Set(
  globSync(join(root, "dist/chunks/*.js")).flatMap(
    (file) => readFileSync(file, "utf8").match(/"effect(\/[A-Z]\w+)?"/g) ?? [],
  ),
)

const withExeca = 'import { execa } from "execa"; await execa("/bin/echo", ["hi"])'
const cli = [join(root, "dist/cli/custody.js"), "run", "--log-dir", scratch(), "--", "/bin/true"]

const programs = {
  "Bare Node": ["-e", "0"],
  execa: script(withExeca),
  "`effect/Effect` and execa": script(`import "effect/Effect"; ${withExeca}`),
  "Only importing the modules of Effect that the library uses": script(
    Array.from(effectModules, (name) => `import ${name};`).join(""),
  ),
  "`effect/Effect` and the library": [...flagsFor("once"), scratch()],
  "`custody run`": cli,
}

const timer = (args: ReadonlyArray<string>) => (): Promise<number> =>
  timed(async () => runNode(process.execPath, ...args))

const samples = await interleave(
  15,
  Object.fromEntries(Object.entries(programs).map(([name, args]) => [name, timer(args)])),
)
const took = (name: keyof typeof programs): number => median(samples(name))

heading("Starting up", "Median milliseconds from the start of a process to its exit. Each contender runs one command.")
table(["Program", "ms"], ...Object.keys(programs).map((name) => [name, median(samples(name))]))
targets(
  ["The library against execa", took("`effect/Effect` and the library") / took("execa"), "at most", 2, "x"],
  ["`custody run` against bare Node", took("`custody run`") / took("Bare Node"), "at most", 4, "x"],
)
