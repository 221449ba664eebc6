// Masks secrets that a job's own redaction cannot see: those typed in pieces, and those drawn with the cursor moving.
import { type Effect, identity } from "effect"
import { atOnce, inSlices, type Steps } from "../model/steps.ts"
import { noBytes } from "../output/buffers.ts"
import { mask, maskBytes, type Secrets, type Span } from "../output/redact/Secrets.ts"
import { escapes } from "../output/text/text.ts"
import { unstyled } from "../output/redact/unstyled.ts"
import { bytesOf, dataFrame, type Frame } from "../model/Capture.ts"

/**
 * The fate of a byte: it is kept, it is the first of a secret and is replaced by the mask, or it is a later one and is
 * dropped.
 */
const [KEPT, FIRST, REST] = [0, 1, 2]

/** A secret such as "RED" is found inside the masks themselves, which are left alone. */
const insideMask = (bytes: Buffer, [start, end]: Span): boolean =>
  end - start <= mask.length && bytes.subarray(Math.max(0, end - mask.length), start + mask.length).includes(maskBytes)

/** The stream is searched in windows of this many bytes, each with this much of the one before it. */
const [windowBytes, overlapBytes] = [256 * 1024, 32 * 1024]

/** Says whether it found any secret. */
const mark = (bytes: Buffer, secrets: Secrets, fates: Uint8Array): boolean => {
  let any = false
  const markAll = (text: Buffer, offsetOf: (index: number) => number): void => {
    for (const [start, end] of secrets.find(text).filter((span) => !insideMask(text, span))) {
      any = true
      fates[offsetOf(start)] ||= FIRST
      for (let index = start + 1; index < end; index++) fates[offsetOf(index)] = REST
    }
  }
  markAll(bytes, (index) => index)
  const visible = bytes.includes(0x1b) ? unstyled(bytes, escapes) : undefined
  if (visible !== undefined) markAll(visible.bytes, (index) => visible.offsets[index] ?? 0)
  return any
}

const withFates = (piece: Buffer, fates: Uint8Array): Buffer => {
  const parts: Array<Buffer> = []
  for (let at = 0; at < piece.length; at++) {
    const start = at
    while (fates[at] === KEPT) at++
    if (at > start) parts.push(piece.subarray(start, at))
    if (fates[at] === FIRST) parts.push(maskBytes)
  }
  return Buffer.concat(parts)
}

/**
 * Masks the items' bytes as one stream, and gives the new bytes of those that change, by their index. A mask stands in
 * the item where its secret began.
 */
function* masked<A>(
  items: ReadonlyArray<A>,
  bytesIn: (item: A) => Buffer,
  secrets: Secrets,
): Steps<ReadonlyMap<number, Buffer>> {
  /** The fates of the items that lie in a window with a secret. */
  const marked = new Map<number, Uint8Array>()
  let window: Array<{ readonly index: number; readonly from: number; readonly bytes: Buffer; readonly whole: number }> =
    []
  let size = 0
  const search = (): void => {
    const fates = new Uint8Array(size)
    if (!mark(Buffer.concat(window.map(({ bytes }) => bytes)), secrets, fates)) return
    let end = 0
    for (const { index, from, bytes, whole } of window) {
      const own = fates.subarray(end, (end += bytes.length))
      if (!own.includes(FIRST) && !own.includes(REST)) continue
      const all = marked.get(index) ?? new Uint8Array(whole)
      marked.set(index, all)
      for (let at = 0; at < own.length; at++) all[from + at] = Math.max(all[from + at] ?? KEPT, own[at] ?? KEPT)
    }
  }
  for (const [index, item] of items.entries()) {
    const piece = bytesIn(item)
    for (let from = 0; from < piece.length; from += overlapBytes) {
      const bytes = piece.subarray(from, from + overlapBytes)
      window.push({ index, from, bytes, whole: piece.length })
      if ((size += bytes.length) < windowBytes) continue
      search()
      size = 0
      window = window.slice(window.findLastIndex((part) => (size += part.bytes.length) >= overlapBytes))
      yield
    }
    yield
  }
  search()
  const changed = new Map<number, Buffer>()
  for (const [index, fates] of marked) {
    changed.set(index, withFates(bytesIn(items[index] as A), fates))
    yield
  }
  return changed
}

/** Masks the pieces as one stream. Untouched pieces are the same. */
export const maskPieces = (pieces: ReadonlyArray<Buffer>, secrets: Secrets): ReadonlyArray<Buffer> => {
  if (secrets.isEmpty) return pieces
  const changed = atOnce(masked(pieces, identity, secrets))
  return pieces.map((piece, index) => changed.get(index) ?? piece)
}

/** Masks what cursor movements have split, as line editors and full-screen programs do. */
export const maskOutput = (frames: ReadonlyArray<Frame>, secrets: Secrets): Effect.Effect<ReadonlyArray<Frame>> =>
  inSlices(function* () {
    if (secrets.isEmpty) return frames
    const result = [...frames]
    const outputOf = (frame: Frame): Buffer => (frame.type === "output" ? bytesOf(frame) : noBytes)
    for (const [index, bytes] of yield* masked(frames, outputOf, secrets)) {
      result[index] = dataFrame(frames[index]?.at ?? 0, "output", bytes)
      yield
    }
    return result
  })
