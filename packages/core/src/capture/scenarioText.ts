// Scenarios as people write them: JSON that may have comments and trailing commas.
import type { Node, ParseError } from "jsonc-parser"
import { Effect } from "effect"
import { InvalidOptions } from "../errors.ts"
import { exportsOf } from "../output/emulator.ts"
import { ceilings } from "./model.ts"
import { invalidAt, readScenario, type Scenario } from "./scenario.ts"
import type { Path } from "./shape.ts"

const syntaxProblems: Readonly<Record<string, string>> = {
  InvalidSymbol: "this is not JSON. Names and strings go in straight double quotes, and comments start with //",
  InvalidNumberFormat: "this is not a number",
  PropertyNameExpected: "expected a name in double quotes",
  ValueExpected: "expected a value",
  ColonExpected: 'expected ":"',
  CommaExpected: 'expected "," before this',
  CloseBraceExpected: 'expected "}"',
  CloseBracketExpected: 'expected "]"',
  EndOfFileExpected: "expected nothing more after the scenario",
  UnexpectedEndOfComment: 'the comment has no "*/"',
  UnexpectedEndOfString: "the string has no closing quote on its line",
  InvalidUnicode: String.raw`\u needs four hexadecimal digits`,
  InvalidEscapeCharacter: String.raw`JSON has no such escape. Write \u001b for Escape, and \\ for a backslash`,
  InvalidCharacter: String.raw`a string holds a control character. Write it as an escape, such as \t`,
}

const childrenOf = (node: Node): ReadonlyArray<readonly [string | number, Node]> =>
  (node.children ?? []).map((child, index) => {
    const [name, value = child] = node.type === "object" ? (child.children ?? []) : []
    return [name === undefined ? index : String(name.value), value]
  })

/** JSON lets the last of two equal names win, without a word. */
const repeatedName = (node: Node, path: Path): readonly [Path, Node] | undefined => {
  const seen = new Set<string | number>()
  for (const [name, child] of childrenOf(node)) {
    const found = seen.has(name) ? ([[...path, name], child] as const) : repeatedName(child, [...path, name])
    if (found !== undefined) return found
    seen.add(name)
  }
  return undefined
}

/** As far as the path leads. */
const nodeAt = (node: Node, [first, ...rest]: Path): Node => {
  const [, child] = childrenOf(node).find(([name]) => name === first) ?? []
  return child === undefined ? node : nodeAt(child, rest)
}

export const parseScenario = Effect.fnUntraced(function* (given: string): Effect.fn.Return<Scenario, InvalidOptions> {
  if (given.length > ceilings.scenarioFileBytes) {
    return yield* invalidAt([], `it is over the ceiling of ${ceilings.scenarioFileBytes / 2 ** 20} MiB`)
  }
  const jsonc = exportsOf(yield* Effect.promise(() => import("jsonc-parser")))
  const text = given.replace(/^\uFEFF/, "")
  const complain = (offset: number, path: Path, problem: string): InvalidOptions => {
    const lines = text.slice(0, offset).split(/\r\n?|\n/)
    const { field } = invalidAt(path, problem)
    const place = `line ${lines.length}, column ${(lines.at(-1) ?? "").length + 1}`
    return new InvalidOptions({ field, message: `Invalid ${field} (${place}): ${problem}.` })
  }

  const errors: Array<ParseError> = []
  const { root, value, repeated } = yield* Effect.try({
    try: () => {
      const root = jsonc.parseTree(text, errors, { allowTrailingComma: true, allowEmptyContent: true })
      const sound = root !== undefined && errors.length === 0
      return { root, value: sound && jsonc.getNodeValue(root), repeated: sound ? repeatedName(root, []) : undefined }
    },
    catch: () => invalidAt([], "it is nested too deeply"),
  })
  const [error] = errors
  if (error !== undefined) {
    return yield* complain(error.offset, [], syntaxProblems[jsonc.printParseErrorCode(error.error)] ?? "it is not JSON")
  }
  if (root === undefined) return yield* invalidAt([], 'it is empty. The smallest is { "executable": "/bin/cat" }')
  if (repeated !== undefined)
    return yield* complain(repeated[1].offset, repeated[0], "it is given twice, so remove one")
  return yield* readScenario(value, (path, problem) => complain(nodeAt(root, path).offset, path, problem))
})
