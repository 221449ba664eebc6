// What the host says to a keeper. packages/supervisor/src/protocol.h is the other half.
//
// A frame is a type, a payload length and the payload. Every number is an unsigned little-endian 32-bit word.
import { signalNumber } from "../../model/signals.ts"
import type { Descriptor, Spec, Target } from "../Engine.ts"

export const version = 4
export const wordSize = 4
export const headerSize = 2 * wordSize
export const maxPayload = 8 << 20
/** The most input or output in one frame. */
export const maxChunk = 256 << 10

/** The types of commands. Each from `resize` to `take` gets one reply, in order. */
export const Command = {
  start: 1,
  input: 2,
  endInput: 3,
  flow: 4,
  resize: 5,
  terminalModes: 6,
  members: 7,
  signal: 8,
  drain: 9,
  release: 10,
  hold: 11,
  close: 12,
  pipe: 13,
  take: 14,
  widen: 15,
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

const clamp = (value: number, max: number): number => Math.min(Math.max(Math.ceil(value) || 0, 0), max)

/** A terminal's size, in the range that the kernel can hold. */
export const sizeWords = (cols: number, rows: number): ReadonlyArray<number> => [
  clamp(cols, 0xffff),
  clamp(rows, 0xffff),
]

/** Drops the numbers that cannot be pids, and so cannot be members. */
export const pidWords = (pids: ReadonlyArray<number>): ReadonlyArray<number> => pids.filter((pid) => pid === pid >>> 0)

/** What each descriptor can be. For a standard one, the index is its mode on the wire. */
export const stdioModes: ReadonlyArray<ReadonlyArray<Descriptor>> = [
  ["ignore", "input"],
  ["ignore", "output"],
  ["ignore", "output", "stdout"],
  ["input"],
  ["output"],
]
const terminalMode = 3
const openedMode = 4
const appendedMode = 5
/** The mode of the host's descriptor 0. Those of 1 and 2 follow it. */
const hostMode = 6
const sameId = 0xffffffff
export const maxStages = 256

/** How a keeper opens a file or a pipe that the host has open. */
export interface Reopening {
  readonly path: string
  /** The low 32 bits of its inode. */
  readonly inode: number
  readonly append: boolean
}

const modeOf = (kind: Descriptor, fd: number, reopening: Reopening | undefined): number => {
  if (reopening !== undefined) return reopening.append ? appendedMode : openedMode
  return typeof kind === "number" ? hostMode + kind : (stdioModes[fd]?.indexOf(kind) ?? 0)
}

/** Starts these programs, one for each stage. The frame may be too large to send. */
export const startFrame = (
  { argv, pipeTo = [], cwd, env, grace, io, stopSignal = "SIGTERM", uid = sameId, gid = sameId }: Spec,
  programs: ReadonlyArray<string>,
  umask: number,
  reopenings: ReadonlyArray<Reopening | undefined> = [],
): Buffer => {
  const standard = [0, 1, 2]
  const modes = standard.map((fd) =>
    io._tag === "Pty" ? terminalMode : modeOf(io.fds[fd] ?? "ignore", fd, reopenings[fd]),
  )
  const inodes = standard.map((fd) => reopenings[fd]?.inode ?? 0)
  const size = io._tag === "Pty" ? sizeWords(io.cols, io.rows) : [0, 0]
  const streams = io._tag === "Pty" ? standard.length : io.fds.length
  const stages = [argv, ...pipeTo]
  const names = Object.keys(env)
  let strings = `${cwd}\0`
  for (const fd of standard) strings += `${reopenings[fd]?.path ?? ""}\0`
  for (const name of names) strings += `${name}=${env[name]}\0`
  for (const [index, words] of stages.entries()) strings += `${programs[index]}\0${words.join("\0")}\0`
  const settings = [clamp(grace, 0x7fffffff), umask, signalNumber(stopSignal) ?? 0, uid, gid]
  const counts = [stages.length, names.length, ...stages.map(({ length }) => length)]
  return frame(Command.start, [...settings, ...modes, ...inodes, streams, ...size, ...counts], strings)
}

const targets = { leader: 0, group: 1, tree: 2, pids: 3 }

/** Sends the signal of this number. */
export const signalFrame = (signal: number, target: Target): Buffer =>
  frame(Command.signal, [
    signal,
    ...(typeof target === "string" ? [targets[target]] : [targets.pids, ...pidWords(target)]),
  ])
