// Finds the stretches of output that are no text at all, such as an archive that was written to stdout.

/** Text in the wrong encoding has replacement characters too, but none of these controls. */
const controls = String.raw`\x01-\x06\x10-\x1a\x1c-\x1f`
const odd = String.raw`\0${controls}\ufffd`

/** Suspicious characters that are this close belong to one stretch. */
const near = 24
const longestUndecided = 4096

/** Whether text after binary data is surely no part of it. Compressed data has printable patterns, but no sentences. */
export const endsBinary = (text: string): boolean =>
  text.length > longestUndecided || (text.length > near && text.includes(" ") && text.includes("\n"))

const stretch = new RegExp(`[${odd}]+(?:[^${odd}]{1,${near}}[${odd}]+)*`, "g")
const manyControls = new RegExp(`^(?:[^${controls}]*[${controls}]){3}`)
const manyInvalid = /^(?:[^\ufffd]*\ufffd){4}/

export const binaryLine = "[... binary data ...]"

/** The texts before, between and after binary stretches. `continues` says that one ended just before this text. */
export const aroundBinary = (text: string, continues: boolean): Array<string> => {
  if (!continues && !text.includes("\ufffd")) return [text]
  const texts: Array<string> = []
  let from = 0
  for (const { 0: found, index } of text.matchAll(stretch)) {
    const joins = (continues || texts.length > 0) && !endsBinary(text.slice(from, index))
    if (!joins && !(manyControls.test(found) && manyInvalid.test(found))) continue
    texts.push(joins ? "" : text.slice(from, index))
    from = index + found.length
  }
  return [...texts, text.slice(from)]
}
