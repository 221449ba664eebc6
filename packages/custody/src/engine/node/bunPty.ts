// Spawns a leader on a terminal under Bun, where node-pty does not work.
import { closeSync, constants, openSync } from "node:fs"
import { Readable, Writable } from "node:stream"
import { setTimeout } from "node:timers/promises"
import { Effect } from "../../effect.ts"
import type { Spec } from "../Engine.ts"
import { linkProc, listProc, readProc } from "../procfs.ts"
import { attempt } from "../../model/attempt.ts"
import type { Bun, SpawnOptions } from "../pipes/bun.ts"
import { ownRequire } from "../ownFiles.ts"
import { type Launch, withTerminalErrno } from "./leader.ts"
import { leaderExit } from "../treeParts.ts"
import { streamInput, streamOutput } from "../pipes/streams.ts"
import type { TerminalSize } from "../../model/options.ts"

const icanon = process.platform === "linux" ? 0x2 : 0x100
const echo = 0x8

/**
 * Bun tries a larger write at once, and never calls `drain` if the kernel takes all of it. It always does for this
 * size.
 */
const longestWrite = 4095

/** Bun tells neither the master's descriptor nor the terminal's name. On Linux, /proc does. */
const masters = (): ReadonlyArray<number> =>
  (listProc("self/fd") ?? []).filter((fd) => linkProc(`self/fd/${fd}`)?.endsWith("/ptmx"))

const terminalBehind = (master: number): string | undefined =>
  /^tty-index:\s*(\d+)/m.exec(readProc(`self/fdinfo/${master}`) ?? "")?.[1]?.replace(/^/, "/dev/pts/")

let tcflow: ((fd: number, on: number) => number) | undefined

/** Bun reads a terminal without pause, so a writer that must wait is held by the terminal's own flow control. */
const setFlow = (path: string, on: boolean): void => {
  const signature = { tcflow: { args: ["i32", "i32"], returns: "i32" } }
  tcflow ??= ownRequire()("bun:ffi").dlopen("libc.so.6", signature).symbols.tcflow
  const fd = openSync(path, constants.O_RDONLY | constants.O_NOCTTY | constants.O_NONBLOCK)
  tcflow?.(fd, Number(on))
  closeSync(fd)
}

/** Launches `file` on a new terminal. */
export const bunPtyLaunch =
  (bun: Bun, file: string, spec: Spec, { cols, rows }: TerminalSize): Launch =>
  (env, events) => {
    const [argv0, ...args] = spec.argv
    let flowing = true
    let ended = false
    let onTaken: (() => void) | undefined

    const flow = (on: boolean): void => {
      if (on === flowing || ended || path === undefined) return
      flowing = on
      try {
        setFlow(path, on)
      } catch (error) {
        events.report(`Cannot hold back the terminal's output: ${String(error)}`)
      }
    }
    const readable = new Readable({ highWaterMark: 256 * 1024, read: () => flow(true) })
    const send = (bytes: Buffer, done: () => void): void => {
      if (bytes.length === 0 || ended) return done()
      onTaken = () => send(bytes.subarray(longestWrite), done)
      terminal.write(bytes.subarray(0, longestWrite))
    }
    const writable = new Writable({ write: (bytes: Buffer, _, done) => send(bytes, done) })

    const options: SpawnOptions = {
      argv0,
      cwd: spec.cwd,
      env,
      terminal: {
        cols,
        rows,
        data: (_, bytes) => void (readable.push(Buffer.from(bytes)) || flow(false)),
        drain: () => {
          const done = onTaken
          onTaken = undefined
          done?.()
        },
        exit: () => {
          ended = true
          readable.push(null)
          writable.destroy()
        },
      },
      onExit: (_, exitCode, signal) => queueMicrotask(() => events.onExit(leaderExit(exitCode, signal))),
    }
    const older = masters()
    const leader = withTerminalErrno(() => bun.spawn([file, ...args], options))
    const { terminal } = leader
    const master = attempt(masters)?.find((fd) => !older.includes(fd))
    const path = master === undefined ? undefined : attempt(() => terminalBehind(master))
    const output = streamOutput([readable], () => (ended ? undefined : master))
    const input = streamInput(writable)

    // The kernel moves a terminal's output to the master a moment after the write has returned.
    const drain = (): Promise<void> => (ended ? output.drain() : setTimeout(2).then(output.drain))

    return {
      pid: leader.pid,
      started: Effect.void,
      inputs: new Map([[0, { ...input, end: Effect.void }]]),
      outputs: new Map([[1, { ...output, drain }]]),
      terminal: {
        resize: (size) => Effect.sync(() => void (ended || terminal.resize(size.cols, size.rows))),
        canonical: Effect.sync(() => ended || (terminal.localFlags & icanon) !== 0),
        echoes: Effect.sync(() => ended || (terminal.localFlags & echo) !== 0),
      },
      input: path,
      setRef: (ref) => [leader, terminal].forEach((handle) => (ref ? handle.ref() : handle.unref())),
      close: () => {
        flow(true)
        ended = true
        input.close()
        output.close()
        terminal.close()
      },
    }
  }
