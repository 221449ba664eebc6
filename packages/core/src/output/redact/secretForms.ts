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

function* urlForms(value: string): Generator<string> {
  const component = encodeURIComponent(value)
  yield component
  yield encodeURI(value)
  yield new URLSearchParams({ v: value }).toString().slice("v=".length)
  const strict = component.replace(/[!'()*]/g, (character) => `%${hexOf(character, 2).toUpperCase()}`)
  yield strict
  yield strict.replaceAll("%20", "+")
  yield strict.replaceAll("%2F", "/")
  yield strict.replace(/(?:%..)+/g, (escapes) => escapes.toLowerCase())
}

function* jsonForms(value: string): Generator<string> {
  const json = JSON.stringify(value).slice(1, -1)
  yield json
  yield json.replaceAll("/", "\\/")
  for (const escaped of [/[^\x00-\x7f]/g, /[<>&]/g]) {
    yield json.replace(escaped, (character) => `\\u${hexOf(character, 4)}`)
  }
}

function* textForms(value: string, bytes: Buffer): Generator<string> {
  yield value
  yield value.replaceAll("\r\n", "\n")
  if (bytes.length < shortestEncoded) return
  yield bytes.toString("hex")
  yield bytes.toString("hex").toUpperCase()
  yield* urlForms(value)
  yield* jsonForms(value)
  // As `set -x` and `printf %q` write it.
  yield value.replaceAll("'", "'\\''")
  yield value.replace(/[ !"$&'()*,;<>?[\\\]^`{|}]/g, "\\$&")
}

/** The value and its encodings, each also as a terminal would print its line ends. Some may be equal, and none is empty. */
export function* secretForms(secret: string): Generator<Form> {
  for (const value of new Set([secret.toWellFormed(), secret.toWellFormed().trim()])) {
    if (value === "") continue
    const bytes = Buffer.from(value)
    for (const text of textForms(value, bytes)) {
      yield { text }
      if (text.includes("\n")) yield { text: text.replaceAll("\n", "\r\n") }
    }
    if (bytes.length >= shortestEncoded) yield* base64Forms(bytes)
  }
}
