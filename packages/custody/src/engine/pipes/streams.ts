// The host's ends of a child's descriptors, and how to make them from the runtime's streams.
import { Duplex, Readable, type Stream, Writable } from "node:stream"
import { setImmediate } from "node:timers/promises"
import type { ChildProcess } from "node:child_process"
import { Effect, Predicate } from "../../effect.ts"
import type { Pipes, TreeInput, TreeOutput } from "../Engine.ts"
import { setRef } from "../spawn.ts"

/** The host's end of one of the child's descriptors. */
interface HostEnd {
  readonly setRef: (ref: boolean) => void
  readonly close: () => void
}

export interface InputEnd extends TreeInput, HostEnd {}

export interface OutputEnd extends TreeOutput, HostEnd {
  /** Delivers what has been written so far, even while paused. */
  readonly drain: () => Promise<void>
  /** The descriptor's number, while it may still have writers and if the runtime exposes it. */
  readonly descriptor: () => number | undefined
}

/** The kernel buffers fewer bytes than this for a pipe or socket, so a drain may stop once it has read this many. */
export const drainLimit = 2 << 20

/** Sets whether a stream keeps the event loop alive. Bun counts such calls, so only changes are passed on. */
const refSetter = (stream: Stream): ((ref: boolean) => void) => {
  let current = true
  return (ref) => {
    if (ref !== current) setRef(stream, ref)
    current = ref
  }
}

export const descriptorOf = (stream: Stream | undefined): number | undefined => {
  const handle = Predicate.hasProperty(stream, "_handle") ? stream._handle : undefined
  return Predicate.hasProperty(handle, "fd") && Predicate.isNumber(handle.fd) && handle.fd >= 0 ? handle.fd : undefined
}

/** Makes an output from one stream, or from several that are to be read as one. */
export const streamOutput = (streams: ReadonlyArray<Readable>, descriptor?: () => number | undefined): OutputEnd => {
  let reader: { readonly onData: (bytes: Buffer) => void; readonly onEnd: (() => void) | undefined } | undefined
  let paused = false
  let draining = 0
  let delivered = 0
  const open = new Set(streams)
  const refSetters = streams.map(refSetter)

  const pump = (): void => {
    for (const stream of open) {
      for (let bytes; reader !== undefined && (!paused || draining > 0) && (bytes = stream.read()) !== null;) {
        delivered += bytes.length
        reader.onData(bytes)
      }
    }
  }

  for (const stream of streams) {
    const finish = (): void => {
      if (open.delete(stream) && open.size === 0) reader?.onEnd?.()
    }
    // Unless "readable" has a listener, Node throws away a child's unread output when it exits.
    stream.on("readable", pump).on("end", finish).on("error", finish)
  }

  return {
    read: (onData, onEnd) => {
      reader = { onData, onEnd }
      if (open.size === 0) onEnd?.()
      else pump()
    },
    pause: () => {
      paused = true
    },
    resume: () => {
      paused = false
      queueMicrotask(pump)
    },
    drain: async () => {
      if (reader === undefined) return
      draining++
      queueMicrotask(pump)
      // The event loop polls between two immediates. If that brings nothing, the kernel holds nothing.
      for (let before = -1, limit = delivered + drainLimit; open.size > 0 && before < delivered && delivered < limit;) {
        before = delivered
        await setImmediate()
        await setImmediate()
      }
      draining--
    },
    descriptor: () => (open.size === 0 ? undefined : (descriptor?.() ?? descriptorOf(streams[0]))),
    setRef: (ref) => refSetters.forEach((set) => set(ref)),
    close: () => {
      open.clear()
      for (const stream of streams) stream.destroy()
    },
  }
}

/** Milliseconds for which writers may keep the event loop from turning. */
const longestBurst = 5
let burstBegan: number | undefined

/**
 * Counts a write, and tells whether it must wait for the event loop. A write that the kernel takes at once completes
 * within the same turn, so a run of them would starve every timer.
 */
export const isBurstTooLong = (): boolean => {
  if (burstBegan !== undefined) return performance.now() - burstBegan > longestBurst
  burstBegan = performance.now()
  void setImmediate().then(() => (burstBegan = undefined))
  return false
}

/** Makes an input's `write` from its `writeNow`. */
export const writeFrom =
  (writeNow: InputEnd["writeNow"]): InputEnd["write"] =>
  (...chunks) =>
    Effect.callback<boolean>((resume) => {
      for (const chunk of chunks.slice(0, -1)) writeNow(chunk, () => {})
      writeNow(chunks.at(-1) ?? new Uint8Array(), (taken) => resume(Effect.succeed(taken)))
    })

/** Makes an input from a stream. */
export const streamInput = (stream: Writable): InputEnd => {
  const waiting = new Set<(taken: boolean) => void>()
  const refuseAll = (): void => waiting.forEach((settle) => settle(false))
  stream.on("error", refuseAll).on("close", refuseAll)
  const writeNow: InputEnd["writeNow"] = (bytes, done) => {
    if (!stream.writable) return done(false)
    const settle = (taken: boolean): void => {
      if (waiting.delete(settle)) done(taken)
    }
    waiting.add(settle)
    // The write is delayed and not its callback, because a delayed callback could come after the exit that it has caused.
    if (isBurstTooLong()) {
      stream.cork()
      void setImmediate().then(() => stream.uncork())
    }
    // A write that is cut short by the stream's destruction is reported without an error.
    stream.write(bytes, (error) => settle(!error && !stream.destroyed))
  }
  return {
    write: writeFrom(writeNow),
    writeNow,
    end: Effect.sync(() => {
      if (stream.writable) stream.end()
    }),
    setRef: refSetter(stream),
    close: () => void stream.destroy(),
  }
}

export interface HostEnds {
  readonly inputs: Map<number, InputEnd>
  readonly outputs: Map<number, OutputEnd>
}

/** The ends of the pipes that the runtime has made for a child. */
export const streamEnds = ({ stdio }: ChildProcess, { fds }: Pipes): HostEnds => {
  const ends: HostEnds = { inputs: new Map(), outputs: new Map() }
  fds.forEach((kind, fd) => {
    // A spawn that has failed for lack of descriptors leaves no `stdio`.
    const stream = stdio?.[fd]
    // A child that has finished writing may still want to read.
    if (kind === "duplex" && stream instanceof Duplex) stream.allowHalfOpen = true
    if ((kind === "input" || kind === "duplex") && stream instanceof Writable) ends.inputs.set(fd, streamInput(stream))
    if (kind === "output" || kind === "duplex") {
      const streams = fd === 1 && fds[2] === "stdout" ? [stream, stdio?.[2]] : [stream]
      ends.outputs.set(fd, streamOutput(streams.filter((one) => one instanceof Readable)))
    }
  })
  return ends
}

/** Delivers what has been written so far to each of the outputs. */
export const drainAll = (outputs: ReadonlyMap<number, OutputEnd>): Effect.Effect<void> =>
  Effect.asVoid(Effect.promise(() => Promise.all(Array.from(outputs.values(), (output) => output.drain()))))
