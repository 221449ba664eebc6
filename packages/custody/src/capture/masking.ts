// Masks secrets that a job's own redaction cannot see: those typed in pieces, and those drawn with the cursor moving.
import { Effect } from "../effect.ts"
import { bytesOf, dataFrame, type Frame } from "../model/Capture.ts"
import { mask, maskBytes, type Secrets, type Span } from "../output/redact/Secrets.ts"
import { unstyled } from "../output/redact/unstyled.ts"
import { escapes } from "../output/text/text.ts"

/** What becomes of each byte. The first byte of a secret is replaced by the mask, and its other bytes are dropped. */
const [KEEP, REPLACE, DROP] = [0, 1, 2]

/** The stream is searched in windows of about this size, so that no one search stalls the host. */
const windowBytes = 256 * 1024

/** Each window begins with at least this much of the one before it, for a secret that lies across the border. */
const overlapBytes = 32 * 1024

/** A secret such as "RED" is found inside the masks themselves, which are left alone. */
const isInsideMask = (bytes: Buffer, [start, end]: Span): boolean =>
  end - start <= mask.length && bytes.subarray(Math.max(0, end - mask.length), start + mask.length).includes(maskBytes)

/** Sets the action for each byte of a secret. It searches the bytes as they are, and again without their escapes. */
const markSecrets = (bytes: Buffer, secrets: Secrets, actions: Buffer): void => {
  const search = (text: Buffer, offsetOf: (index: number) => number): void => {
    for (const [start, end] of secrets.find(text).filter((span) => !isInsideMask(text, span))) {
      actions[offsetOf(start)] ||= REPLACE
      for (let index = start + 1; index < end; index++) actions[offsetOf(index)] = DROP
    }
  }
  search(bytes, (index) => index)
  const visible = bytes.includes(0x1b) ? unstyled(bytes, escapes) : undefined
  if (visible !== undefined) search(visible.bytes, visible.offsetOf)
}

const applyActions = (bytes: Buffer, actions: Buffer): Buffer => {
  const parts: Array<Buffer> = []
  for (let at = 0; at < bytes.length; at++) {
    const start = at
    while (actions[at] === KEEP) at++
    if (at > start) parts.push(bytes.subarray(start, at))
    if (actions[at] === REPLACE) parts.push(maskBytes)
  }
  return Buffer.concat(parts)
}

/**
 * Searches the items' bytes as one stream, and gives the new bytes of each item that holds some of a secret. The mask
 * goes into the item in which its secret begins.
 */
export const maskAcross = Effect.fnUntraced(function* <A>(
  items: ReadonlyArray<A>,
  bytesIn: (item: A) => Buffer | undefined,
  secrets: Secrets,
  onMasked: (index: number, bytes: Buffer) => void,
): Effect.fn.Return<void> {
  if (secrets.isEmpty) return
  let window: Array<{ readonly index: number; readonly bytes: Buffer }> = []
  let unsearched = 0
  /** The actions that the previous search found for the start of the window. */
  let carried = Buffer.alloc(0)

  const searchWindow = (overlap: number): void => {
    const stream = Buffer.concat(window.map(({ bytes }) => bytes))
    const actions = Buffer.concat([carried], stream.length)
    markSecrets(stream, secrets, actions)
    let finished = 0
    let offset = 0
    for (const { index, bytes } of window) {
      if (stream.length - offset - bytes.length < overlap) break
      const own = actions.subarray(offset, (offset += bytes.length))
      if (own.includes(REPLACE) || own.includes(DROP)) onMasked(index, applyActions(bytes, own))
      finished++
    }
    window = window.slice(finished)
    carried = actions.subarray(offset)
  }

  for (const [index, item] of items.entries()) {
    const bytes = bytesIn(item)
    if (bytes === undefined) continue
    window.push({ index, bytes })
    // Even an item of one byte takes some time.
    if ((unsearched += bytes.length + 16) < windowBytes) continue
    searchWindow(overlapBytes)
    unsearched = 0
    yield* Effect.yieldNow
  }
  searchWindow(0)
})

/** Masks secrets that cursor movements have split, as line editors and full-screen programs do. */
export const maskOutput = Effect.fnUntraced(function* (
  frames: ReadonlyArray<Frame>,
  secrets: Secrets,
): Effect.fn.Return<ReadonlyArray<Frame>> {
  const masked = [...frames]
  yield* maskAcross(
    frames,
    (frame) => (frame.type === "output" ? bytesOf(frame) : undefined),
    secrets,
    (index, bytes) => (masked[index] = dataFrame(frames[index]?.at ?? 0, "output", bytes)),
  )
  return masked
})
