// Messages as bytes. A frame is two 32-bit lengths, a JSON text, and then the bulk bytes that the text points to.
import { Predicate, Schema, SchemaGetter } from "effect"

export const headerBytes = 8

/** An empty frame, which only shows that its sender is alive. */
export const heartbeat: Buffer = Buffer.alloc(headerBytes)

/** The bulk of the frame that is being encoded. */
let bulk = { parts: [] as Array<Uint8Array>, length: 0 }

/**
 * Bytes that travel after the JSON. `JSON.stringify` adds them to the bulk, and writes their offsets in their place.
 */
class Aside {
  readonly bytes: Uint8Array

  constructor(bytes: Uint8Array) {
    this.bytes = bytes
  }

  toJSON(): { readonly $bytes: readonly [start: number, end: number] } {
    bulk.parts.push(this.bytes)
    return { $bytes: [bulk.length, (bulk.length += this.bytes.length)] }
  }
}

/** A value that crosses as it is, once it has passed its test. */
export const asItIs = <A>(test: (input: unknown) => input is A): Schema.Codec<A> =>
  Schema.declare(test, { toCodecJson: () => undefined })

/** Travels beside the JSON, since base64 would cost several times as much. */
export const Bytes: Schema.Codec<Uint8Array, Aside> = asItIs((input) => input instanceof Aside).pipe(
  Schema.decodeTo(asItIs(Predicate.isUint8Array), {
    decode: SchemaGetter.transform(({ bytes }) => bytes),
    encode: SchemaGetter.transform((bytes) => new Aside(bytes)),
  }),
)

export const encodeFrame = (message: unknown): ReadonlyArray<Uint8Array> => {
  bulk = { parts: [], length: 0 }
  const text = JSON.stringify(message)
  const head = Buffer.allocUnsafe(headerBytes + Buffer.byteLength(text))
  head.writeUInt32BE(head.write(text, headerBytes), 0)
  head.writeUInt32BE(bulk.length, 4)
  return [head, ...bulk.parts.splice(0)]
}

/** A frame of bulk without a text. */
export const bareFrame = (bytes: Uint8Array): Buffer => {
  const frame = Buffer.allocUnsafe(headerBytes + bytes.length)
  frame.writeUInt32BE(0, 0)
  frame.writeUInt32BE(bytes.length, 4)
  frame.set(bytes, headerBytes)
  return frame
}

export const isBare = (header: Buffer): boolean => header.readUInt32BE(0) === 0

/** The length of the whole frame that starts with this header. */
export const frameLength = (header: Buffer): number => headerBytes + header.readUInt32BE(0) + header.readUInt32BE(4)

/** Throws if the text is not JSON. */
export const decodeFrame = (frame: Buffer): unknown => {
  const end = headerBytes + frame.readUInt32BE(0)
  const [text, rest] = [frame.toString("utf8", headerBytes, end), frame.subarray(end)]
  const revive = (_: string, value: unknown): unknown =>
    Predicate.hasProperty(value, "$bytes") && Array.isArray(value.$bytes)
      ? new Aside(rest.subarray(Number(value.$bytes[0]), Number(value.$bytes[1])))
      : value
  return JSON.parse(text, text.includes('"$bytes":[') ? revive : undefined)
}
