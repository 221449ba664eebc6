// The spellings under which a secret can appear in output. They are made one at a time, since each can take megabytes.
import { attempt } from "../../model/attempt.ts"

/**
 * How the output may differ from a form. With `"words"`, each space stands for any run of blanks and line ends. A number
 * is for base64, which may be broken into lines between its groups of four, and says how far into a group it begins.
 */
export type FormLayout = "words" | number | undefined

export interface SecretForm {
  readonly text: string
  readonly layout?: FormLayout
}

/** Base64 and hex of anything shorter would match innocent output. */
const shortestEncoded = 6

/** A shorter line of a secret, such as `}`, is masked only together with the others. */
const shortestLine = 8

/** The lines of a longer secret would leave a search nothing to skip, and laying it out as JSON could stall the host. */
const longestRearranged = 64 * 1024

const inBothAlphabets = (base64: string, phase: number): ReadonlyArray<SecretForm> =>
  [base64, base64.replaceAll("+", "-").replaceAll("/", "_")].map((text) => ({ text, layout: phase }))

function* base64Forms(bytes: Buffer): Generator<SecretForm> {
  yield* inBothAlphabets(bytes.toString("base64"), 0)
  yield* inBothAlphabets(Buffer.concat([bytes, Buffer.from("\n")]).toString("base64"), 0)
  yield { text: bytes.toString("base64url"), layout: 0 }
  // Inside a longer text a value has one of three spellings. Its edges depend on its neighbours, and are cut.
  for (const offset of [0, 1, 2]) {
    const [start, end] = [Math.ceil((offset * 4) / 3), Math.floor(((offset + bytes.length) * 4) / 3)]
    const shifted = Buffer.concat([Buffer.alloc(offset), bytes])
    yield* inBothAlphabets(shifted.toString("base64").slice(start, end), start)
  }
}

const hexOf = (character: string, digits: number): string => character.charCodeAt(0).toString(16).padStart(digits, "0")

type Encode = (text: string) => string

const strictly: Encode = (text) =>
  encodeURIComponent(text).replace(/[!'()*]/g, (character) => `%${hexOf(character, 2).toUpperCase()}`)
const asJson: Encode = (text) => JSON.stringify(text).slice(1, -1)
const asUnicode: Encode = (character) => `\\u${hexOf(character, 4)}`
const asHex: Encode = (text) => Buffer.from(text).toString("hex")
const asOctal: Encode = (text) =>
  Array.from(Buffer.from(text), (byte) => `\\${byte.toString(8).padStart(3, "0")}`).join("")
/** What stands between `$'` and `'`. */
const asAnsiC: Encode = (text) => asJson(text).replaceAll('\\"', '"').replaceAll("'", "\\'")

const asItIs: Encode = (text) => text

const hexes: ReadonlyArray<Encode> = [asHex, (text) => asHex(text).toUpperCase()]

/** These only replace some characters, so they match no more innocent output than the value does, however short it is. */
const spellings: ReadonlyArray<Encode> = [
  asItIs,
  (text) => text.replaceAll("\r\n", "\n"),
  encodeURIComponent,
  encodeURI,
  // As the password of a `URL`.
  (text) => encodeURIComponent(text).replace(/%2[456BC]/g, decodeURIComponent),
  (text) => new URLSearchParams({ v: text }).toString().slice("v=".length),
  strictly,
  (text) => strictly(text).replaceAll("%20", "+"),
  (text) => strictly(text).replaceAll("%2F", "/"),
  (text) => strictly(text).replace(/(?:%..)+/g, (escapes) => escapes.toLowerCase()),
  asJson,
  (text) => asJson(text).replaceAll("/", "\\/"),
  (text) => asJson(text).replace(/[^\x00-\x7f]/g, asUnicode),
  (text) => asJson(text).replace(/[<>&]/g, asUnicode),
  // As `set -x` and `printf %q` write it.
  (text) => text.replaceAll("'", "'\\''"),
  (text) => text.replaceAll("'", `'"'"'`),
  asAnsiC,
  (text) => asAnsiC(text).replace(/[^ -~]+/g, asOctal),
  (text) => text.replace(/[ !"$&'()*,;<>?[\\\]^`{|}]/g, "\\$&"),
]

const asWords = (text: string): SecretForm => ({ text: text.replace(/[ \t\r\n]{2,}|[\t\r\n]/g, " "), layout: "words" })

/** What is left of a value after `echo $VALUE`, an indent, `jq`, or a prefix on each line. */
function* rearrangedForms(value: string): Generator<SecretForm> {
  if (/[\t\r\n]| {2}/.test(value)) yield asWords(value)
  if (value.length > longestRearranged) return
  for (const indent of /^[[{]/.test(value) ? [0, 1] : []) {
    const text = attempt(() => JSON.stringify(JSON.parse(value), undefined, indent))
    if (text !== undefined) yield indent === 0 ? { text } : asWords(text)
  }
  for (const [line] of value.matchAll(/[^\r\n]+/g)) {
    const text = line.trim()
    // A line that only opens a block of JSON or YAML holds no value.
    if (text !== value && Buffer.byteLength(text) >= shortestLine && !/: ?[[{|]?$/.test(text)) yield { text }
  }
}

/** The value and its encodings, each also as a terminal would print its line ends. Some may be equal, and none is empty. */
export function* secretForms(secret: string): Generator<SecretForm> {
  for (const value of new Set([secret.toWellFormed(), secret.toWellFormed().trim()])) {
    if (value === "") continue
    const bytes = Buffer.from(value)
    for (const encode of bytes.length < shortestEncoded ? spellings : [...spellings, ...hexes]) {
      const text = encode(value)
      if (text === value && encode !== asItIs) continue
      yield { text }
      if (text.includes("\n")) yield { text: text.replaceAll("\n", "\r\n") }
    }
    if (bytes.length >= shortestEncoded) yield* base64Forms(bytes)
  }
  yield* rearrangedForms(secret.toWellFormed().trim())
}
