// The spellings under which a secret can appear in output.

/** Encoded forms of anything shorter would match innocent output. */
const shortestEncoded = 8

/** Inside a longer base64 text a value has one of three spellings. Its edges depend on its neighbours, and are cut. */
const embeddedBase64 = (bytes: Buffer): ReadonlyArray<string> =>
  [0, 1, 2].map((offset) =>
    Buffer.concat([Buffer.alloc(offset), bytes])
      .toString("base64")
      .slice(Math.ceil((offset * 4) / 3), Math.floor(((offset + bytes.length) * 4) / 3)),
  )

/** The widths at which PEM files and `base64` break their lines. */
const widths = [64, 76]

const broken = (text: string, first: number, width: number): string =>
  first >= text.length
    ? text
    : `${text.slice(0, first)}\n${text.slice(first).replace(new RegExp(`.{${width}}(?=.)`, "g"), "$&\n")}`

/** The spelling of this offset, broken as it would be in each column where it can start. */
const wrapped = (text: string, offset: number): ReadonlyArray<string> =>
  widths.flatMap((width) =>
    Array.from({ length: width / 4 }, (_, group) =>
      broken(text, width - group * 4 - Math.ceil((offset * 4) / 3), width),
    ),
  )

const base64Forms = (bytes: Buffer): ReadonlyArray<string> => {
  const embedded = embeddedBase64(bytes)
  const whole = [bytes, Buffer.concat([bytes, Buffer.from("\n")])].map((value) => value.toString("base64"))
  const standard = [...whole, ...embedded]
  const urlSafe = standard.map((text) => text.replaceAll("+", "-").replaceAll("/", "_"))
  const lines = whole.flatMap((text) => widths.map((width) => broken(text, width, width)))
  return [...standard, ...urlSafe, bytes.toString("base64url"), ...lines, ...embedded.flatMap(wrapped)]
}

const hexOf = (character: string, digits: number): string => character.charCodeAt(0).toString(16).padStart(digits, "0")

const urlForms = (value: string): ReadonlyArray<string> => {
  const component = encodeURIComponent(value)
  const strict = component.replace(/[!'()*]/g, (character) => `%${hexOf(character, 2).toUpperCase()}`)
  return [
    component,
    encodeURI(value),
    new URLSearchParams({ v: value }).toString().slice("v=".length),
    strict,
    strict.replaceAll("%20", "+"),
    strict.replaceAll("%2F", "/"),
    strict.replace(/%../g, (escape) => escape.toLowerCase()),
  ]
}

const jsonForms = (value: string): ReadonlyArray<string> => {
  const json = JSON.stringify(value).slice(1, -1)
  const escaping = (characters: RegExp): string => json.replace(characters, (character) => `\\u${hexOf(character, 4)}`)
  return [json, json.replaceAll("/", "\\/"), escaping(/[^\x00-\x7f]/g), escaping(/[<>&]/g)]
}

/** As `set -x` and `printf %q` write it. */
const shellForms = (value: string): ReadonlyArray<string> => [
  value.replaceAll("'", "'\\''"),
  value.replace(/[ !"$&'()*,;<>?[\\\]^`{|}]/g, "\\$&"),
]

const encodedForms = (value: string): ReadonlyArray<string> => {
  const bytes = Buffer.from(value)
  if (bytes.length < shortestEncoded) return []
  const hex = bytes.toString("hex")
  return [...base64Forms(bytes), hex, hex.toUpperCase(), ...urlForms(value), ...jsonForms(value), ...shellForms(value)]
}

/** The value and its encodings, each also as a terminal would print its line ends. None is empty. */
export const secretForms = (secret: string): ReadonlyArray<string> => {
  const values = new Set([secret.toWellFormed(), secret.toWellFormed().trim()])
  const forms = [...values].flatMap((value) => [value, value.replaceAll("\r\n", "\n"), ...encodedForms(value)])
  return [...new Set(forms.flatMap((form) => [form, form.replaceAll("\n", "\r\n")]))].filter((form) => form !== "")
}
