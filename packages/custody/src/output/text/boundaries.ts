// Where bytes may be cut without splitting a UTF-8 character or an escape sequence.

const isContinuation = (byte: number | undefined): boolean => byte !== undefined && (byte & 0xc0) === 0x80

/** The length without a final character that is still incomplete. */
export const wholeCharacters = (bytes: Uint8Array): number => {
  let lead = bytes.length - 1
  while (lead > bytes.length - 3 && isContinuation(bytes[lead])) lead--
  const byte = bytes[lead] ?? 0
  const needed = byte > 0xf4 ? 1 : byte >= 0xf0 ? 4 : byte >= 0xe0 ? 3 : byte >= 0xc2 ? 2 : 1
  return lead + needed > bytes.length ? lead : bytes.length
}

/** The offset after the remains of a character whose start was cut off. */
export const firstCharacter = (bytes: Uint8Array): number => {
  let start = 0
  while (start < 3 && isContinuation(bytes[start])) start++
  return start
}

const longestEscape = 4096
/** An escape sequence that the text ends in the middle of. */
export const openEscape = /\x1b(?:\[[0-?]*[ -/]*|[\]PX^_k][^\x07\x1b\n]*\x1b?|[ -/]*)$/

/** The length without a final character or escape sequence that is still incomplete. */
export const wholeSequences = (bytes: Buffer): number => {
  const from = Math.max(0, bytes.length - longestEscape)
  const open = bytes.includes(0x1b, from) ? openEscape.exec(bytes.toString("latin1", from)) : null
  return open === null ? wholeCharacters(bytes) : from + open.index
}
