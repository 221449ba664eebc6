// JSON as people write it, with comments and trailing commas. The scanner loads on first use. The library's own parser
// is not used, since it cannot pause, and goes on after an error.
import type { JSONScanner } from "jsonc-parser"
import { Effect } from "effect"
import { exportsOf } from "../../output/screen/exportsOf.ts"
import { inSlices, type Steps } from "../../model/steps.ts"
import { mostNames } from "../../model/shape.ts"

type Path = ReadonlyArray<string | number>

/** A value, where it begins, and the same for its entries. */
export interface Node {
  readonly value: unknown
  readonly offset: number
  readonly children?: ReadonlyMap<string | number, Node>
}

export interface SyntaxProblem {
  readonly offset: number
  readonly problem: string
  /** The value at fault, if the text is well-formed up to there. */
  readonly path?: Path
}

export interface Parsed {
  readonly root: Node
  /** The first name that an object has twice. JSON lets the last of them win, without a word. */
  readonly repeat: SyntaxProblem | undefined
}

/** The scanner's `SyntaxKind` and `ScanError`, which cannot be imported, since they are constant enums. */
const [OPEN_OBJECT, CLOSE_OBJECT, OPEN_LIST, CLOSE_LIST, COMMA, COLON] = [1, 2, 3, 4, 5, 6]
const [NULL, TRUE, FALSE, STRING, NUMBER, UNKNOWN, END] = [7, 8, 9, 10, 11, 16, 17]
const scanProblems = [
  undefined,
  'the comment has no "*/"',
  "the string has no closing quote on its line",
  "it is not JSON",
  String.raw`\u needs four hexadecimal digits`,
  String.raw`JSON has no such escape. Write \u001b for Escape, and \\ for a backslash`,
  String.raw`a string holds a control character. Write it as an escape, such as \t`,
]
const unknownSymbol = "this is not JSON. Names and strings go in straight double quotes, and comments start with //"

const most = { names: mostNames, entries: 250_000, values: 1_000_000, depth: 500 }

/** Calls `fail` at the first problem. */
function* parse(scanner: JSONScanner, fail: (problem: SyntaxProblem) => never): Steps<Parsed> {
  const path: Array<string | number> = []
  let repeat: SyntaxProblem | undefined
  let [token, values, nextPause] = [0, 0, 0]
  const expect = (isMet: boolean, problem: string): void =>
    isMet ? undefined : fail({ offset: scanner.getTokenOffset(), problem })
  /** Goes to the next token that is neither a blank nor a comment, and says which kind it is. */
  const advance = (): number => {
    do {
      token = scanner.scan()
      const problem = scanProblems[scanner.getTokenError()]
      expect(problem === undefined && token !== UNKNOWN, problem ?? unknownSymbol)
    } while (token > NUMBER && token !== END)
    return token
  }

  function* nodeHere(): Steps<Node> {
    const [offset, kind, text] = [scanner.getTokenOffset(), token, scanner.getTokenValue()]
    if (++values > most.values) fail({ offset, problem: `it has more than ${most.values} values` })
    if (offset > nextPause) yield void (nextPause = offset + 1024)
    if (kind === OPEN_OBJECT || kind === OPEN_LIST) return yield* collection(offset, kind === OPEN_OBJECT)
    expect(kind >= NULL && kind <= NUMBER, "expected a value")
    expect(kind !== NUMBER || !Number.isNaN(Number(text)), "this is not a number")
    advance()
    const literals = { [NULL]: null, [TRUE]: true, [FALSE]: false }
    return { offset, value: kind === STRING ? text : kind === NUMBER ? Number(text) : literals[kind] }
  }

  function* collection(offset: number, isObject: boolean): Steps<Node> {
    if (path.length > most.depth) fail({ offset: 0, problem: "it is nested too deeply" })
    const [close, limit] = isObject ? [CLOSE_OBJECT, most.names] : [CLOSE_LIST, most.entries]
    const value: Record<string | number, unknown> = isObject ? Object.create(null) : []
    const children = new Map<string | number, Node>()
    advance()
    for (let count = 0; token !== close && token !== END; count++) {
      expect(count > 0 || token !== COMMA, "expected a value")
      expect(count === 0 || token === COMMA, 'expected "," before this')
      if (count > 0 && advance() === close) break
      const name = isObject ? scanner.getTokenValue() : count
      if (isObject) {
        expect(token === STRING, "expected a name in double quotes")
        expect(advance() === COLON, 'expected ":"')
        advance()
      }
      if (count === limit) fail({ offset, path, problem: `it has more than ${limit} entries` })
      path.push(name)
      const child = yield* nodeHere()
      if (children.has(name))
        repeat ??= { offset: child.offset, path: [...path], problem: "it is given twice, so remove one" }
      path.pop()
      children.set(name, child)
      value[name] = child.value
    }
    expect(token === close, isObject ? 'expected "}"' : 'expected "]"')
    advance()
    return { value, offset, children }
  }

  if (advance() === END) fail({ offset: 0, problem: "it is empty" })
  const root = yield* nodeHere()
  expect(token === END, "expected nothing more after the closing brace")
  return { root, repeat }
}

/**
 * esbuild cannot see the imports of jsonc-parser's main build, and its ES build loads only in a bundle, so both are
 * tried.
 */
const importJsonc = Effect.promise(() =>
  import("jsonc-parser").catch(
    async () => (await import("jsonc-parser/lib/esm/main.js")) as unknown as typeof import("jsonc-parser"),
  ),
)

export const parseJsonc = Effect.fnUntraced(function* (text: string): Effect.fn.Return<Parsed, SyntaxProblem> {
  const { createScanner } = exportsOf(yield* importJsonc)
  let found: SyntaxProblem | undefined
  const fail = (problem: SyntaxProblem): never => {
    found = problem
    throw new Error(problem.problem)
  }
  return yield* Effect.catchDefect(
    inSlices(() => parse(createScanner(text), fail)),
    (defect) => (found === undefined ? Effect.die(defect) : Effect.fail(found)),
  )
})
