// The host's ends of a child's descriptors, where the engine has opened them itself. All are non-blocking.
import { closeSync, readSync, writeSync } from "node:fs"
import { type OnReadOpts, Socket } from "node:net"
import { Readable, Writable } from "node:stream"
import { attempt } from "../../model/attempt.ts"
import { errnoOf } from "../../model/errno.ts"
import { bun } from "./bun.ts"
import type { Sink, Source } from "./ends.ts"
import { drainLimit, streamSink, streamSource } from "./streams.ts"

/**
 * Outlets only lend their bytes, so one buffer serves them all. Readers copy each chunk, and from 128 KiB the allocator
 * would map every copy afresh.
 */
const lent = Buffer.allocUnsafeSlow(120 * 1024)

/** Reads what is there. Gives 0 if nothing is, and `undefined` if no writer is left. */
const readNow = (fd: number): number | undefined => {
  try {
    return readSync(fd, lent, 0, lent.length, null) || undefined
  } catch (error) {
    return errnoOf(error) === "EAGAIN" ? 0 : undefined
  }
}

/** What makes a socket hand over each read at once, and stay open after the last. */
export interface DirectOptions {
  readonly onread: OnReadOpts
  readonly allowHalfOpen: true
}

export interface DirectSource extends Source {
  /** Gives the first bytes that are there, and keeps them for the reader. */
  readonly peek: () => Buffer
}

/** An outlet that holds no bytes back, so that it can read past its socket whenever it must. The socket owns `fd`. */
export const directSource = (fd: number, open: (options: DirectOptions) => Socket): DirectSource => {
  let reader: { readonly onData: (bytes: Buffer) => void; readonly onEnd: (() => void) | undefined } | undefined
  let peeked: Buffer | undefined
  let paused = false
  let ended = false

  const deliver = (count: number): true => {
    reader?.onData(lent.subarray(0, count))
    return true
  }
  const socket = open({ onread: { buffer: lent, callback: deliver }, allowHalfOpen: true }).pause()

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
    peek: () => (peeked ??= Buffer.from(lent.subarray(0, socket.destroyed ? 0 : (readNow(fd) ?? 0)))),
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
    // Never at once: the caller may be inside an `onData`, where the buffer is still on loan.
    drain: () => Promise.resolve().then(drain),
    descriptor: () => (ended || socket.destroyed ? undefined : fd),
    setRef: (ref) => void (ref ? socket.ref() : socket.unref()),
    close: () => void socket.destroy(),
  }
}

/** Milliseconds between tries at a full descriptor, at the most. */
const longestPause = 50

/**
 * Writes to a descriptor whose readiness the runtime will not report, by trying again after growing pauses. Each write
 * asks for the descriptor anew and is synchronous, so none can land in a file that has since been given its number.
 */
export const pollingSink = (descriptor: () => number | undefined, onClose?: () => void): Sink => {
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
  return { ...streamSink(stream), setRef: (value) => void (ref = value) }
}

/** Takes over the reading end of a pipe. Node, but not Bun, calls `onHangup` as soon as it finds no writer left. */
export const pipeSource = (fd: number, onHangup: () => void): Source => {
  if (bun === undefined) {
    return directSource(fd, (options) => new Socket({ ...options, fd, writable: false }).on("end", onHangup))
  }
  // Bun's sockets cannot read pipes. This stream reads from a copy of the descriptor, and can be unref'd only if ref'd.
  const stream: Readable & { ref?: () => void } = Readable.fromWeb(bun.file(fd).stream())
  stream.ref?.()
  const source = streamSource([stream], () => fd)
  return {
    ...source,
    close: () => {
      source.close()
      closeSync(fd)
    },
  }
}

/** Takes over the writing end of a pipe. */
export const pipeSink = (fd: number, onClosed: () => void = () => {}): Sink => {
  if (bun !== undefined) {
    return pollingSink(
      () => fd,
      () => {
        closeSync(fd)
        onClosed()
      },
    )
  }
  const socket = new Socket({ fd, readable: false }).on("close", onClosed)
  const sink = streamSink(socket)
  // What the kernel takes at once goes past the stream, which would cost more than a small write itself.
  const writeNow: Sink["writeNow"] = (bytes, done) => {
    const taken = socket.writable && socket.writableLength === 0 ? attempt(() => writeSync(fd, bytes)) : undefined
    if (taken === bytes.length) done(true)
    else sink.writeNow(bytes.subarray(taken), done)
  }
  return { ...sink, writeNow }
}
