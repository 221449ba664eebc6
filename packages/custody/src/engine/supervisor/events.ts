// What a keeper says to the host. A job can tamper with its keeper, so none of it is taken on trust.
import { headerSize, maxChunk, maxPayload, wordSize } from "./commands.ts"

/** Where a keeper holds its end of one of a job's pipes. */
export interface PipeAddress {
  readonly keeper: number
  readonly descriptor: number
  /** The low 32 bits of its inode. */
  readonly inode: number
}

export type KeeperEvent =
  | { readonly _tag: "Hello"; readonly token: string }
  /** The leader exists, and is about to run the program. */
  | { readonly _tag: "Forked"; readonly pid: number }
  /** `startTime` is the low word of the leader's. `input` is the inode of its pipe or the device of its terminal. */
  | { readonly _tag: "Started"; readonly startTime: number; readonly input: number }
  /** A pipe has been made for this descriptor of the job's. */
  | ({ readonly _tag: "Piped"; readonly fd: number } & PipeAddress)
  | { readonly _tag: "Failed"; readonly errno: number }
  /** The bytes may be overwritten after the event. One frame may arrive as several of these. */
  | { readonly _tag: "Output"; readonly fd: number; readonly bytes: Buffer }
  | { readonly _tag: "Ended"; readonly fd: number }
  | { readonly _tag: "Written"; readonly fd: number; readonly taken: boolean }
  | { readonly _tag: "Exited"; readonly exitCode: number; readonly signal: number; readonly stage: number }
  /** What the processes that the keeper has reaped used: milliseconds, and the most bytes of any one. */
  | { readonly _tag: "Used"; readonly cpu: number; readonly largest: number }
  /** A process that outlived the leader has died of SIGHUP. */
  | { readonly _tag: "HungUp" }
  | { readonly _tag: "Emptied"; readonly hasReleased: boolean }
  | { readonly _tag: "Reply"; readonly words: ReadonlyArray<number> }
  /** The keeper could not accept a command, or we could not decode an event. Nothing that follows counts. */
  | { readonly _tag: "Fault"; readonly reason: string }

interface EventLayout {
  readonly fits: (length: number) => boolean
  /** Gives `undefined` if a value is out of range. */
  readonly decode: (payload: Buffer) => KeeperEvent | undefined
  /** Whether any piece of the payload can be decoded by itself, which spares output a copy. */
  readonly divisible?: true
}

const wordsOf = (payload: Buffer): ReadonlyArray<number> => {
  const words: Array<number> = []
  for (let offset = 0; offset < payload.length; offset += wordSize) words.push(payload.readUInt32LE(offset))
  return words
}

const words = (count: number, decode: (...words: ReadonlyArray<number>) => KeeperEvent | undefined): EventLayout => ({
  fits: (length) => length === count * wordSize,
  decode: (payload) => decode(...wordsOf(payload)),
})

const text = (decode: (text: string) => KeeperEvent): EventLayout => ({
  fits: (length) => length <= 256,
  decode: (payload) => decode(payload.toString("latin1")),
})

const output = (fd: number): EventLayout => ({
  fits: (length) => length > 0 && length <= maxChunk,
  decode: (bytes) => ({ _tag: "Output", fd, bytes }),
  divisible: true,
})

const maxPid = 1 << 22

const layouts: Readonly<Record<number, EventLayout>> = {
  1: text((token) => ({ _tag: "Hello", token })),
  2: words(1, (pid) => (pid > 1 && pid <= maxPid ? { _tag: "Forked", pid } : undefined)),
  3: words(2, (startTime, input) => ({ _tag: "Started", startTime, input })),
  4: words(1, (errno) => (errno > 0 && errno < 4096 ? { _tag: "Failed", errno } : undefined)),
  5: output(1),
  6: output(2),
  7: words(1, (fd) => (fd === 1 || fd === 2 || fd === 4 ? { _tag: "Ended", fd } : undefined)),
  8: words(2, (fd, taken) => (taken <= 1 ? { _tag: "Written", fd, taken: taken === 1 } : undefined)),
  9: words(3, (exitCode, signal, stage) =>
    exitCode < 256 && signal < 128 ? { _tag: "Exited", exitCode, signal, stage } : undefined,
  ),
  10: words(1, (released) => (released <= 1 ? { _tag: "Emptied", hasReleased: released === 1 } : undefined)),
  11: {
    fits: (length) => length <= maxPayload && length % wordSize === 0,
    decode: (payload) => ({ _tag: "Reply", words: wordsOf(payload) }),
  },
  12: text((reason) => ({ _tag: "Fault", reason })),
  13: words(3, (seconds, micros, kibibytes) => ({
    _tag: "Used",
    cpu: seconds * 1000 + micros / 1000,
    largest: kibibytes * 1024,
  })),
  14: words(4, (fd, keeper, descriptor, inode) => ({ _tag: "Piped", fd, keeper, descriptor, inode })),
  15: words(0, () => ({ _tag: "HungUp" })),
  16: output(4),
}

/** Makes a function that takes a connection's bytes, cut anywhere, and emits its events. It never throws by itself. */
export const makeDecoder = (emit: (event: KeeperEvent) => void): ((chunk: Buffer) => void) => {
  /** The layout of the payload that comes next, or `undefined` if a header does. */
  let layout: EventLayout | undefined
  let missing = headerSize
  const pieces: Array<Buffer> = []
  let faulted = false

  const deliver = (event: KeeperEvent): void => {
    faulted = event._tag === "Fault"
    emit(event)
  }

  const acceptHeader = (header: Buffer): void => {
    const type = header.readUInt32LE(0)
    missing = header.readUInt32LE(wordSize)
    layout = layouts[type]
    if (!layout?.fits(missing)) deliver({ _tag: "Fault", reason: `no event has type ${type} and length ${missing}` })
    else if (missing === 0) accept(Buffer.alloc(0))
  }

  const accept = (bytes: Buffer): void => {
    if (layout === undefined) return acceptHeader(bytes)
    const event = layout.decode(bytes)
    if (missing === 0) {
      layout = undefined
      missing = headerSize
    }
    deliver(event ?? { _tag: "Fault", reason: "an event held a value that is out of range" })
  }

  return (chunk) => {
    for (let offset = 0; offset < chunk.length && !faulted;) {
      const piece = chunk.subarray(offset, offset + missing)
      offset += piece.length
      missing -= piece.length
      if (missing > 0 && !layout?.divisible) pieces.push(Buffer.from(piece))
      else accept(pieces.length === 0 ? piece : Buffer.concat([...pieces.splice(0), piece]))
    }
  }
}
