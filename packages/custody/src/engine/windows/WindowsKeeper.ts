// The helper process that keeps one job, and the host's ends of the job's pipes. The protocol is described in
// `packages/supervisor/windows/link.h`.
import { type ChildProcess, spawn } from "node:child_process"
import { createInterface } from "node:readline"
import { Readable, Writable } from "node:stream"
import { Deferred, Effect, Exit, Predicate } from "../../effect.ts"
import { attempt } from "../../model/attempt.ts"
import { errnoOf } from "../../model/errno.ts"
import type { Pipes } from "../Engine.ts"
import { setRef, type Stdio } from "../spawn.ts"
import { systemProgram } from "../windowsCommand/find.ts"
import { type HostEnds, type InputEnd, type OutputEnd, streamEnds } from "../pipes/streams.ts"
import type { Report } from "../treeParts.ts"

export interface ListedProcess {
  readonly pid: number
  readonly ppid: number
  readonly cpu: number
  readonly memory: number
  readonly line?: string
  readonly program?: string
}

export interface JobListing {
  readonly cpu: number
  readonly peak: number
  readonly members: ReadonlyArray<ListedProcess>
}

interface Answers {
  readonly start:
    | { readonly pids: readonly [number, ...Array<number>] }
    | { readonly stage: number; readonly error: number }
  readonly resume: object
  readonly list: JobListing
  readonly signal: { readonly reached: ReadonlyArray<number>; readonly refused: ReadonlyArray<number> }
  readonly release: object
  readonly "let-go": object
}

/** What the helper sends. `JobListing` stands for the answer to any request. */
type KeeperMessage =
  | { readonly exited: number; readonly code: number }
  | { readonly overLimit: number }
  | { readonly survivors: ReadonlyArray<number> }
  | JobListing

/** Where helpers run. A process's working directory cannot be deleted, so it must not be the job's or the host's. */
const helperFolder = (): string => systemProgram(".")

/** A helper ends within a second of being told to. After these milliseconds it is killed, which also ends its job. */
const closeTime = 5000

export class WindowsKeeper {
  readonly ends: HostEnds
  /** The signals that have been sent to the job. Closing counts as SIGKILL. */
  readonly sentSignals = new Set<NodeJS.Signals>()
  readonly overLimit = Deferred.makeUnsafe<number>()
  /** Completes with how the helper ended, once all of its messages have been read. */
  readonly ended = Deferred.makeUnsafe<string>()
  survivors: ReadonlyArray<number> = []
  private readonly binary: string
  /** Its first descriptors are the job's. */
  private readonly process: ChildProcess
  private discarder: ChildProcess | undefined
  private readonly exitCodes = new Map<number, Deferred.Deferred<number>>()
  private readonly channel: readonly [Writable, Readable] | undefined
  private readonly waiting: Array<(answer: object | undefined) => void> = []
  private held = true
  private closing = false

  /**
   * The helper is detached. Otherwise Windows would kill it with the host, before it could spare released processes.
   */
  constructor(binary: string, io: Pipes, env: Readonly<Record<string, string>>) {
    const { fds } = io
    this.binary = binary
    const stdio = fds.map((kind): Stdio =>
      kind === "stdout" || kind === "ignore" ? "ignore" : Predicate.isNumber(kind) ? kind : "pipe",
    )
    const options = { cwd: helperFolder(), env, detached: true }
    this.process = spawn(binary, ["keep", `${fds.length}`], { ...options, stdio: [...stdio, "pipe", "pipe"] })
    this.ends = streamEnds(this.process, io)
    const exited = new Promise<string>((resolve) => {
      this.process.on("error", (error) => resolve(`could not be run (${errnoOf(error)})`))
      this.process.on("exit", (code, signal) => resolve(`ended with ${signal ?? `code ${code}`}`))
    })
    const [requests, answers] = this.process.stdio?.slice(fds.length) ?? []
    let allRead: Promise<unknown> | undefined
    if (this.process.pid !== undefined && requests instanceof Writable && answers instanceof Readable) {
      this.channel = [requests.on("error", () => {}), answers]
      allRead = new Promise((resolve) => answers.on("close", resolve))
      createInterface(answers)
        .on("line", (line) => this.onMessage(attempt(() => JSON.parse(line)) ?? {}))
        .on("error", () => {})
    }
    void Promise.all([exited, allRead]).then(([how]) => {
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
      if (!this.closing) this.channel?.[0].write(text, "utf16le")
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
    for (const end of this.allEnds) end.setRef(held)
  }

  /** Starts a process that takes over reading the outputs when the host's ends close, also if the host dies. */
  keepOutputsOpen(report: Report): void {
    const open = [...this.ends.outputs.keys()]
      .map((fd) => this.process.stdio[fd])
      .filter((stream): stream is Readable => stream instanceof Readable && !stream.destroyed)
    if (this.discarder !== undefined || open.length === 0) return
    const fail = (error: unknown): void => report(`Cannot keep a released process's output open: ${errnoOf(error)}`)
    try {
      const stdio = ["pipe" as const, "ignore" as const, "ignore" as const, ...open]
      this.discarder = spawn(this.binary, ["discard", `${open.length}`], { cwd: helperFolder(), stdio, detached: true })
      this.discarder.on("error", fail).unref()
      this.discarder.stdin?.on("error", () => {})
      setRef(this.discarder.stdin, false)
    } catch (error) {
      fail(error)
    }
    // Node stops reading a stream that it has given to a child.
    for (const stream of open) stream.read(0)
  }

  /** Tells the helper to kill what it still holds, waits until it has gone, and closes the pipes. */
  readonly close: Effect.Effect<void> = Effect.suspend(() => {
    this.closing = true
    this.sentSignals.add("SIGKILL")
    this.keepHostAlive()
    this.channel?.[0].destroy()
    const timer = setTimeout(() => this.process.kill(), closeTime)
    return Effect.map(Deferred.await(this.ended), () => {
      clearTimeout(timer)
      for (const end of this.allEnds) end.close()
      this.discarder?.stdin?.destroy()
    })
  })

  private get allEnds(): ReadonlyArray<InputEnd | OutputEnd> {
    return [...this.ends.inputs.values(), ...this.ends.outputs.values()]
  }

  private keepHostAlive(): void {
    const ref = this.held || this.closing || this.waiting.length > 0
    for (const handle of [this.process, ...(this.channel ?? [])]) setRef(handle, ref)
  }

  private onMessage(message: KeeperMessage): void {
    if ("exited" in message) Deferred.doneUnsafe(this.exitCodeOf(message.exited), Exit.succeed(message.code))
    else if ("overLimit" in message) Deferred.doneUnsafe(this.overLimit, Exit.succeed(message.overLimit))
    else if ("survivors" in message) this.survivors = message.survivors
    else this.waiting.shift()?.(message)
    this.keepHostAlive()
  }
}
