import type { Effect } from "../effect.ts"
import type { TerminalSize } from "../model/options.ts"

/** What a fake process does on a signal: dies of it, ignores it, refuses it with EPERM, or exits with this code. */
export type SignalResponse = "die" | "ignore" | "refuse" | number

/** A process that exists only in memory. A test drives it by hand, or through the engine's `program`. */
export interface FakeProcess {
  readonly pid: number
  /** Its stage of the command, as `JobInfo.command` shows it. A child that was forked has its `argv`, joined by spaces. */
  readonly command: string
  readonly argv: ReadonlyArray<string>
  readonly cwd: string
  readonly env: Readonly<Record<string, string>>
  readonly alive: boolean
  /** Every signal that was sent to it, in order. */
  readonly signals: ReadonlyArray<string>
  /** All that its stage has been sent, and whether that input has been closed. */
  readonly input: string
  readonly inputClosed: boolean
  /** The size of its terminal, if it has one. */
  readonly size: TerminalSize | undefined
  /** By default it dies of all but SIGCONT, SIGWINCH and SIGCHLD. SIGKILL can be refused, but not ignored. */
  onSignal: (signal: string) => SignalResponse
  /** Whether a stop takes it to have a handler, and so holds the signal back from its children. False by default. */
  handlesSignals: boolean
  /**
   * What it is taken for if it outlives its leader. By default it is in the job's session, holds the job's output, and is
   * not at work on that output. A daemon has `ownSession` without `holdsOutput`.
   */
  ownSession: boolean
  holdsOutput: boolean
  isFinishing: boolean
  /** What `waitFor` is told. */
  ports: ReadonlyArray<number>
  wantsInput: boolean
  /** The milliseconds of CPU time that it has used, and the bytes that it holds. Both are 0 until a test sets them. */
  cpu: number
  memory: number
  /** The leader of each stage of its job, in order. There is one, unless the job is a pipeline. */
  readonly stages: ReadonlyArray<FakeProcess>
  /** What a stage before the last writes to stdout becomes the next one's input. A file is never touched. */
  readonly write: (data: string | Uint8Array, stream?: "stdout" | "stderr") => void
  readonly exit: (code: number) => void
  /** Dies of a signal that came from outside. */
  readonly kill: (signal: string) => void
  /** Starts a child, which can outlive it. */
  readonly fork: (argv: ReadonlyArray<string>) => FakeProcess
  /** Waits until the input so far holds this text. */
  readonly awaitInput: (text: string) => Effect.Effect<void>
}
