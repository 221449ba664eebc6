// Keeps the watchdog running and informed. It is started with the first job, and again whenever it has been killed.
import type { ChildProcess } from "node:child_process"
import { Effect, Semaphore } from "effect"
import type { Fd } from "../Engine.ts"
import { errnoOf } from "../errno.ts"
import type { Report } from "./Family.ts"
import { openPipes, type RealPipes } from "./realPipes.ts"
import { endScript, spawnScript } from "./spawn.ts"
import { watchdogScript } from "./watchdogScript.ts"

/** Milliseconds before a dead watchdog is replaced, so that one which cannot run does not take a core. */
const restartPause = 100
/** Milliseconds after which a watchdog that has not answered is replaced. */
const answerTime = 5000

export class Watchdog {
  private readonly os: NodeJS.Platform
  private readonly notes = new Map<string, { readonly text: string; readonly report: Report }>()
  private process: ChildProcess | undefined
  private restart: NodeJS.Timeout | undefined
  private closed = false
  /** Whether it holds pipes that nobody has opened. */
  private stocked = false
  private onAnswer: (() => void) | undefined

  constructor(os: NodeJS.Platform) {
    this.os = os
  }

  /** Sets what the watchdog knows of a job. It has been sent when this returns. */
  hold(token: string, text: string, report: Report): void {
    if (this.notes.get(token)?.text === text) return
    this.notes.set(token, { text, report })
    if (this.process === undefined) this.start()
    else this.send(`hold ${token} ${text}`)
  }

  drop(token: string): void {
    if (this.notes.delete(token)) this.send(`drop ${token}`)
  }

  /** Runs `use` with a function that opens real pipes, which gives none if the watchdog cannot make them. */
  withPipes<A, E, R>(
    use: (open: (fds: ReadonlyArray<Fd>) => RealPipes) => Effect.Effect<A, E, R>,
  ): Effect.Effect<A, E, R> {
    const stock = Effect.suspend(() => {
      if (this.process === undefined) this.start()
      return this.stocked || this.process === undefined ? Effect.void : this.answer
    })
    return this.turn.withPermit(Effect.flatMap(stock, () => use((fds) => this.takePipes(fds))))
  }

  /** Ends the watchdog. If jobs are still held, as when their scopes outlive the engine's, it stops them first. */
  async close(): Promise<void> {
    this.closed = true
    clearTimeout(this.restart)
    const { process } = this
    if (process === undefined) return
    if (this.notes.size === 0) return endScript(process)
    process.stdin?.end()
    this.process = undefined
    this.onAnswer?.()
  }

  private readonly turn = Semaphore.makeUnsafe(1)

  private readonly answer = Effect.callback<void>((resume) => {
    // An answer that came while the event loop was blocked is read before the immediate.
    const timer = setTimeout(
      () => setImmediate(() => this.onAnswer === answered && this.process?.kill("SIGKILL")),
      answerTime,
    )
    const cancel = (): void => {
      clearTimeout(timer)
      this.onAnswer = undefined
    }
    const answered = (): void => {
      cancel()
      resume(Effect.void)
    }
    this.onAnswer = answered
    return Effect.sync(cancel)
  })

  private takePipes(fds: ReadonlyArray<Fd>): RealPipes {
    if (!this.stocked || this.process?.pid === undefined) return new Map()
    const pipes = openPipes(this.process.pid, fds)
    // The next ones are made while this job starts, and in their place, which closes the watchdog's ends of these.
    this.stocked = false
    this.send("pipes")
    return pipes
  }

  private send(line: string): void {
    this.process?.stdin?.write(`${line}\n`)
  }

  private start(): void {
    if (this.closed) return
    try {
      const process = spawnScript("custody-watchdog", watchdogScript(this.os), ["pipe", "pipe", "ignore"])
      if (process.pid === undefined)
        return void process.on("error", (error) => this.lost(`cannot start (${errnoOf(error)})`))
      this.process = process
      process.stdout?.on("data", () => {
        this.stocked = this.process === process
        this.onAnswer?.()
      })
      process.on("exit", (exitCode, signal) => {
        process.stdout?.destroy()
        this.process = undefined
        this.lost(`ended with ${signal ?? `code ${exitCode}`}`)
      })
    } catch (error) {
      return this.lost(`cannot start (${errnoOf(error)})`)
    }
    for (const [token, { text }] of this.notes) this.send(`hold ${token} ${text}`)
    if (this.os === "linux") this.send("pipes")
  }

  private lost(cause: string): void {
    this.stocked = false
    this.onAnswer?.()
    if (this.closed || this.notes.size === 0) return
    for (const { report } of this.notes.values()) report(`The watchdog that ends jobs with the host ${cause}; retrying`)
    clearTimeout(this.restart)
    this.restart = setTimeout(() => this.process ?? this.start(), restartPause).unref()
  }
}
