// Runs the watchdog, which stops all jobs if the host dies, and tells it about them. It is started with the first job,
// and again whenever it has been killed.
import type { ChildProcess } from "node:child_process"
import { closeSync, constants, openSync, writeSync } from "node:fs"
import { Duplex } from "node:stream"
import { Effect, type Scope, Semaphore } from "../../effect.ts"
import type { Descriptor } from "../Engine.ts"
import { attempt } from "../../model/attempt.ts"
import { errnoOf } from "../../model/errno.ts"
import { type HeldPipe, holdPipe } from "../files/kernelPipe.ts"
import {
  firstSpare,
  lastSpare,
  openPipes,
  type OpenPipes,
  openSpare,
  type RealPipes,
  spareDescriptors,
  sparesFor,
} from "./sparePipes.ts"
import { endScript, spawnScript } from "../spawn.ts"
import { watchdogScript } from "./watchdogScript.ts"
import type { Report } from "../treeParts.ts"

/** Milliseconds before a lost watchdog is replaced. The pause doubles for as long as none can be started. */
const firstPause = 50
const longestPause = 30_000
/** Milliseconds after which a watchdog that has not answered is killed. */
const answerTime = 5000

/** Messages go through descriptor 3, because Bun buffers writes to stdin, and the host may die at any moment. */
const channelOf = (child: ChildProcess | undefined): Duplex | undefined =>
  child?.stdio[3] instanceof Duplex ? child.stdio[3] : undefined

export class Watchdog {
  private readonly os: NodeJS.Platform
  private readonly notes = new Map<string, { readonly text: string; readonly report: Report }>()
  private child: ChildProcess | undefined
  private restart: NodeJS.Timeout | undefined
  private pause = firstPause
  private closed = false
  private readonly sparesLock = Semaphore.makeUnsafe(1)
  private inputsKept = 0
  /** Whether it holds pipes that nobody has opened. */
  private hasSpares = false
  private onAnswer: (() => void) | undefined

  constructor(os: NodeJS.Platform) {
    this.os = os
  }

  /** Sets what the watchdog knows of a job. */
  hold(token: string, text: string, report: Report): void {
    const known = this.notes.get(token)?.text
    this.notes.set(token, { text, report })
    if (known === undefined && this.child === undefined) this.start()
    else if (known !== text) this.send(`hold ${token} ${text}`)
  }

  drop(token: string): void {
    if (this.notes.delete(token)) this.send(`drop ${token}`)
  }

  /** Runs `use` with a function that opens real pipes, which gives none if the watchdog cannot make them. */
  withPipes<A, E, R>(use: (open: OpenPipes) => Effect.Effect<A, E, R>): Effect.Effect<A, E, R> {
    const open = (fds: ReadonlyArray<Descriptor>): RealPipes | undefined =>
      this.takeSpares(sparesFor(fds), (pid, keepInput) => {
        const pipes = openPipes(pid, fds)
        const input = fds[0] === "input" ? pipes.get(0) : undefined
        return input === undefined ? pipes : new Map(pipes).set(0, { ...input, onClosed: keepInput() })
      })
    return this.withSpares(() => use((fds) => open(fds) ?? new Map()))
  }

  /**
   * Gives one pipe that the scope closes, if the watchdog can make it. If the host is to write it, it counts as a job's
   * input.
   */
  pipe(nonBlocking?: "read" | "write"): Effect.Effect<HeldPipe | undefined, never, Scope.Scope> {
    let onClosed: (() => void) | undefined
    const open = holdPipe(() =>
      this.takeSpares([firstSpare], (pid, keepInput) => {
        const ends = openSpare(pid, firstSpare, nonBlocking)
        if (ends !== undefined && nonBlocking === "write") onClosed = keepInput()
        return ends
      }),
    )
    const held = Effect.acquireRelease(
      Effect.map(open, (pipe) => pipe && { ...pipe, onClosed }),
      (pipe) => Effect.sync(() => pipe?.write.descriptor() === undefined || onClosed?.()),
    )
    return this.withSpares(() => Effect.orElseSucceed(held, () => undefined))
  }

