// JSON as people write it, with comments and trailing commas. The parser loads on first use.
import type { JSONPath, JSONVisitor, Node } from "jsonc-parser"
import { Effect } from "effect"
import { attempt } from "../../common/attempt.ts"
import { exportsOf } from "../../common/exportsOf.ts"
import { mostNames } from "../../model/shape.ts"

const syntaxProblems: Readonly<Record<string, string>> = {
  InvalidSymbol: "this is not JSON. Names and strings go in straight double quotes, and comments start with //",
  InvalidNumberFormat: "this is not a number",
  PropertyNameExpected: "expected a name in double quotes",
  ValueExpected: "expected a value",
  ColonExpected: 'expected ":"',
  CommaExpected: 'expected "," before this',
  CloseBraceExpected: 'expected "}"',
  CloseBracketExpected: 'expected "]"',
  EndOfFileExpected: "expected nothing more after the closing brace",
  UnexpectedEndOfComment: 'the comment has no "*/"',
  UnexpectedEndOfString: "the string has no closing quote on its line",
  InvalidUnicode: String.raw`\u needs four hexadecimal digits`,
  InvalidEscapeCharacter: String.raw`JSON has no such escape. Write \u001b for Escape, and \\ for a backslash`,
  InvalidCharacter: String.raw`a string holds a control character. Write it as an escape, such as \t`,
}

export interface Parsed {
  readonly root: Node
  readonly value: unknown
}

export interface SyntaxProblem {
  readonly offset: number
  readonly problem: string
  /** The list or object at fault, if the problem is its size. */
  readonly path?: JSONPath
}

type Jsonc = typeof import("jsonc-parser")

const options = { allowTrailingComma: true, allowEmptyContent: true }
const most = { names: mostNames, entries: 250_000, values: 1_000_000 }
const tooDeep: SyntaxProblem = { offset: 0, problem: "it is nested too deeply" }

/** The parser goes on after an error and builds all that it finds, so a pass that can be broken off comes first. */
const firstProblem = (jsonc: Jsonc, text: string): SyntaxProblem | undefined => {
  let found: SyntaxProblem | undefined
  const stop = (problem: SyntaxProblem): never => {
    found = problem
    throw new Error(problem.problem)
  }
  /** The lists and objects that are open, and how many entries each has had. */
  const open: Array<{ readonly offset: number; readonly most: number; count: number }> = []
  let values = 0
  const count = (offset: number, path: () => JSONPath): void => {
    if (++values > most.values) stop({ offset, problem: `it has more than ${most.values} values` })
    const parent = open.at(-1)
    if (parent === undefined || ++parent.count <= parent.most) return
    stop({ offset: parent.offset, path: path().slice(0, -1), problem: `it has more than ${parent.most} entries` })
  }
  const begin =
    (most: number): NonNullable<JSONVisitor["onObjectBegin"]> =>
    (offset, _length, _line, _column, path) => {
      count(offset, path)
      open.push({ offset, most, count: 0 })
    }
  const visitor: JSONVisitor = {
    onObjectBegin: begin(most.names),
    onArrayBegin: begin(most.entries),
    onObjectEnd: () => void open.pop(),
    onArrayEnd: () => void open.pop(),
    onLiteralValue: (_value, offset, _length, _line, _column, path) => count(offset, path),
    onError: (error, offset) =>
      stop({ offset, problem: syntaxProblems[jsonc.printParseErrorCode(error)] ?? "it is not JSON" }),
  }
  if (attempt(() => jsonc.visit(text, visitor, options)) === undefined) return found ?? tooDeep
  return values === 0 ? { offset: 0, problem: "it is empty" } : undefined
}

export const parseJsonc = Effect.fnUntraced(function* (text: string): Effect.fn.Return<Parsed, SyntaxProblem> {
  const jsonc = exportsOf(yield* Effect.promise(() => import("jsonc-parser")))
  const problem = firstProblem(jsonc, text)
  if (problem !== undefined) return yield* Effect.fail(problem)
  const parsed = attempt((): Parsed | undefined => {
    const root = jsonc.parseTree(text, [], options)
    return root && { root, value: jsonc.getNodeValue(root) }
  })
  return parsed ?? (yield* Effect.fail(tooDeep))
})
