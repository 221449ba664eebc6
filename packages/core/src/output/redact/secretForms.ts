// The spellings under which a secret can appear in output. They are made one at a time, since each can take megabytes.

export interface Form {
  readonly text: string
  /** For base64, which may be broken into lines between its groups of four: how far into a group it begins. */
  readonly phase?: number
}

/** Encoded forms of anything shorter would match innocent output. */
const shortestEncoded = 8

const inBothAlphabets = (base64: string, phase: number): ReadonlyArray<Form> =>
  [base64, base64.replaceAll("+", "-").replaceAll("/", "_")].map((text) => ({ text, phase }))

function* base64Forms(bytes: Buffer): Generator<Form> {
  yield* inBothAlphabets(bytes.toString("base64"), 0)
  yield* inBothAlphabets(Buffer.concat([bytes, Buffer.from("\n")]).toString("base64"), 0)
  yield { text: bytes.toString("base64url"), phase: 0 }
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

const spellings: ReadonlyArray<Encode> = [(text) => text, (text) => text.replaceAll("\r\n", "\n")]

const encodings: ReadonlyArray<Encode> = [
  asHex,
  (text) => asHex(text).toUpperCase(),
  encodeURIComponent,
  encodeURI,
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
  (text) => text.replace(/[ !"$&'()*,;<>?[\\\]^`{|}]/g, "\\$&"),
]

/** A long value is encoded in these parts, which divide neither a character nor a line end. */
const parts = /[^]{1,16384}(?:(?<=\r)\n)?/gu

/**
 * The value and its encodings, each also as a terminal would print its line ends. Some may be equal, and none is empty.
 * It gives `undefined` wherever its reader could pause.
 */
export function* secretForms(secret: string): Generator<Form | undefined> {
  for (const value of new Set([secret.toWellFormed(), secret.toWellFormed().trim()])) {
    if (value === "") continue
    const [bytes, pieces] = [Buffer.from(value), value.match(parts) ?? []]
    for (const encode of bytes.length < shortestEncoded ? spellings : [...spellings, ...encodings]) {
      let [text, printed] = ["", ""]
      for (const piece of pieces) {
        const encoded = encode(piece)
        text += encoded
        printed += encoded.replaceAll("\n", "\r\n")
        yield undefined
      }
      yield { text }
      if (printed.length > text.length) yield { text: printed }
    }
    if (bytes.length >= shortestEncoded) yield* base64Forms(bytes)
  }
}
