// Masks secrets that a job's own redaction cannot see: those typed in pieces, and those drawn with the cursor moving.
import { mask, maskBytes, type Secrets, type Span } from "../output/redact/Secrets.ts"
import { escapes } from "../output/text/text.ts"
import { unstyled } from "../output/redact/unstyled.ts"
import { bytesOf, type DataFrame, dataFrame, type Frame } from "../model/Capture.ts"

/** What becomes of a byte: it stays, it gives way to a mask, or it lies under the mask before it. */
const [KEPT, FIRST, REST] = [0, 1, 2]

/** A secret such as "RED" is found inside the masks themselves, which are left alone. */
const insideMask = (bytes: Buffer, [start, end]: Span): boolean =>
  end - start <= mask.length && bytes.subarray(Math.max(0, end - mask.length), start + mask.length).includes(maskBytes)

const fatesOf = (bytes: Buffer, secrets: Secrets): Uint8Array => {
  const fates = new Uint8Array(bytes.length)
  const markAll = (text: Buffer, offsetOf: (index: number) => number): void => {
    for (const [start, end] of secrets.find(text).filter((span) => !insideMask(text, span))) {
      fates[offsetOf(start)] ||= FIRST
      for (let index = start + 1; index < end; index++) fates[offsetOf(index)] = REST
    }
  }
  markAll(bytes, (index) => index)
  const visible = unstyled(bytes, escapes)
  if (visible !== undefined) markAll(visible.bytes, (index) => visible.offsets[index] ?? 0)
  return fates
}

const withFates = (piece: Buffer, fates: Uint8Array): Buffer => {
  if (!fates.includes(FIRST) && !fates.includes(REST)) return piece
  const result: Array<number> = []
  for (const [index, byte] of piece.entries()) {
    if (fates[index] === KEPT) result.push(byte)
    else if (fates[index] === FIRST) result.push(...maskBytes)
  }
  return Buffer.from(result)
}

/** Masks the pieces as one stream. A mask stands in the piece where its secret began. Untouched pieces are the same. */
export const maskPieces = (pieces: ReadonlyArray<Buffer>, secrets: Secrets): ReadonlyArray<Buffer> => {
  if (secrets.isEmpty) return pieces
  const fates = fatesOf(Buffer.concat(pieces), secrets)
  let end = 0
  return pieces.map((piece) => withFates(piece, fates.subarray(end, (end += piece.length))))
}

/** Masks what cursor movements have split, as line editors and full-screen programs do. */
export const maskOutput = (frames: ReadonlyArray<Frame>, secrets: Secrets): ReadonlyArray<Frame> => {
  if (secrets.isEmpty) return frames
  const isOutput = (frame: Frame): frame is DataFrame => frame.type === "output"
  const pieces = frames.map((frame) => (isOutput(frame) ? bytesOf(frame) : Buffer.alloc(0)))
  const masked = maskPieces(pieces, secrets)
  return frames.map((frame, index) => {
    const piece = masked[index]
    return piece === undefined || piece === pieces[index] ? frame : dataFrame(frame.at, "output", piece)
  })
}
