// Escapes text from jobs and hosts, so that it can neither control the reader's terminal nor reorder the text beside
// it.

export const controlCharacters = /[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu

const codeOf = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`

/** Spells out each such character, on one line. */
export const escapeControls = (text: string): string =>
  text.replace(
    controlCharacters,
    (character) => ({ "\n": "\\n", "\r": "\\r", "\t": "\\t" })[character] ?? codeOf(character),
  )

/** `JSON.stringify` leaves some of them as they are. The value is the same once it is parsed. */
export const escapedJson = (value: unknown): string =>
  JSON.stringify(value, null, 2).replace(controlCharacters, (character) =>
    character === "\n" ? character : codeOf(character),
  )
