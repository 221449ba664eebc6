// What waiting on a job takes and gives.
import { Schema } from "../effect.ts"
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

export const WaitOptions = Is.optionsOf({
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
  timeout: Is.AnyDuration,
  /** Where `text` is looked for and `output` starts. By default 0, so that earlier output counts; with `"now"` it does not. */
  cursor: Is.expecting<number | "now">(
    'a whole number of 0 or more, or "now"',
    (input) => input === "now" || isCursor(input),
  ),
})

/** What `Job.waitFor` waits for. With no condition it waits for the end or the timeout. */
export type WaitOptions = typeof WaitOptions.Type

/** The same with its durations in milliseconds. */
export interface WaitRequest extends WaitOptions {
  readonly url?: string | undefined
  readonly quiet?: number | undefined
  readonly timeout?: number | undefined
}

export const Waited = Schema.Struct({
  /** A match on the screen is `"text"` too. */
  reason: Schema.Literals(["text", "port", "url", "quiet", "input", "ended", "timeout"]),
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
  info: JobInfo,
})

/** Why `Job.waitFor` returned, and what the job wrote. */
export type Waited = typeof Waited.Type

/** `Job.expect` met its timeout, or the job's end, before any of its conditions. */
export class WaitFailed extends Schema.TaggedError<WaitFailed>()("WaitFailed", {
  reason: Schema.Literals(["timeout", "ended"]),
  waited: Waited,
  message: Schema.String,
}) {}

/** The port that a request for this http or https URL goes to. */
export const portOfUrl = ({ port, protocol }: URL): number => Number(port || (protocol === "https:" ? 443 : 80))
