// Keeps a reply within the bytes that a result may have.
import type { Reply } from "./Reply.ts"

/** The bytes that a reply may have beyond `outputBytes`, for the headings within its output. */
const slack = 1024

/** Cuts a reply that has no bound of its own to its head and its tail. */
export const fit = (reply: Reply, outputBytes: number): Reply => {
  const { output = "", truncated } = reply
  if (truncated !== undefined || Buffer.byteLength(output) <= outputBytes + slack) return reply
  const bytes = Buffer.from(output)
  const half = Math.floor((outputBytes + slack) / 2)
  const gap = `\n[... ${bytes.length - 2 * half} bytes cut; ask for less at a time ...]\n`
  return {
    ...reply,
    output: bytes.toString("utf8", 0, half) + gap + bytes.toString("utf8", bytes.length - half),
    truncated: true,
  }
}

/** How many of the first messages fit. The first is always given, however long it is. */
export const howManyFit = (messages: ReadonlyArray<string>, outputBytes: number): number => {
  let used = 0
  const over = messages.findIndex((text) => (used += Buffer.byteLength(text)) > outputBytes)
  return over < 0 ? messages.length : Math.max(1, over)
}
