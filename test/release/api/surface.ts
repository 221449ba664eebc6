// The public API of a built checkout: its exports, its commands' flags and its plugin's tools.
import { execFileSync } from "node:child_process"
import { join } from "node:path"
import { Effect, Stream } from "effect"
import { declarationsOf, entriesOf } from "./declarations.ts"
import { fieldsOf, folded, type Shape, type Surface, unionOf } from "./shape.ts"

/** The rows under one heading of a command's help. */
const rowsOf = (help, heading) => new RegExp(`^${heading}\n((?: .*\n)*)`, "m").exec(help)?.[1].match(/\S.*/g) ?? []

const flagsIn = (row): Array<[string, Shape]> => {
  const [, names, value] = /^(--[\w-]+(?:, -\w)?)(?: (\S+))?/.exec(row)
  const choices = /\(choices: (.*)\)/.exec(row)?.[1].split(", ")
  const shape = choices ? unionOf(choices.map((choice) => `"${choice}"`)) : value ? "string" : "true"
  return names.split(", ").map((name) => [`${name}?`, shape])
}

const commandsOf = (root): Surface => {
  const help = (...args) =>
    execFileSync(process.execPath, [join(root, "dist/cli/custody.js"), ...args, "--help"], { encoding: "utf8" })
  const names = rowsOf(help(), "SUBCOMMANDS").map((row) => row.split(" ")[0])
  return Object.fromEntries(
    names.map((name) => [`command ${name}`, fieldsOf(rowsOf(help(name), "FLAGS").flatMap(flagsIn))]),
  )
}

const fromJsonSchema = ({ anyOf, enum: literals, type, items, properties = {}, required = [] }): Shape => {
  if (anyOf) return unionOf(anyOf.map(fromJsonSchema))
  if (literals) return unionOf(literals.map((literal) => JSON.stringify(literal)))
  if (type === "array") return { of: "ReadonlyArray", args: [fromJsonSchema(items)] }
  if (type !== "object") return type ?? "unknown"
  return fieldsOf(
    Object.entries(properties).map(([name, field]) => [
      required.includes(name) ? name : `${name}?`,
      fromJsonSchema(field),
    ]),
  )
}

/** Loads the plugin into a host that does nothing, and gives the tools that it adds. It dies of a bad option. */
export const loadPlugin = Effect.fnUntraced(function* (plugin, options, directory) {
  const tools = []
  const editor = { get: () => ({ execute: () => Effect.never }), update: () => {}, add: (tool) => tools.push(tool) }
  yield* plugin.effect({
    options,
    location: { directory },
    tool: { transform: (edit) => Effect.sync(() => edit(editor)), hook: () => Effect.void },
    storage: { scan: () => Effect.succeed({ entries: [] }) },
    shell: { hook: () => Effect.void },
    permission: { hook: () => Effect.void },
    event: { subscribe: () => Stream.never },
    rpc: { register: () => Effect.succeed({ events: { emit: () => Effect.void } }) },
  })
  return tools
}, Effect.scoped)

const toolsOf = async (root): Promise<Surface> => {
  const { default: plugin } = await import(join(root, "dist/hosts/opencode/index.js"))
  const tools = await Effect.runPromise(loadPlugin(plugin, {}, root))
  return Object.fromEntries(
    tools.map(({ name, input }) => [`tool ${name}`, fromJsonSchema(input["~standard"].jsonSchema.input())]),
  )
}

export const surfaceOf = async (root: string): Promise<{ surface: Surface; undocumented: Array<string> }> => {
  const entries = [root, join(root, "packages/platform")].flatMap(entriesOf)
  const { surface, undocumented } = declarationsOf(entries, root)
  return { surface: { ...folded(surface), ...commandsOf(root), ...(await toolsOf(root)) }, undocumented }
}
