// What the host says to a keeper. packages/supervisor/src/protocol.h is the other half.
//
// A frame is a type, a payload length and the payload. Every number is an unsigned little-endian 32-bit word.
import type { Fd, Spec, Target } from "../Engine.ts"

export const version = 1
export const wordSize = 4
export const headerSize = 2 * wordSize
export const maxPayload = 8 << 20
/** The most input or output in one frame. */
export const maxChunk = 256 << 10

/** The types of commands. Each from `resize` on gets one reply, in order. */
export const Command = {
  start: 1,
  input: 2,
  endInput: 3,
  flow: 4,
  resize: 5,
  canonical: 6,
  members: 7,
  signal: 8,
  drain: 9,
  release: 10,
  hold: 11,
  close: 12,
} as const

/** A frame whose payload is these words and then these bytes. */
export const frame = (type: number, words: ReadonlyArray<number> = [], tail: Uint8Array | string = ""): Buffer => {
  const tailOffset = headerSize + words.length * wordSize
  const bytes = Buffer.allocUnsafe(tailOffset + Buffer.byteLength(tail))
  bytes.writeUInt32LE(type, 0)
  bytes.writeUInt32LE(bytes.length - headerSize, wordSize)
  words.forEach((word, index) => bytes.writeUInt32LE(word, headerSize + index * wordSize))
  if (typeof tail === "string") bytes.write(tail, tailOffset)
  else bytes.set(tail, tailOffset)
  return bytes
}

/** Some input, as a header and the parts of a payload, since joining them would copy it. */
export const inputFrame = (parts: ReadonlyArray<Uint8Array>): ReadonlyArray<Uint8Array> => {
  const header = frame(Command.input)
  header.writeUInt32LE(
    parts.reduce((sum, { length }) => sum + length, 0),
    wordSize,
  )
  return [header, ...parts]
}

const clamp = (value: number, max: number): number => Math.min(Math.max(Math.ceil(value) || 0, 0), max)

/** A terminal's size, in the range that the kernel can hold. */
export const sizeWords = (cols: number, rows: number): ReadonlyArray<number> => [
  clamp(cols, 0xffff),
  clamp(rows, 0xffff),
]

/** What is no pid is no member either. */
export const pidWords = (pids: ReadonlyArray<number>): ReadonlyArray<number> => pids.filter((pid) => pid === pid >>> 0)

/** What each standard descriptor can be. The index is its mode on the wire. */
export const stdioModes: ReadonlyArray<ReadonlyArray<Fd>> = [
  ["ignore", "input"],
  ["ignore", "output"],
  ["ignore", "output", "stdout"],
]
const terminalMode = 3

/** Starts `file`. The frame may be too large to send. */
export const startFrame = ({ argv, cwd, env, grace, io }: Spec, file: string, umask: number): Buffer => {
  const modes = stdioModes.map((known, fd) =>
    io._tag === "Pty" ? terminalMode : known.indexOf(io.fds[fd] ?? "ignore"),
  )
  const size = io._tag === "Pty" ? sizeWords(io.cols, io.rows) : [0, 0]
  const names = Object.keys(env)
  let strings = `${file}\0${cwd}\0${argv.join("\0")}\0`
  for (const name of names) strings += `${name}=${env[name]}\0`
  return frame(Command.start, [clamp(grace, 0x7fffffff), umask, ...modes, ...size, argv.length, names.length], strings)
}

const targets = { leader: 0, group: 1, tree: 2, pids: 3 }

/** Sends the signal of this number. */
export const signalFrame = (signal: number, target: Target): Buffer =>
  frame(Command.signal, [
    signal,
    ...(typeof target === "string" ? [targets[target]] : [targets.pids, ...pidWords(target)]),
  ])
