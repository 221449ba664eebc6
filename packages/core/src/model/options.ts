import { constants } from "node:buffer"
import { fileURLToPath } from "node:url"
import { type Duration, type Effect, Predicate, Redacted, Schema, Stream } from "effect"
import { attempt } from "../common/attempt.ts"
import type { OutputChunk } from "./reading.ts"
import * as Is from "./validate.ts"

/** A value to mask in all output. */
export type Secret = string | Redacted.Redacted<string>

/** What becomes of a process that outlives its job's leader. */
export type LeftoverAction = "stop" | "adopt" | "release"

/** A process that outlived its job's leader. Its arguments are redacted. */
export interface LeftoverProcess {
  readonly pid: number
  readonly ppid: number
  readonly argv: ReadonlyArray<string>
}

/** Picks an action for one process. `all` is every process that the job left. */
export type LeftoverPolicy = (process: LeftoverProcess, all: ReadonlyArray<LeftoverProcess>) => LeftoverAction

/** A terminal's size in characters. */
export interface TerminalSize {
  readonly cols: number
  readonly rows: number
}

/** The options of a command that a layer can also set for all commands. */
export interface CommandDefaults {
  /** The working directory. A relative one starts from the layer's, or else the host's. */
  readonly cwd?: string | URL | undefined
  /** Merged over the inherited environment. `undefined` unsets a variable, and a `Redacted` value is a secret. */
  readonly env?: Readonly<Record<string, Secret | undefined>> | undefined
  /** Which of the host's variables to pass on: all (the default), none, or those listed. */
  readonly inheritEnv?: boolean | ReadonlyArray<string> | undefined
  /** Turns off pagers, editors and credential prompts. On by default, except for a PTY that can be typed into. */
  readonly unattended?: boolean | undefined
  /** What runs a script: a shell's path, or the arguments to put before the script, such as `["zsh", "-lc"]`. */
  readonly shell?: string | ReadonlyArray<string> | undefined
  /** `"merge"` sends stderr down stdout's pipe, which keeps their exact order. */
  readonly stderr?: "separate" | "merge" | undefined
  /** Runs the command on a new terminal, of 80 by 24 unless told. */
  readonly pty?: boolean | Partial<TerminalSize> | undefined
  /** Stops the job after this long. There is none by default. */
  readonly timeout?: Duration.Input | undefined
  /** Stops the job after this long without output. */
  readonly idleTimeout?: Duration.Input | undefined
  /** The time between SIGTERM and SIGKILL: 2 seconds by default. */
  readonly grace?: Duration.Input | undefined
  /** How long processes that outlive the leader get to finish by themselves: 200 ms by default. */
  readonly linger?: Duration.Input | undefined
  /** What becomes of them after that: `"stop"` by default. */
  readonly leftovers?: LeftoverAction | LeftoverPolicy | undefined
  /** Masked in all output. A command's secrets add to the layer's. */
  readonly secrets?: ReadonlyArray<Secret> | undefined
  /** The output's encoding, as `TextDecoder` names it; UTF-8 by default. `"bytes"` adds the bytes to the result. */
  readonly encoding?: string | undefined
  /** Rewrites the arguments just before they run, for sandboxes. The layer's goes around the command's. */
  readonly wrap?:
    | ((argv: ReadonlyArray<string>, context: { readonly cwd: string }) => ReadonlyArray<string>)
    | undefined
}

/** The options of one command. */
export interface CommandOptions extends CommandDefaults {
  /** All of the input, which is then closed. If a Stream fails, the job is stopped with the reason `"input"`. */
  readonly stdin?: string | Uint8Array | Stream.Stream<string | Uint8Array, unknown> | undefined
  /** With `"inherit"` the child uses the host's own terminal, and its output is neither logged nor redacted. */
  readonly stdio?: "pipe" | "inherit" | undefined
  /** Gets all output as it comes, whatever the caps. While it is busy, the job waits. */
  readonly onOutput?: ((chunk: OutputChunk) => Effect.Effect<void>) | undefined
  /** A name to find the job by, unique among its owner's running jobs. */
  readonly name?: string | undefined
  /** A tag to list and stop jobs by, such as a session's id. */
  readonly owner?: string | undefined
  /** Makes a repeated start by the same owner return the same job. */
  readonly key?: string | undefined
}

export const reveal = (secret: Secret): string => (Redacted.isRedacted(secret) ? Redacted.value(secret) : secret)

/** The same for a value that is not yet checked. A `Redacted` that was wiped has none. */
export const revealed = (input: unknown): unknown =>
  Redacted.isRedacted(input) ? attempt(() => Redacted.value(input)) : input

const isSecret = (input: unknown): boolean => Predicate.isString(revealed(input))

export const pathOf = (cwd: string | URL = "."): string => (cwd instanceof URL ? fileURLToPath(cwd) : cwd)

const isPath = (input: unknown): boolean => {
  const path = input instanceof URL ? attempt(() => pathOf(input)) : input
  return Is.isSystemString(path) && path !== ""
}

const isStrings = (input: unknown): input is ReadonlyArray<string> =>
  Array.isArray(input) && input.every(Is.isSystemString)

export const Dimension = Is.wholeNumber(1, 1000)
const sizeFields = Is.optionsOf({ cols: Dimension, rows: Dimension })

/** A string cannot be longer than this, and invalid bytes can take one character each. */
export const ByteLimit = Is.wholeNumber(256, constants.MAX_STRING_LENGTH)

export const defaultFields = {
  cwd: Is.expecting("a non-empty path without a NUL character, or a file URL", isPath),
  env: Schema.Record(
    Schema.String,
    Is.expecting(
      "a string without a NUL character, a Redacted one, or undefined",
      (input) => input === undefined || Is.isSystemString(revealed(input)),
    ),
  ),
  inheritEnv: Is.expecting("true, false or a list of names", (input) => Predicate.isBoolean(input) || isStrings(input)),
  unattended: Schema.Boolean,
  shell: Is.expecting(
    "a shell's path, or a list of arguments",
    (input) => (Is.isSystemString(input) || isStrings(input)) && input.length > 0,
  ),
  stderr: Schema.Literals(["separate", "merge"]),
  pty: Schema.Union([Schema.Boolean, sizeFields]),
  timeout: Is.AnyDuration,
  idleTimeout: Is.AnyDuration,
  grace: Is.FiniteDuration,
  linger: Is.FiniteDuration,
  leftovers: Is.expecting(
    '"stop", "adopt", "release" or a function',
    (input) => input === "stop" || input === "adopt" || input === "release" || Predicate.isFunction(input),
  ),
  secrets: Schema.Array(Is.expecting("a string, or a Redacted one", isSecret)),
  encoding: Is.expecting(
    '"bytes", or an encoding that TextDecoder knows, such as "utf-8" or "gbk"',
    (input) => input === "bytes" || (Predicate.isString(input) && attempt(() => new TextDecoder(input)) !== undefined),
  ),
  wrap: Is.Callback,
} satisfies Record<keyof CommandDefaults, unknown>

export const validateOptions = Is.validator(
  "options",
  Is.optionsOf({
    ...defaultFields,
    stdin: Is.expecting(
      "a string, a Uint8Array or a Stream",
      (input) => Predicate.isString(input) || Predicate.isUint8Array(input) || Stream.isStream(input),
    ),
    stdio: Schema.Literals(["pipe", "inherit"]),
    onOutput: Is.Callback,
    name: Is.Label,
    owner: Is.Label,
    key: Is.Label,
  } satisfies Record<keyof CommandOptions, unknown>),
)