  /** Ends the watchdog. If jobs are still held, as when their scopes outlive the engine's, it stops them first. */
  async close(): Promise<void> {
    const { child } = this
    this.closed = true
    this.child = undefined
    clearTimeout(this.restart)
    this.onAnswer?.()
    if (this.notes.size > 0) channelOf(child)?.end()
    else if (child !== undefined) await endScript(child)
  }

  private awaitAnswer(): Effect.Effect<void> {
    return Effect.callback<void>((resume) => {
      const giveUp = (): void => void (this.onAnswer === answered && this.child?.kill("SIGKILL"))
      // An answer that came while the event loop was blocked is read before the immediate.
      const timer = setTimeout(() => setImmediate(giveUp), answerTime)
      const cancel = (): void => {
        clearTimeout(timer)
        this.onAnswer = undefined
      }
      const answered = (): void => {
        cancel()
        resume(Effect.void)
      }
      this.onAnswer = answered
      // The timer keeps the host alive only until it fires, and the exit that follows must still be heard.
      this.child?.ref()
      return Effect.sync(cancel)
    }).pipe(Effect.ensuring(Effect.sync(() => this.child?.unref())))
  }

  private withSpares<A, E, R>(use: () => Effect.Effect<A, E, R>): Effect.Effect<A, E, R> {
    const awaitSpares = Effect.suspend(() => {
      if (this.child === undefined) this.start()
      return this.hasSpares || this.child === undefined ? Effect.void : this.awaitAnswer()
    })
    return this.sparesLock.withPermit(Effect.flatMap(awaitSpares, use))
  }

  /**
   * Calls `open` on the spare pipes, and asks for new ones. `keepInput` makes the watchdog hold the first spare open
   * even if the host dies, and gives the function that ends this. That message goes through the last spare, so it must
   * be unused.
   */
  private takeSpares<A>(
    spares: ReadonlyArray<number>,
    open: (watchdogPid: number, keepInput: () => (() => void) | undefined) => A,
  ): A | undefined {
    const watchdogPid = this.child?.pid
    if (!this.hasSpares || watchdogPid === undefined) return undefined
    const used = [...spares]
    const opened = open(watchdogPid, () => {
      const path = `/proc/${watchdogPid}/fd/${lastSpare}`
      const fd = used.includes(lastSpare) ? undefined : attempt(() => openSync(path, constants.O_RDWR))
      if (fd === undefined) return undefined
      used.push(lastSpare)
      const number = ++this.inputsKept
      this.send(`keep ${number}`)
      return () => {
        attempt(() => writeSync(fd, "\n"))
        closeSync(fd)
        this.send(`reap ${number}`)
      }
    })
    // New spares are made while this job starts. They replace the used ones, which closes the watchdog's ends of those.
    this.hasSpares = false
    this.send(`pipes ${used.join(" ")}`)
    return opened
  }

  private send(line: string): void {
    channelOf(this.child)?.write(`${line}\n`)
  }

  private start(): void {
    if (this.closed) return
    const failed = (error: unknown): void => this.onLost(`cannot start (${errnoOf(error)})`)
    try {
      const child = spawnScript("custody-watchdog", watchdogScript(this.os), ["ignore", "ignore", "ignore", "pipe"])
      if (child.pid === undefined) child.on("error", failed)
      else this.onStarted(child)
    } catch (error) {
      failed(error)
    }
  }

  private onStarted(child: ChildProcess): void {
    this.child = child
    this.hasSpares = false
    this.pause = firstPause
    channelOf(child)?.on("data", () => {
      this.hasSpares = true
      this.onAnswer?.()
    })
    child.on("exit", (exitCode, signal) => {
      channelOf(child)?.destroy()
      this.child = undefined
      this.onLost(`ended with ${signal ?? `code ${exitCode}`}`)
      this.onAnswer?.()
    })
    for (const [token, { text }] of this.notes) this.send(`hold ${token} ${text}`)
    if (this.os === "linux") this.send(`pipes ${spareDescriptors.join(" ")}`)
  }

  private onLost(cause: string): void {
    if (this.closed || this.notes.size === 0) return
    for (const { report } of this.notes.values()) report(`The watchdog that ends jobs with their host ${cause}.`)
    clearTimeout(this.restart)
    this.restart = setTimeout(() => this.child ?? this.start(), this.pause).unref()
    this.pause = Math.min(this.pause * 2, longestPause)
  }
}
