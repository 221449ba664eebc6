import type { Duration, Effect, Redacted, Scope, Stream } from "./effect.ts"
import type { SignalOptions, StopOptions } from "./model/controls.ts"
import type {
  ControlError,
  InvalidOptions,
  JobEnded,
  OutputLost,
  Refused,
  StopFailed,
  Unavailable,
} from "./model/errors.ts"
import type { CheckedKey } from "./model/keyNames.ts"
import type { Click, Scroll } from "./model/mouse.ts"
import type { TerminalSize } from "./model/options.ts"
import type { Line, Read, ReadOptions, Search, SearchOptions } from "./model/reading.ts"
import type { JobInfo, Result } from "./model/Result.ts"
import type { Screen, StyledText } from "./model/Screen.ts"
import type { ProcessInfo, Usage } from "./model/usage.ts"
import type { Expected, ExpectError, Waited, WaitOptions } from "./model/waiting.ts"

/**
 * A command and every process that descends from it. Every operation is safe at any time, also after the end. Under
 * `Remote.layer`, all but `info`, `wait` and `stop` can fail with the reason `LinkLost`.
 */
export interface Job {
  readonly id: string
  /** The leader's pid. For display only: once the job has ended, it may be another process's. */
  readonly pid: number
  readonly info: Effect.Effect<JobInfo>
  /** What its whole tree uses now, and has used so far. */
  readonly usage: Effect.Effect<Usage, Refused>
  /** Its living processes, orphans included. */
  readonly processes: Effect.Effect<ReadonlyArray<ProcessInfo>, Refused>
  /** Waits for the end. Interrupting the wait does not touch the job. */
  readonly wait: Effect.Effect<Result>
  /** Stops the whole tree and waits. On an ended job it gives the same result again. */
  readonly stop: (options?: StopOptions) => Effect.Effect<Result, StopFailed | InvalidOptions>
  /** Sends one signal, by default to the leader's process group. A death by it is not `stopped`. */
  readonly signal: (signal: NodeJS.Signals, options?: SignalOptions) => Effect.Effect<void, ControlError>
  /** Hands the job to the service, so that it outlives its caller. */
  readonly detach: Effect.Effect<void, Refused>
  /** Hands the job to the service if, and when, its caller's scope closes with success. */
  readonly detachOnSuccess: Effect.Effect<void, Refused>
  /** Replaces the timeout with one that starts now. `undefined` removes it. */
  readonly setTimeout: (timeout: Duration.Input | undefined) => Effect.Effect<void, ControlError>

  /** Reads from a cursor (0 by default), at most `maxBytes` (4 MiB by default). It never waits. */
  readonly read: (options?: ReadOptions) => Effect.Effect<Read, InvalidOptions | OutputLost>
  /** Reads the last lines. */
  readonly tail: (lines: number) => Effect.Effect<Read, InvalidOptions | OutputLost>
  /** Finds the lines of the log that hold a text or match a RegExp: at most `limit`, 100 by default. */
  readonly search: (
    pattern: string | RegExp,
    options?: SearchOptions,
  ) => Effect.Effect<Search, InvalidOptions | OutputLost>
  /** The log, for people: both streams from the start until the job ends. A line counts what the log has dropped. */
  readonly output: Stream.Stream<Uint8Array, OutputLost>
  /** All of stdout, whole at any size. A reader slows the job. One that comes after `maxBuffer` bytes fails. */
  readonly stdout: Stream.Stream<Uint8Array, OutputLost>
  /** The same for stderr. It is empty on a terminal, and with `stderr: "merge"`. */
  readonly stderr: Stream.Stream<Uint8Array, OutputLost>
  /** The lines of both, likewise. */
  readonly lines: Stream.Stream<Line, OutputLost>

  /** Sends input, and waits until the system has taken it. A `Redacted` input is masked in all later output. */
  readonly write: (input: string | Uint8Array | Redacted.Redacted<string>) => Effect.Effect<void, ControlError>
  /** Types a secret and Enter. For five seconds its fragments are masked too, for a prompt that redraws at each key. */
  readonly answer: (secret: Redacted.Redacted<string>) => Effect.Effect<void, ControlError>
  /** Sends a person's keys. On a terminal, a line that the program hides, such as a password, is masked in later output. */
  readonly type: (keys: string | Uint8Array) => Effect.Effect<void, ControlError>
  /** Sends text as a terminal sends a paste: bracketed, if the program has asked for that. */
  readonly paste: (text: string) => Effect.Effect<void, ControlError>
  /** Closes a pipe's input, or types the end-of-file key on a terminal. */
  readonly endInput: Effect.Effect<void, JobEnded | Refused>
  /** Presses keys on a terminal, such as `"Enter"`, `"Up"` and `"Ctrl+C"`. */
  readonly press: <const Key extends string>(
    ...keys: ReadonlyArray<CheckedKey<Key> | ReadonlyArray<CheckedKey<Key>>>
  ) => Effect.Effect<void, ControlError>
  readonly resize: (size: TerminalSize) => Effect.Effect<void, ControlError>
  /** Presses and releases a mouse button. It is refused unless the program has asked for the mouse. */
  readonly click: (click: Click) => Effect.Effect<void, ControlError>
  /** Turns the mouse wheel, likewise. */
  readonly scroll: (scroll: Scroll) => Effect.Effect<void, ControlError>
  /** Bytes for a real terminal: the present screen in colour, with its modes, and then all that follows. */
  readonly attach: Stream.Stream<Uint8Array, Refused>
  /** What a person would see on the job's terminal. */
  readonly screen: Effect.Effect<Screen, Refused>
  /** The text on the screen, in stretches of one colour and style. With `text`, only the places that show that. */
  readonly styles: (text?: string) => Effect.Effect<ReadonlyArray<StyledText>, InvalidOptions | Refused>

  /** Waits for the first of several conditions, or the job's end, and says which it was. It never stops the job. */
  readonly waitFor: (options: WaitOptions) => Effect.Effect<Waited, InvalidOptions | Refused | Unavailable>
  /**
   * The same, but a timeout or the job's end is a failure, whose message shows the last output or the screen. It looks
   * for text after the last match of this handle's `expect`, and passes over the echo of what was just typed.
   */
  readonly expect: <Options extends WaitOptions>(
    options: Options & { readonly [Unknown in Exclude<keyof Options, keyof WaitOptions>]: never },
  ) => Effect.Effect<Expected<Options>, ExpectError>
  /** Acquires a resource that is released exactly once, as soon as the job ends, with the `Exit` of its scope. */
  readonly bind: <A, E, R>(
    resource: Effect.Effect<A, E, R>,
    options?: { readonly stopOnRelease?: boolean | undefined },
  ) => Effect.Effect<Binding<A>, E, Exclude<R, Scope.Scope>>
}

/** A resource that is tied to a job. */
export interface Binding<A> {
  readonly value: A
  /** Releases it early, and waits for that. With `stopOnRelease` it also stops the job. */
  readonly release: Effect.Effect<void, StopFailed>
}
