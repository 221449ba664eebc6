// A job's log, for a viewer.
import { Effect, Option, Stream } from "../../effect.ts"
import type { InvalidOptions } from "../../model/errors.ts"
import type { Read } from "../../model/reading.ts"
import { gapMarker } from "../../output/text/text.ts"
import type { Live } from "../../job/Entry.ts"
import { read, tail } from "../../job/io/reads.ts"

export interface LogRequest {
  readonly asText: boolean
  readonly follow: boolean
  readonly lines?: number | undefined
}

/** Text is rendered a piece at a time, and a redraw cannot reach back into the piece before. So the pieces are large. */
const pieceBytes = { text: 4 * 2 ** 20, raw: 256 * 1024 }

export const logOf = (live: Live, { asText, follow, lines }: LogRequest): Stream.Stream<Uint8Array, InvalidOptions> => {
  const { output } = live
  const end = follow ? Infinity : output.log.size
  const maxBytes = asText ? pieceBytes.text : pieceBytes.raw
  const from = (cursor: number): Effect.Effect<Read, InvalidOptions> => read(live, { cursor, maxBytes })

  const bytesOf = ({ text, data, droppedBytes }: Read): Uint8Array =>
    asText ? Buffer.from(text) : Buffer.concat([Buffer.from(droppedBytes > 0 ? gapMarker(droppedBytes) : ""), data])

  const first = lines === undefined ? from(0) : lines > 0 ? tail(live, lines) : from(output.log.size)
  return Stream.paginate(first, (next) => {
    const size = output.log.size
    return Effect.map(next, (piece) => {
      const isLast = piece.ended || piece.cursor >= end || (!follow && !piece.more)
      // A read leaves an unfinished escape sequence, so the cursor need not reach the size.
      const news = output.changed.until(() => piece.more || output.complete || output.log.size > size)
      const bytes = bytesOf(piece)
      return [
        bytes.length > 0 ? [bytes] : [],
        isLast ? Option.none() : Option.some(Effect.andThen(news, from(piece.cursor))),
      ]
    })
  })
}
