// The host's ends of a child's descriptors, where the engine has opened them itself. All are non-blocking.
import { closeSync, readSync, writeSync } from "node:fs"
import { type OnReadOpts, Socket } from "node:net"
import { Readable, Writable } from "node:stream"
import { attempt } from "../../model/attempt.ts"
import { errnoOf } from "../../model/errno.ts"
import { bun } from "./bun.ts"
import {
  drainLimit,
  type InputEnd,
  isBurstTooLong,
  type OutputEnd,
  streamInput,
  streamOutput,
  writeFrom,
} from "./streams.ts"

/**
 * Readers must copy what they keep, so one buffer serves every output. It is under 128 KiB, because from that size the
 * allocator would map fresh memory for each copy.
 */
const readBuffer = Buffer.allocUnsafeSlow(120 * 1024)

/** Reads what is there. Gives 0 if nothing is, and `undefined` if no writer is left. */
const readNow = (fd: number): number | undefined => {
  try {
    return readSync(fd, readBuffer, 0, readBuffer.length, null) || undefined
  } catch (error) {
    return errnoOf(error) === "EAGAIN" ? 0 : undefined
  }
}

/** The options that make a socket deliver each read at once, and stay open after the last. */
export interface DirectOptions {
  readonly onread: OnReadOpts
  readonly allowHalfOpen: true
}

export interface DirectOutput extends OutputEnd {
  /** Gives the first bytes that are there, and keeps them for the reader. */
  readonly peek: () => Buffer
}

/**
 * Makes an output that buffers nothing, so that a drain can read `fd` directly and keep the order. The socket owns
 * `fd`.
 */
export const directOutput = (fd: number, open: (options: DirectOptions) => Socket): DirectOutput => {
  let reader: { readonly onData: (bytes: Buffer) => void; readonly onEnd: (() => void) | undefined } | undefined
  let peeked: Buffer | undefined
  let paused = false
  let ended = false

  const deliver = (count: number): true => {
    reader?.onData(readBuffer.subarray(0, count))
    return true
  }
  const socket = open({ onread: { buffer: readBuffer, callback: deliver }, allowHalfOpen: true }).pause()

  const finish = (): void => {
    if (ended) return
    ended = true
    reader?.onEnd?.()
  }

  const drain = (): void => {
    for (let total = 0; reader !== undefined && !ended && !socket.destroyed && total < drainLimit;) {
      const count = readNow(fd)
      if (count === undefined) finish()
      if (!count) return
      deliver(count)
      total += count
    }
  }

  // libuv takes a short read from a terminal that has hung up for the last one, although more may follow.
  socket.on("end", drain).on("end", finish).on("error", finish)

  return {
    peek: () => (peeked ??= Buffer.from(readBuffer.subarray(0, socket.destroyed ? 0 : (readNow(fd) ?? 0)))),
    read: (onData, onEnd) => {
      reader = { onData, onEnd }
      if (peeked?.length) onData(peeked)
      if (!paused && !socket.destroyed) socket.resume()
    },
    pause: () => {
      paused = true
      socket.pause()
    },
    resume: () => {
      paused = false
      if (reader !== undefined && !ended) socket.resume()
    },
    // The drain is deferred, because the caller may be inside an `onData` that is still using the buffer.
    drain: () => Promise.resolve().then(drain),
    descriptor: () => (ended || socket.destroyed ? undefined : fd),
    setRef: (ref) => void (ref ? socket.ref() : socket.unref()),
    close: () => void socket.destroy(),
  }
}

/** The longest pause between two tries to write to a full descriptor, in milliseconds. */
const longestPause = 50

/**
 * Writes to a descriptor whose readiness the runtime will not report, by trying again after growing pauses. Each write
 * asks for the descriptor anew and is synchronous, so none can land in a file that has since been given its number.
 */
export const pollingInput = (descriptor: () => number | undefined, onClose?: () => void): InputEnd => {
  let timer: NodeJS.Timeout | undefined
  let ref = true
  const tryWrite = (bytes: Buffer, done: (error?: Error) => void, pause: number): void => {
    const fd = descriptor()
    if (fd === undefined) return done(new Error("Nobody reads any more"))
    let taken = 0
    try {
      taken = writeSync(fd, bytes)
    } catch (error) {
      if (errnoOf(error) !== "EAGAIN") return done(new Error(errnoOf(error)))
    }
    if (taken === bytes.length) return done()
    if (taken > 0) return tryWrite(bytes.subarray(taken), done, 1)
    timer = setTimeout(tryWrite, pause, bytes, done, Math.min(pause * 2, longestPause))
    if (!ref) timer.unref()
  }
  const stream = new Writable({
    write: (bytes: Buffer, _, done) => tryWrite(bytes, done, 1),
    destroy: (error, done) => {
      clearTimeout(timer)
      onClose?.()
      done(error)
    },
  })
  return { ...streamInput(stream), setRef: (value) => void (ref = value) }
}

/** Takes over the reading end of a pipe. Node, but not Bun, calls `onHangup` as soon as it finds no writer left. */
export const pipeOutput = (fd: number, onHangup: () => void = () => {}): OutputEnd => {
  if (bun === undefined) {
    return directOutput(fd, (options) => new Socket({ ...options, fd, writable: false }).on("end", onHangup))
  }
  // Bun's sockets cannot read pipes. This stream reads from a copy of the descriptor, and can be unref'd only if ref'd.
  const stream: Readable & { ref?: () => void } = Readable.fromWeb(bun.file(fd).stream())
  stream.ref?.()
  const source = streamOutput([stream], () => fd)
  return {
    ...source,
    close: () => {
      source.close()
      closeSync(fd)
    },
  }
}

/** Takes over the writing end of a pipe. */
export const pipeInput = (fd: number, onClosed: () => void = () => {}): InputEnd => {
  if (bun !== undefined) {
    return pollingInput(
      () => fd,
      () => {
        closeSync(fd)
        onClosed()
      },
    )
  }
  const socket = new Socket({ fd, readable: false }).on("close", onClosed)
  const sink = streamInput(socket)
  // Bytes that the kernel takes at once bypass the stream, whose overhead is greater than a small write.
  const writeNow: InputEnd["writeNow"] = (bytes, done) => {
    const mayBypass = socket.writable && socket.writableLength === 0 && !isBurstTooLong()
    const taken = mayBypass ? attempt(() => writeSync(fd, bytes)) : undefined
    if (taken === bytes.length) done(true)
    else sink.writeNow(bytes.subarray(taken), done)
  }
  return { ...sink, writeNow, write: writeFrom(writeNow) }
}
