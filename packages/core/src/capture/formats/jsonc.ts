// JSON as people write it, with comments and trailing commas. The parser loads on first use.
import type { Node, ParseError } from "jsonc-parser"
import { Effect, Result } from "effect"
import { exportsOf } from "../../common/exportsOf.ts"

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
}

/** Such as "line 3, column 5". */
export const placeIn = (text: string, offset: number): string => {
  const lines = text.slice(0, offset).split(/\r\n?|\n/)
  return `line ${lines.length}, column ${(lines.at(-1) ?? "").length + 1}`
}

export const parseJsonc = Effect.fnUntraced(function* (text: string): Effect.fn.Return<Parsed, SyntaxProblem> {
  const jsonc = exportsOf(yield* Effect.promise(() => import("jsonc-parser")))
  const errors: Array<ParseError> = []
  const parsed = Result.try((): Parsed | undefined => {
    const root = jsonc.parseTree(text, errors, { allowTrailingComma: true, allowEmptyContent: true })
    return root && errors.length === 0 ? { root, value: jsonc.getNodeValue(root) } : undefined
  })
  const [first] = errors
  if (first !== undefined) {
    const problem = syntaxProblems[jsonc.printParseErrorCode(first.error)] ?? "it is not JSON"
    return yield* Effect.fail({ offset: first.offset, problem })
  }
  if (Result.isFailure(parsed)) return yield* Effect.fail({ offset: 0, problem: "it is nested too deeply" })
  return parsed.success ?? (yield* Effect.fail({ offset: 0, problem: "it is empty" }))
})
