// The one implementation of each operation on a job. It runs in the process that has the job.
import { Deferred, Effect, Result, Stream } from "../../effect.ts"
import { ReadingJob } from "../../command/Callbacks.ts"
import type { InvalidOptions, OutputLost, SpawnError } from "../../model/errors.ts"
import type { StreamName } from "../../model/reading.ts"
import { toMillis } from "../../model/validate.ts"
import {
  conflictInWait,
  type ExpectError,
  requestOf,
  type Waited,
  WaitFailed,
  type WaitOptions,
  type WaitRequest,
} from "../../model/waiting.ts"
import { noBytes } from "../../output/buffers.ts"
import type { Entry, Live } from "../Entry.ts"
import * as Controls from "../io/controls.ts"
import * as Reads from "../io/reads.ts"
import * as Streams from "../io/streams.ts"
import * as Terminal from "../io/terminal.ts"
import { Typist } from "../io/Typist.ts"
import { processes, usage } from "../io/usage.ts"
import { stopRequestOf } from "../manager/Requests.ts"
import type { Runtime } from "../Runtime.ts"
import type { Dialogue } from "../wait/Dialogue.ts"
import { awaitedBy, shownBy } from "../wait/explain.ts"
import { waitFor } from "../wait/waitFor.ts"
import { clicking, pressing, scrolling } from "../io/gestures.ts"
import type { Handlers } from "./Declaration.ts"
import type { allJobOperations } from "./table.ts"

/** A job, and who is calling. */
export interface CalledJob {
  readonly runtime: Runtime
  readonly entry: Entry
  readonly live: Live
  /** The subscriber that needs no notice once a call has given it the ending. An observer has none. */
  readonly subscriber: string | undefined
  /** Whether the caller is `shell.stream` or `shell.lines`, for which the job's stdout is reserved. */
  readonly isStreaming: boolean
  readonly dialogue: Dialogue
}

/** A wait that tells of the job's end, by its answer or by its failure, takes the notice of it. */
const waiting = <E>(
  { runtime, entry, subscriber }: CalledJob,
  options: WaitOptions,
  wait: (request: WaitRequest) => Effect.Effect<Waited, E>,
): Effect.Effect<Waited, E | InvalidOptions> => {
  const tellsOfEnd = (outcome: Result.Result<Waited, E>): boolean => {
    const answer = Result.isSuccess(outcome)
      ? outcome.success
      : outcome.failure instanceof WaitFailed && outcome.failure
    return answer !== false && answer.reason === "ended"
  }
  const outcome = runtime.registry.notices.delivering(
    entry,
    subscriber,
    Effect.result(wait(requestOf(options))),
    tellsOfEnd,
  )
  return conflictInWait(options) ?? Effect.flatMap(outcome, Effect.fromResult)
}

/**
 * Waits until the job has started and is ready, and gives its id. If a restart replaces it meanwhile, that job counts.
 * Whoever is told that a job has failed to get ready needs no notice of its end.
 */
export const untilReady = (
  runtime: Runtime,
  entry: Entry,
  subscriber: string | undefined,
): Effect.Effect<string, ExpectError | SpawnError> => {
  const { id, plan, state, requests, lineage } = entry
  const ready = Effect.andThen(Deferred.await(state.started), plan.ready ? Deferred.await(state.ready) : Effect.void)
  const told = runtime.registry.notices.delivering(entry, subscriber, Effect.result(ready), Result.isFailure)
  return Effect.flatMap(told, (outcome) => {
    if (Result.isSuccess(outcome)) return Effect.succeed(id)
    const next = requests.stop?.reason === "restart" && lineage.newest !== entry ? lineage.newest : undefined
    return next === undefined ? Effect.fail(outcome.failure) : untilReady(runtime, next, subscriber)
  })
}

const asReader = <A>(
  { isStreaming }: CalledJob,
  read: (reader: Streams.StreamReader) => Stream.Stream<A, OutputLost>,
): Stream.Stream<A, OutputLost> =>
  Stream.unwrap(Effect.map(ReadingJob, (job) => read(isStreaming ? "caller" : job ? "input" : "holder")))

