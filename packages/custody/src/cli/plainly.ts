// Text from jobs and hosts, made unable to steer the reader's terminal or to reorder what stands beside it.

export const steering = /[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu

const codeOf = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`

/** Spells out each such character, on one line. */
export const plainly = (text: string): string =>
  text.replace(steering, (character) => ({ "\n": "\\n", "\r": "\\r", "\t": "\\t" })[character] ?? codeOf(character))

/** `JSON.stringify` leaves some of them as they are. The value is the same once it is parsed. */
export const plainJson = (value: unknown): string =>
  JSON.stringify(value, null, 2).replace(steering, (character) => (character === "\n" ? character : codeOf(character)))
