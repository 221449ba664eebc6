// What waiting on a job takes and gives.
import { Schema, Struct } from "../effect.ts"
import type { InvalidOptions, Refused, Unavailable } from "./errors.ts"
import type { CommandOptions } from "./options.ts"
import { Cursor, Pattern } from "./reading.ts"
import { JobInfo } from "./Result.ts"
import * as Is from "./validate.ts"

const isPort = Schema.is(Is.wholeNumber(1, 65535))

const isPattern = Schema.is(Pattern)
const isCursor = Schema.is(Cursor)

const Patterns = Is.expecting<string | RegExp | ReadonlyArray<string | RegExp>>(
  "a non-empty string or a RegExp, or a list of 1 to 100 of them",
  (input) =>
    Array.isArray(input) ? input.length > 0 && input.length <= 100 && input.every(isPattern) : isPattern(input),
)

const conditionFields = {
  /** Output after `cursor` that shows this text or matches this RegExp, or any of a list of them. */
  text: Patterns,
  /** The same, on a terminal's screen. */
  screen: Patterns,
  /** A TCP port on which one of the job's own processes listens, or `"any"` for the first. */
  port: Is.expecting<number | "any">('a port from 1 to 65535, or "any"', (port) => port === "any" || isPort(port)),
  /** With `"anyone"`, a `port` or a `url` counts whoever listens, even a server that is older than the job. */
  portOwner: Schema.Literals(["job", "anyone"]),
  /** This long without output, input or a resize. */
  quiet: Is.FiniteDuration,
  /** A process of the job is blocked on reading its input. Fails with `Unavailable` where that cannot be told. */
  input: Schema.Boolean,
  /** The job has asked for something since its last input, and waits for it. The reason is `"input"`. */
  prompt: Schema.Boolean,
  /** An HTTP GET of this address gives a status below 400. On Linux, a local server that is older than the job does not count. */
  url: Is.expecting<string | URL>(
    "an http or https URL",
    (input) =>
      (typeof input === "string" || input instanceof URL) &&
      /^https?:\/\//i.test(input.toString()) &&
      URL.canParse(input.toString()),
  ),
}

export const WaitOptions = Is.optionsOf({
  ...conditionFields,
  timeout: Is.AnyDuration,
  /**
   * Where `text` is looked for and `output` starts. By default that is 0 for `waitFor`, and the last match for `expect`.
   * With `"now"`, no earlier output counts.
   */
  cursor: Is.expecting<number | "now">(
    'a whole number of 0 or more, or "now"',
    (input) => input === "now" || isCursor(input),
  ),
})

/** What `Job.waitFor` waits for. With no condition it waits for the end or the timeout. */
export type WaitOptions = typeof WaitOptions.Type

/** The reason that a wait gives when each condition holds. */
const reasons = {
  text: "text",
  screen: "text",
  port: "port",
  url: "url",
  quiet: "quiet",
  input: "input",
  prompt: "input",
} as const

export type ConditionName = keyof typeof reasons

export const conditionsIn = (options: WaitOptions): ReadonlyArray<ConditionName> =>
  Struct.keys(reasons).filter((name) => options[name] !== undefined && options[name] !== false)

export const Ready = Is.optionsOf({
  ...conditionFields,
  /** How long the job has to get ready: 1 minute by default. */
  timeout: Is.AnyDuration,
})

/** When a job that has started is ready. All of the conditions must hold. */
export type Ready = typeof Ready.Type

/** The options of `start`. */
export interface StartOptions extends CommandOptions {
  /** Makes a wait part of the start. A job that ends first, or is not ready in time, is stopped, and the start fails. */
  readonly ready?: Ready | undefined
}

/** What is wrong with conditions that are each valid. */
export const conflictInWait = (
  { portOwner, port, url }: WaitOptions,
  prefix: string = "",
): InvalidOptions | undefined =>
  portOwner === "anyone" && (port === "any" || (port ?? url) === undefined)
    ? Is.invalid(`${prefix}port`, 'portOwner: "anyone" needs the number of a port, or a url')
    : undefined

