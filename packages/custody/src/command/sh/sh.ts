import { Effect, Predicate, Redacted } from "../../effect.ts"
import type { InvalidOptions } from "../../model/errors.ts"
import { hazardOf } from "./hazards.ts"
import { revealed } from "../../model/options.ts"
import { type Construct, hole, type Placement, placements } from "./placement.ts"
import { invalid, isSystemString } from "../../model/validate.ts"

const TypeId = Symbol.for("effect-custody/Script")

type ScriptWord = string | number | bigint | Redacted.Redacted<string>

/** What `sh` takes between its pieces. A bare list is one word for each member, and another `sh` value is script. */
export type ScriptValue = ScriptWord | ReadonlyArray<ScriptWord> | Script

/** The opaque value of `sh`. */
export interface Script {
  readonly [TypeId]: Redacted.Redacted<{
    readonly pieces: ReadonlyArray<string>
    readonly values: ReadonlyArray<ScriptValue>
  }>
}

export const isScript = (input: unknown): input is Script => Predicate.hasProperty(input, TypeId)

/**
 * A shell script whose interpolations stay text. They never become part of the script, and are refused in the few places
 * where a shell evaluates text, such as arithmetic and `eval`. A `Redacted` is also kept out of the shell's arguments.
 *
 * @example
 * ```ts
 * shell.run(sh`grep -r -e ${userText} ${folders} | head`)
 * ```
 */
export const sh = (pieces: TemplateStringsArray, ...values: ReadonlyArray<ScriptValue>): Script => ({
  // Backslashes are the shell's, except the two that a template needs in order to hold "`" and "${" at all.
  [TypeId]: Redacted.make({
    pieces: pieces.raw.map((piece) => piece.replace(/\\(`|\$(?=\{)|\\)/g, (all, next) => (next === "\\" ? all : next))),
    values,
  }),
})

export interface Value {
  readonly text: string
  /** Whether it is a `Redacted`, or was joined from a list that holds one. */
  readonly isSecret: boolean
}

export interface Compiled {
  /** Refers to the values by `variableName`. */
  readonly text: string
  readonly values: ReadonlyArray<Value>
  readonly secrets: ReadonlyArray<string>
  /** For people: the script with its values in place. `quote` shows those that stand bare. */
  readonly display: (quote: (value: string) => string) => string
}

export const variableName = (index: number): string => `__custody_${index}`

/** How a variable is written so that it is one word, or one part of the quotes that it is in. */
const reference = (name: string, inside: Construct | undefined): string => {
  const expansion = `\${${name}}`
  if (inside === "comment") return ""
  if (inside === "single" || inside === "ansi") return `'"${expansion}"${inside === "ansi" ? "$" : ""}'`
  return inside === "double" || inside === "heredoc" || inside === "arithmetic" ? expansion : `"${expansion}"`
}

const isBare = (inside: Construct | undefined): boolean => inside === "commands" || inside === "list"

const flatten = (script: Script, holes: Array<ReadonlyArray<unknown>>): string => {
  const { pieces, values } = Redacted.value(script[TypeId])
  return pieces.reduce((text, piece, index) => {
    const value = values[index - 1]
    if (isScript(value)) return text + flatten(value, holes) + piece
    holes.push(Array.isArray(value) ? value : [value])
    return text + hole + piece
  })
}

const isWholeNumber = (text: string): boolean => /^-?\d+$/.test(text)

/** After `NAME=` or as a redirection's target, a list's second word would be a command or an argument. */
const takesWords = (place: Placement | undefined): boolean => {
  const site = place?.sites.at(-1)
  return isBare(place?.constructs.at(-1)) && site?.before === "" && site.word.redirection === undefined
}

export const compile = Effect.fnUntraced(function* (script: Script): Effect.fn.Return<Compiled, InvalidOptions> {
  const holes: Array<ReadonlyArray<unknown>> = []
  const template = flatten(script, holes)
  const places = placements(template)
  if (places.length !== holes.length) return yield* invalid("command", "a script cannot hold a NUL character")
  const hazards = places.map(hazardOf)
  const values: Array<Value> = []
  const secrets: Array<string> = []
  const indexes: Array<Array<number>> = []

  for (const [position, words] of holes.entries()) {
    const refuse = (problem: string): InvalidOptions =>
      invalid("command", `value ${position + 1} of the sh template ${problem}`)
    const hazard = hazards[position]
    const texts: Array<string> = []
    for (const word of words) {
      const plain = revealed(word)
      const text = Predicate.isBigInt(plain) || Number.isFinite(plain) ? String(plain) : plain
      if (!isSystemString(text)) return yield* refuse("must be a number, a string without a NUL character, or a list")
      texts.push(text)
      if (Redacted.isRedacted(word)) secrets.push(text)
    }
    // An empty list would let the next value slip into its place.
    if (hazard !== undefined && !(hazard.takesNumbers && texts.length > 0 && texts.every(isWholeNumber))) {
      return yield* refuse(`stands in ${hazard.place}, where it would not stay text`)
    }
    const members = texts.map((text, index): Value => ({ text, isSecret: Redacted.isRedacted(words[index]) }))
    const whole: Value = { text: texts.join(" "), isSecret: members.some(({ isSecret }) => isSecret) }
    indexes.push((takesWords(places[position]) ? members : [whole]).map((value) => values.push(value) - 1))
  }
  const fill = (word: (index: number, inside: Construct | undefined) => string): string =>
    template.split(hole).reduce((text, piece, position) => {
      const words = indexes[position - 1]?.map((index) => word(index, places[position - 1]?.constructs.at(-1)))
      return text + words?.join(" ") + piece
    })
  return {
    text: fill((index, inside) => reference(variableName(index), inside)),
    values,
    secrets,
    display: (quote) => fill((index, inside) => (isBare(inside) ? quote : String)(values[index]?.text ?? "")),
  }
})