const bytes = (job: CalledJob, name: StreamName): Stream.Stream<Uint8Array, OutputLost> =>
  asReader(job, (reader) => Stream.map(Streams.chunks(job.entry, job.live, [name], reader), ({ data }) => data))

export const jobHandlers: Handlers<typeof allJobOperations, CalledJob> = {
  info: ({ entry }) => Effect.succeed(entry.info),
  wait: ({ runtime, entry, subscriber }) => runtime.registry.notices.delivering(entry, subscriber, entry.state.result),
  stop: ({ runtime, entry, subscriber }, options) =>
    runtime.registry.notices.delivering(
      entry,
      subscriber,
      Effect.suspend(() => entry.stop(stopRequestOf(options))),
    ),
  usage: ({ entry, live }) => usage(entry, live),
  processes: ({ entry, live }) => processes(entry, live),
  signal: ({ entry, live }, signal, options = {}) => Controls.signal(entry, live, signal, options),
  setTimeout: ({ entry }, timeout) =>
    Effect.map(Controls.running(entry), () => entry.requests.setTimeout(toMillis(timeout ?? Infinity))),

  read: ({ live }, options = {}) => Reads.read(live, options),
  tail: ({ live }, lines) => Reads.tail(live, lines),
  search: ({ live }, pattern, options = {}) => Reads.search(live, pattern, options),
  output: (job) => asReader(job, (reader) => Streams.followLog(job.entry, job.live, reader === "input")),
  stdout: (job) => bytes(job, "stdout"),
  stderr: (job) => bytes(job, "stderr"),
  lines: (job) => asReader(job, (reader) => Streams.lines(job.entry, job.live, ["stdout", "stderr"], reader)),

  write: ({ entry, live }, input) => Controls.writeInput(entry, live, input),
  answer: ({ entry, live }, secret) => Controls.answer(entry, live, secret),
  type: ({ entry, live }, keys) => Controls.whileRunning(entry, Typist.of(entry, live).type(Buffer.from(keys))),
  paste: ({ entry, live }, text) => Terminal.paste(entry, live, text),
  endInput: ({ entry, live }) => Controls.whileRunning(entry, live.input.end),
  press: ({ entry, live }, keys) => Terminal.perform(entry, live, pressing(keys)),
  resize: ({ entry, live }, size) => Terminal.resize(entry, live, size),
  click: ({ entry, live }, click) => Terminal.perform(entry, live, clicking(click)),
  scroll: ({ entry, live }, scroll) => Terminal.perform(entry, live, scrolling(scroll)),
  attach: ({ live }) => Terminal.attach(live),
  screen: ({ live }) => Terminal.screen(live),
  styles: ({ live }, text) => Terminal.styles(live, text),

  waitFor: (job, options) => waiting(job, options, (request) => waitFor(job.entry, job.live, request)),
  expect: (job, options) => waiting(job, options, (request) => job.dialogue.expect(job.entry, job.live, request)),

  ready: ({ runtime, entry, subscriber }) => untilReady(runtime, entry, subscriber),
  explainWait: ({ entry, live }, options) =>
    Effect.zipWith(
      awaitedBy(entry, live, requestOf(options), "or"),
      shownBy(entry, live),
      (awaited, shown) => `${awaited}. ${shown}`,
    ),
  outcome: ({ entry }) => entry.state.outcome,
  requestStop: ({ entry }) => Effect.sync(() => void entry.stop({ reason: "requested" })),
  stdoutLines: (job) => asReader(job, (reader) => Streams.lines(job.entry, job.live, ["stdout"], reader)),
  addSecrets: ({ live }, secrets) =>
    Effect.forEach(secrets, (secret) => live.output.feed.masking.addSecret(secret), { discard: true }),
  warn: ({ entry }, message) => entry.warn(message),
  launch: ({ entry }) => {
    const { spec, inside } = entry.plan
    return Effect.succeed({ argv: spec.argv, cwd: spec.cwd, env: spec.env, inside })
  },
  sessionReport: ({ live }) => Effect.succeed(live.session?.report ?? noBytes),
  discardLog: ({ runtime, entry, live }) =>
    entry.plan.log === "temporary" ? Effect.sync(() => runtime.logs.discard(live.output.log)) : Effect.void,
}
