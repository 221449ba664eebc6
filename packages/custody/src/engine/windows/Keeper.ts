// One running helper, which keeps one job, and the link to it. `packages/supervisor/windows/link.h` has the protocol.
import { type ChildProcess, spawn } from "node:child_process"
import { createInterface } from "node:readline"
import { Readable, Writable } from "node:stream"
import { Deferred, Effect, Exit, Predicate } from "effect"
import { attempt } from "../../model/attempt.ts"
import { errnoOf } from "../../model/errno.ts"
import type { Pipes } from "../Engine.ts"
import type { Stdio } from "../spawn.ts"
import { systemProgram } from "../windowsCommand/find.ts"

export interface Listed {
  readonly pid: number
  readonly ppid: number
  readonly cpu: number
  readonly memory: number
  readonly line?: string
  readonly program?: string
}

export interface Listing {
  readonly cpu: number
  readonly peak: number
  readonly members: ReadonlyArray<Listed>
}

interface Answers {
  readonly start:
    | { readonly pids: readonly [number, ...Array<number>] }
    | { readonly stage: number; readonly error: number }
  readonly resume: object
  readonly list: Listing
  readonly signal: { readonly reached: ReadonlyArray<number>; readonly refused: ReadonlyArray<number> }
  readonly release: object
  readonly "let-go": object
}

/** The last of these stands for any answer. */
type Message =
  | { readonly exited: number; readonly code: number }
  | { readonly overLimit: number }
  | { readonly survivors: ReadonlyArray<number> }
  | Listing

/** Where helpers run. A process's working directory cannot be deleted, so it must not be the job's or the host's. */
export const helperFolder = (): string => systemProgram(".")

/** A helper ends within a second of being told to. After these milliseconds it is killed, which also ends its job. */
const closeTime = 5000

export class Keeper {
  /** Its first descriptors are the job's. */
  readonly process: ChildProcess
  readonly overLimit = Deferred.makeUnsafe<number>()
  /** Completes with how the helper ended, once all that it said has been heard. */
  readonly ended = Deferred.makeUnsafe<string>()
  survivors: ReadonlyArray<number> = []
  private readonly exitCodes = new Map<number, Deferred.Deferred<number>>()
  private readonly link: readonly [Writable, Readable] | undefined
  private readonly waiting: Array<(answer: object | undefined) => void> = []
  private held = true
  private closing = false

  /** It is detached, or Node would have Windows kill it with the host, before it could spare what has been released. */
  constructor(binary: string, { fds }: Pipes, env: Readonly<Record<string, string>>) {
    const stdio = fds.map((kind): Stdio =>
      kind === "stdout" || kind === "ignore" ? "ignore" : Predicate.isNumber(kind) ? kind : "pipe",
    )
    const options = { cwd: helperFolder(), env, detached: true }
    this.process = spawn(binary, ["keep", `${fds.length}`], { ...options, stdio: [...stdio, "pipe", "pipe"] })
    const exited = new Promise<string>((resolve) => {
      this.process.on("error", (error) => resolve(`could not be run (${errnoOf(error)})`))
      this.process.on("exit", (code, signal) => resolve(`ended with ${signal ?? `code ${code}`}`))
    })
    const [requests, answers] = this.process.stdio?.slice(fds.length) ?? []
    let heard: Promise<unknown> | undefined
    if (this.process.pid !== undefined && requests instanceof Writable && answers instanceof Readable) {
      this.link = [requests.on("error", () => {}), answers]
      heard = new Promise((resolve) => answers.on("close", resolve))
      createInterface(answers)
        .on("line", (line) => this.hear(attempt(() => JSON.parse(line)) ?? {}))
        .on("error", () => {})
    }
    void Promise.all([exited, heard]).then(([how]) => {
      Deferred.doneUnsafe(this.ended, Exit.succeed(how))
      for (const settle of this.waiting.splice(0)) settle(undefined)
    })
  }

  /** Gives `undefined` if the helper has gone. */
  ask<Name extends keyof Answers>(
    name: Name,
    ...words: ReadonlyArray<string | number | boolean>
  ): Effect.Effect<Answers[Name] | undefined> {
    return Effect.callback((resume) => {
      if (Deferred.isDoneUnsafe(this.ended)) return resume(Effect.undefined)
      this.waiting.push((answer) => resume(Effect.succeed(answer as Answers[Name] | undefined)))
      this.keepHostAlive()
      const text = [name, ...words].map((word) => `${Predicate.isString(word) ? word : Number(word)}\0`).join("")
      if (!this.closing) this.link?.[0].write(text, "utf16le")
    })
  }

  exitCodeOf(pid: number): Deferred.Deferred<number> {
    const code = this.exitCodes.get(pid) ?? Deferred.makeUnsafe<number>()
    this.exitCodes.set(pid, code)
    return code
  }

  /** Sets whether it keeps the host's event loop alive while nothing has been asked of it. */
  setRef(held: boolean): void {
    this.held = held
    this.keepHostAlive()
  }

  /** Has the helper kill what it still holds, and waits until it has gone. */
  readonly close: Effect.Effect<void> = Effect.suspend(() => {
    this.closing = true
    this.keepHostAlive()
    this.link?.[0].destroy()
    const timer = setTimeout(() => this.process.kill(), closeTime)
    return Effect.map(Deferred.await(this.ended), () => clearTimeout(timer))
  })

  private keepHostAlive(): void {
    const method = this.held || this.closing || this.waiting.length > 0 ? "ref" : "unref"
    for (const handle of [this.process, ...(this.link ?? [])]) Reflect.get(handle, method)?.call(handle)
  }

  private hear(message: Message): void {
    if ("exited" in message) Deferred.doneUnsafe(this.exitCodeOf(message.exited), Exit.succeed(message.code))
    else if ("overLimit" in message) Deferred.doneUnsafe(this.overLimit, Exit.succeed(message.overLimit))
    else if ("survivors" in message) this.survivors = message.survivors
    else this.waiting.shift()?.(message)
    this.keepHostAlive()
  }
}
