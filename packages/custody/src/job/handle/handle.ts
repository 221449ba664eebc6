// The `Job` that callers get. It checks their arguments, turns them into data, and asks the backend.
import { Effect, Redacted, Schema, Stream } from "effect"
import type { Backend, JobRef, StopRequest, StreamReader } from "../Backend.ts"
import { SignalOptions, StopOptions } from "../../model/controls.ts"
import type { ControlError, InvalidOptions } from "../../model/errors.ts"
import { isKey, keyNames } from "../../model/keys.ts"
import { Click, Scroll } from "../../model/mouse.ts"
import { TerminalSize } from "../../model/options.ts"
import { Pattern, ReadOptions, SearchOptions } from "../../model/reading.ts"
import { Signal } from "../../model/stopping.ts"
import * as Is from "../../model/validate.ts"
import { excessOf } from "../../output/redact/secretLimits.ts"
import { bind } from "./bind.ts"
import { feedsReader } from "./feeding.ts"
import type { Job } from "../../Job.ts"
import { waitsOf } from "./waits.ts"

const valid = {
  stop: Is.validator("options", StopOptions),
  signal: Is.validator("signal", Signal),
  target: Is.validator("options", SignalOptions),
  timeout: Is.validator("timeout", Schema.UndefinedOr(Is.AnyDuration)),
  input: Is.validator("input", Schema.Union([Schema.String, Schema.Uint8Array, Schema.Redacted(Schema.String)])),
  secret: Is.validator("secret", Schema.Redacted(Schema.String)),
  text: Is.validator("text", Schema.String),
  keys: Is.validator("keys", Schema.Array(Schema.String)),
  size: Is.validator("size", TerminalSize),
  read: Is.validator("options", ReadOptions),
  lines: Is.validator("lines", Is.wholeNumber(1)),
  pattern: Is.validator("pattern", Pattern),
  search: Is.validator("options", SearchOptions),
  click: Is.validator("options", Click),
  scroll: Is.validator("options", Scroll),
}

export const stopRequest = (options: StopOptions = {}): Effect.Effect<StopRequest, InvalidOptions> =>
  Effect.map(valid.stop(options), ({ reason = "requested", grace, stopSignal, stopOrder }) => ({
    reason,
    grace: Is.millisIfAny(grace),
    signal: stopSignal,
    order: stopOrder,
  }))

const asReader = <A, E>(job: JobRef, read: (reader: StreamReader) => Stream.Stream<A, E>): Stream.Stream<A, E> =>
  Stream.unwrap(Effect.map(feedsReader(job), (isInput) => read(isInput ? "input" : "holder")))

const writeSecret = (
  backend: Backend,
  job: JobRef,
  input: Redacted.Redacted<string>,
  isAnswer: boolean,
): Effect.Effect<void, ControlError> => {
  const value = Redacted.value(input).replace(/(?<![\r\n])[\r\n]+$/, "")
  const excess = isAnswer && value.length > 4096 ? "an answer may have at most 4096 characters" : excessOf([value])
  if (excess !== undefined) return Is.invalid(isAnswer ? "secret" : "input", excess)
  return isAnswer ? backend.answer(job, value) : backend.write(job, Redacted.value(input), value)
}

export const makeJob = (backend: Backend, job: JobRef): Job => ({
  id: job.id,
  pid: job.pid,
  info: backend.info(job),
  usage: backend.usage(job),
  processes: backend.processes(job),
  wait: backend.wait(job),
  stop: (options) => Effect.flatMap(stopRequest(options), (request) => backend.stop(job, request)),
  detach: backend.detach(job, "now"),
  detachOnSuccess: backend.detach(job, "onSuccess"),
  bind: (resource, options) => bind(backend, job, resource, options?.stopOnRelease ?? false),
  signal: (signal, options = {}) =>
    Effect.andThen(Effect.all([valid.signal(signal), valid.target(options)]), backend.signal(job, signal, options)),
  setTimeout: (timeout) =>
    Effect.flatMap(valid.timeout(timeout), () => backend.setTimeout(job, Is.toMillis(timeout ?? Infinity))),
  write: (input) =>
    Effect.flatMap(valid.input(input), () =>
      Redacted.isRedacted(input) ? writeSecret(backend, job, input, false) : backend.write(job, input),
    ),
  answer: (secret) => Effect.flatMap(valid.secret(secret), () => writeSecret(backend, job, secret, true)),
  paste: (text) => Effect.andThen(valid.text(text), backend.paste(job, text)),
  press: Effect.fnUntraced(function* (...given) {
    const keys = yield* valid.keys(given.flat())
    const unknown = keys.findIndex((key) => !isKey(key))
    return yield* unknown < 0 ? backend.press(job, keys) : Is.invalid(`keys.${unknown}`, `expected ${keyNames}`)
  }),
  endInput: backend.endInput(job),
  resize: (size) => Effect.andThen(valid.size(size), backend.resize(job, size)),
  click: (click) => Effect.andThen(valid.click(click), backend.click(job, click)),
  scroll: (scroll) => Effect.andThen(valid.scroll(scroll), backend.scroll(job, scroll)),
  attach: backend.attach(job),
  screen: backend.screen(job),
  read: (options = {}) => Effect.andThen(valid.read(options), backend.read(job, options)),
  tail: (lines) => Effect.andThen(valid.lines(lines), backend.tail(job, lines)),
  search: (pattern, options = {}) =>
    Effect.andThen(Effect.all([valid.pattern(pattern), valid.search(options)]), backend.search(job, pattern, options)),
  output: Stream.unwrap(Effect.map(feedsReader(job), (isInput) => backend.output(job, isInput))),
  stdout: Stream.map(
    asReader(job, (reader) => backend.chunks(job, ["stdout"], reader)),
    ({ data }) => data,
  ),
  stderr: Stream.map(
    asReader(job, (reader) => backend.chunks(job, ["stderr"], reader)),
    ({ data }) => data,
  ),
  lines: asReader(job, (reader) => backend.lines(job, ["stdout", "stderr"], reader)),
  ...waitsOf(backend, job),
})
