// JSON as people write it, with comments and trailing commas. jsonc-parser reads it, and is loaded on first use.
import type { JSONPath, JSONVisitor } from "jsonc-parser"
import { Effect } from "../../effect.ts"
import { exportsOf } from "../../engine/ownFiles.ts"

export interface JsonDocument {
  readonly value: unknown
  /** Where the value at this path begins in the text. If there is no such value, its nearest parent counts. */
  readonly offsetOf: (path: JSONPath) => number
}

export class JsonSyntaxError extends Error {
  readonly offset: number
  readonly path: JSONPath

  constructor(problem: string, offset: number, path: JSONPath = []) {
    super(problem)
    this.offset = offset
    this.path = path
  }
}

/** By the names that jsonc-parser has for them. */
const problems: Readonly<Record<string, string>> = {
  InvalidSymbol: "this is not JSON. Names and strings go in straight double quotes, and comments start with //",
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

type JsoncParser = typeof import("jsonc-parser")

/**
 * esbuild cannot see the imports of jsonc-parser's main build, and its ES build loads only in a bundle, so both are
 * tried.
 */
const loadLibrary: Effect.Effect<JsoncParser> = Effect.promise(() =>
  import("jsonc-parser")
    .catch(async () => (await import("jsonc-parser/lib/esm/main.js")) as unknown as JsoncParser)
    .then(exportsOf),
)

/** `parseTree` would go on after an error, and would let the last of two equal names win. This throws at the first. */
const strictVisitor = ({ printParseErrorCode }: JsoncParser): JSONVisitor => {
  const namesOfOpenObjects: Array<Set<string>> = []
  return {
    onObjectBegin: () => void namesOfOpenObjects.push(new Set()),
    onObjectEnd: () => void namesOfOpenObjects.pop(),
    onObjectProperty: (name, offset, _length, _line, _column, path) => {
      const names = namesOfOpenObjects.at(-1)
      if (names?.has(name)) throw new JsonSyntaxError("it is given twice, so remove one", offset, [...path(), name])
      names?.add(name)
    },
    onError: (code, offset) => {
      throw new JsonSyntaxError(problems[printParseErrorCode(code)] ?? "this is not a number", offset)
    },
  }
}

const parse = (library: JsoncParser, text: string): JsonDocument => {
  const options = { allowTrailingComma: true, allowEmptyContent: true }
  library.visit(text, strictVisitor(library), options)
  const root = library.parseTree(text, [], options)
  if (root === undefined) throw new JsonSyntaxError("it is empty", 0)
  const offsetOf = (path: JSONPath): number =>
    library.findNodeAtLocation(root, path)?.offset ?? offsetOf(path.slice(0, -1))
  return { value: library.getNodeValue(root), offsetOf }
}

export const parseJsonc = (text: string): Effect.Effect<JsonDocument, JsonSyntaxError> =>
  Effect.flatMap(loadLibrary, (library) =>
    Effect.try({
      try: () => parse(library, text),
      // The parser itself throws only when its recursion overflows the stack.
      catch: (error) => (error instanceof JsonSyntaxError ? error : new JsonSyntaxError("it is nested too deeply", 0)),
    }),
  )

/** The line and the column of an offset in a text, both counted from 1. */
export const positionOf = (text: string, offset: number): { readonly line: number; readonly column: number } => {
  let line = 1
  let lineStart = 0
  for (const { index, 0: lineEnd } of text.slice(0, offset).matchAll(/\r\n?|\n/g)) {
    line++
    lineStart = index + lineEnd.length
  }
  return { line, column: offset - lineStart + 1 }
}

/** Such as "line 3, column 5". */
export const describePosition = (text: string, offset: number): string => {
  const { line, column } = positionOf(text, offset)
  return `line ${line}, column ${column}`
}