/** Options with their durations in milliseconds. */
export interface WaitRequest extends WaitOptions {
  readonly url?: string | undefined
  readonly quiet?: number | undefined
  readonly timeout?: number | undefined
}

export const requestOf = ({ url, quiet, timeout, ...options }: WaitOptions): WaitRequest => ({
  ...options,
  url: url?.toString(),
  quiet: Is.millisIfAny(quiet),
  timeout: Is.millisIfAny(timeout),
})

const waitedFields = {
  /** The output since the given cursor, rendered and cut like a result's `text`. */
  output: Schema.String,
  omittedBytes: Schema.Int,
  /** The cursor after `output`. */
  cursor: Schema.Int,
  /** With the reason `"text"`: the text that matched. */
  match: Schema.optionalKey(Schema.String),
  /** The cursor just after a match of `text`, from which to wait for what follows it. */
  matchCursor: Schema.optionalKey(Schema.Int),
  /** With the reason `"port"`. */
  port: Schema.optionalKey(Schema.Int),
  /** With the reason `"timeout"`: a likely cause and its cure, if the job has been silent on pipes. */
  hint: Schema.optionalKey(Schema.String),
  /** With the reason `"timeout"`: the HTTP status that the `url` last answered with, or the code of its error. */
  urlStatus: Schema.optionalKey(Schema.Union([Schema.Int, Schema.String])),
  info: JobInfo,
}

type WaitedFields = Schema.Struct.Type<typeof waitedFields>

/** A wait has found its text, in the output or on the screen. */
export interface WaitedForText extends WaitedFields {
  readonly reason: "text"
  readonly match: string
}

/** A wait has found its port. */
export interface WaitedForPort extends WaitedFields {
  readonly reason: "port"
  readonly port: number
}

const otherReasons = ["url", "quiet", "input", "ended", "timeout"] as const

/** A wait has returned for a reason that brings no value. */
export interface WaitedFor<Reason extends (typeof otherReasons)[number]> extends WaitedFields {
  readonly reason: Reason
}

/** Why a wait returned, and what the job wrote. Checking its `reason` narrows it. */
export type Waited =
  | WaitedForText
  | WaitedForPort
  | WaitedFor<"url">
  | WaitedFor<"quiet">
  | WaitedFor<"input">
  | WaitedFor<"ended">
  | WaitedFor<"timeout">

export const Waited: Schema.Codec<Waited, unknown> = Schema.Union([
  Schema.Struct({ ...waitedFields, reason: Schema.Literal("text"), match: Schema.String }),
  Schema.Struct({ ...waitedFields, reason: Schema.Literal("port"), port: Schema.Int }),
  ...otherReasons.map((reason) => Schema.Struct({ ...waitedFields, reason: Schema.Literal(reason) })),
])

type SureConditions<Options> = {
  [Name in keyof Options]-?: Options[Name] extends {} ? (false extends Options[Name] ? never : Name) : never
}[keyof Options & ConditionName]

/** What `expect` gives for these options. Without a condition, it waits for the job's end. */
export type Expected<Options> = keyof WaitOptions extends keyof Options
  ? Waited
  : Extract<
      Waited,
      {
        readonly reason:
          | (typeof reasons)[keyof Options & ConditionName]
          | ([SureConditions<Options>] extends [never] ? "ended" : never)
      }
    >

/** `Job.expect`, or the `ready` of a start, met its timeout or the job's end before its conditions. */
export class WaitFailed extends Schema.TaggedError<WaitFailed>()("WaitFailed", {
  reason: Schema.Literals(["timeout", "ended"]),
  waited: Waited,
  message: Schema.String,
}) {}

/** The port that a request for this http or https URL goes to. */
export const portOfUrl = ({ port, protocol }: URL): number => Number(port || (protocol === "https:" ? 443 : 80))

/** Why a job did not do what was expected of it. */
export type ExpectError = WaitFailed | InvalidOptions | Refused | Unavailable
