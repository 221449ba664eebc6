// Messages as bytes. A frame is two 32-bit lengths, a JSON text, and then the bulk bytes that the text points to.
//
// What JSON cannot hold is written as `{ "$": [kind, ...] }`. Large strings and bytes go ahead of their message in
// pieces, each a frame of its own, so that neither side blocks its event loop on a job's output.
import { Duration, Predicate, Record, Redacted } from "../../effect.ts"

export const headerBytes = 8

/** An empty frame, which only shows that its sender is alive. */
export const heartbeat: Buffer = Buffer.alloc(headerBytes)

/** How many characters and bytes a message's own frame takes, not counting short values. */
const inlineRoom = 2 ** 21
const shortValue = 256
const pieceLength = 2 ** 18

type Piece = string | Uint8Array

/** The parts of one frame, to be written in order. */
export type WireFrame = ReadonlyArray<Uint8Array>

const frameOf = (json: unknown, bulk: ReadonlyArray<Uint8Array>): WireFrame => {
  const text = JSON.stringify(json)
  const head = Buffer.allocUnsafe(headerBytes + Buffer.byteLength(text))
  head.writeUInt32BE(head.write(text, headerBytes), 0)
  head.writeUInt32BE(
    bulk.reduce((sum, { length }) => sum + length, 0),
    4,
  )
  return [head, ...bulk]
}

/** A piece of text may begin or end with half of a surrogate pair, which UTF-8 cannot hold. */
const pieceFrame = (piece: Piece): WireFrame => {
  if (typeof piece !== "string") return frameOf({ piece: "bytes" }, [piece])
  const encoding = piece.isWellFormed() ? "utf8" : "utf16le"
  return frameOf({ piece: encoding }, [Buffer.from(piece, encoding)])
}

/** Gives the frames of a message, of which the last is its own. Each is made only when its function is called. */
export const encodeMessage = (message: unknown): ReadonlyArray<() => WireFrame> => {
  const pieces: Array<() => WireFrame> = []
  const bulk: Array<Uint8Array> = []
  let bulkLength = 0
  let room = inlineRoom

  const inPieces = (value: Piece): readonly [from: number, to: number] => {
    const from = pieces.length
    for (let at = 0; at < value.length; at += pieceLength) {
      pieces.push(() =>
        pieceFrame(
          typeof value === "string" ? value.slice(at, at + pieceLength) : value.subarray(at, at + pieceLength),
        ),
      )
    }
    return [from, pieces.length]
  }
  const fits = ({ length }: Piece): boolean => length <= shortValue || (room -= length) >= 0
  const pack = (value: unknown): unknown => {
    if (typeof value === "string") return fits(value) ? value : { $: ["text", ...inPieces(value)] }
    if (typeof value === "number") return Number.isFinite(value) ? value : { $: ["number", `${value}`] }
    if (typeof value === "bigint") return { $: ["bigint", `${value}`] }
    if (typeof value !== "object" || value === null) return value
    if (Array.isArray(value)) return value.map((item) => (item === undefined ? { $: ["undefined"] } : pack(item)))
    if (Predicate.isUint8Array(value)) {
      if (!fits(value)) return { $: ["pieces", ...inPieces(value), Buffer.isBuffer(value)] }
      bulk.push(value)
      return { $: ["bytes", bulkLength, (bulkLength += value.length), Buffer.isBuffer(value)] }
    }
    if (value instanceof RegExp) return { $: ["RegExp", value.source, value.flags] }
    if (value instanceof Date) return { $: ["Date", value.getTime()] }
    if (value instanceof URL) return { $: ["URL", value.href] }
    if (Duration.isDuration(value)) return { $: ["Duration", `${Duration.toMillis(value)}`] }
    if (Redacted.isRedacted(value)) return { $: ["Redacted", pack(Redacted.value(value))] }
    return Record.map(value as Record<string, unknown>, pack)
  }

  const json = pack(message)
  return [...pieces, () => frameOf(json, bulk)]
}

/** The length of what follows this header. */
export const bodyLength = (header: Buffer): number => header.readUInt32BE(0) + header.readUInt32BE(4)

/** Turns one connection's frames into messages. */
export class MessageDecoder {
  private pieces: Array<Piece> = []

  /** Gives `undefined` for a piece, and throws if the frame is malformed. */
  decode(header: Buffer, body: Buffer): unknown {
    const textBytes = header.readUInt32BE(0)
    const text = body.toString("utf8", 0, textBytes)
    const json: unknown = JSON.parse(text)
    const bulk = body.subarray(textBytes)
    if (Predicate.hasProperty(json, "piece")) {
      this.pieces.push(json.piece === "utf8" || json.piece === "utf16le" ? bulk.toString(json.piece) : bulk)
      return undefined
    }
    const pieces = this.pieces.splice(0)
    const bytesOf = (bytes: Buffer, isBuffer: boolean): Uint8Array =>
      isBuffer ? bytes : new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.length)
    const unpack = (value: unknown): unknown => {
      if (typeof value !== "object" || value === null) return value
      if (Array.isArray(value)) return value.map(unpack)
      if (!("$" in value && Array.isArray(value.$))) return Record.map(value as Record<string, unknown>, unpack)
      const [kind, first, second, isBuffer] = value.$
      switch (kind) {
        case "text":
          // Unlike `join`, this copies nothing.
          return pieces.slice(first, second).reduce((text: string, piece) => text + piece.toString(), "")
        case "pieces":
          return bytesOf(Buffer.concat(pieces.slice(first, second).filter(Predicate.isUint8Array)), isBuffer)
        case "bytes":
          return bytesOf(bulk.subarray(first, second), isBuffer)
        case "number":
          return Number(first)
        case "bigint":
          return BigInt(first)
        case "RegExp":
          return new RegExp(first, second)
        case "Date":
          return new Date(first)
        case "URL":
          return new URL(first)
        case "Duration":
          return Duration.millis(Number(first))
        case "Redacted":
          return Redacted.make(unpack(first))
        default:
          return undefined
      }
    }
    return text.includes('{"$":[') ? unpack(json) : json
  }
}
