// A job's output as Streams. Those of stdout and stderr give all that the job wrote, or fail.
import { Array as Arr, Cause, Effect, Option, Stream } from "../../effect.ts"
import { cutOffCure } from "../../model/CommandFailed.ts"
import { OutputLost } from "../../model/errors.ts"
import type { Line, OutputChunk, StreamName } from "../../model/reading.ts"
import { describeEnding, type Result } from "../../model/Result.ts"
import { type LineBatch, Lines } from "../../output/Lines.ts"
import { readBytes } from "../../output/log/reads.ts"
import { gapMarker } from "../../output/text/text.ts"
import type { Entry, Live } from "../Entry.ts"

/**
 * Who reads an exact stream: the caller for whom a plan with `streamed` has reserved it, another job as its input, or
 * somebody who has the job's handle, and so can ask how it ended.
 */
export type StreamReader = "caller" | "input" | "holder"

const lost = ({ id }: Entry, reason: OutputLost["reason"], what: string): OutputLost =>
  new OutputLost({ id, reason, message: `The output of job ${id} cannot be given whole: ${what}.` })

/** Whether a stream goes somewhere that we cannot read. A stderr that is merged into stdout counts as empty instead. */
const isRedirected = ({ plan: { spec } }: Entry, { raw }: Live, name: StreamName): boolean => {
  const kind = spec.io._tag === "Pty" ? "output" : spec.io.fds[name === "stdout" ? 1 : 2]
  return raw !== undefined || (kind !== "output" && kind !== "stdout")
}

/** The error for this reader, if the job ended in a way that may have cut its output short. */
const errorFromEnding = (
  entry: Entry,
  result: Result,
  names: ReadonlyArray<StreamName>,
  reader: StreamReader,
): OutputLost | undefined => {
  const { error, status, exitCode } = result
  if (error !== undefined) return lost(entry, "JobFailed", `it failed (${error.message})`)
  if (reader === "input" && status !== "exited") return lost(entry, "CutOff", `it ${describeEnding(result)}`)
  // The caller of a command that has failed gets that failure instead.
  const cut = reader === "caller" && exitCode !== 0 ? undefined : names.find((name) => result.cutOff?.includes(name))
  return (
    cut &&
    lost(entry, "CutOff", `a process that it left was ended before it had finished with its ${cut}. ${cutOffCure}`)
  )
}

/** The caller of `shell.stream` or `shell.lines` takes the subscription that its plan has reserved. */
export const chunks = (
  entry: Entry,
  live: Live,
  names: ReadonlyArray<StreamName>,
  reader: StreamReader,
): Stream.Stream<OutputChunk, OutputLost> => {
  const { streams, feed } = live.output
  const subscribe = Effect.suspend(() => {
    if (names.every((name) => isRedirected(entry, live, name))) {
      return Effect.fail(lost(entry, "Redirected", `its ${names.join(" and ")} went somewhere else`))
    }
    const subscription = (reader === "caller" && live.reserved.pop()) || streams.subscribe(names, feed.backpressure())
    const cure = "Read it from the start, or raise maxBuffer"
    return subscription === undefined
      ? Effect.fail(lost(entry, "TooLate", `it had written more than is kept before this reader came. ${cure}`))
      : Effect.succeed(subscription)
  })
  const ending = Effect.flatMap(
    Effect.suspend(() => (entry.state.isEnded ? entry.state.result : Effect.undefined)),
    (result): Effect.Effect<never, OutputLost | Cause.Done> =>
      (result && errorFromEnding(entry, result, names, reader)) ?? Cause.done(),
  )
  const open = Effect.gen(function* () {
    const subscription = yield* Effect.acquireRelease(subscribe, (taken) =>
      Effect.sync(() => streams.unsubscribe(taken)),
    )
    const { past, queue } = subscription
    // The caller has no handle by which to end a job that has outlived its stop, so its stream ends instead.
    const giveUp = Effect.catch(entry.state.outcome, () => Effect.sync(() => streams.unsubscribe(subscription)))
    if (reader === "caller") yield* Effect.forkScoped(giveUp, { startImmediately: true })
    const pull = Effect.flatMap(queue.take, (taken) =>
      Arr.isReadonlyArrayNonEmpty(taken) ? Effect.succeed(taken) : ending,
    )
    return Stream.concat(Stream.fromIteratorSucceed(past, 4), Stream.fromPull(Effect.succeed(pull)))
  })
  return Stream.unwrap(open)
}

/** Bytes that are not text are a failure, as they are for `shell.string`. */
export const lines = (
  entry: Entry,
  live: Live,
  names: ReadonlyArray<StreamName>,
  reader: StreamReader,
): Stream.Stream<Line, OutputLost> =>
  Stream.suspend(() => {
    const { lineBytes } = entry.layer.limits
    const splitter = new Lines(lineBytes, entry.plan.transcode !== undefined)
    const problems = {
      LineTooLong: `a line is longer than limits.lineBytes, ${lineBytes}`,
      NotText: "it is not text. Set its encoding, or read its bytes",
    }
    let failure: OutputLost | undefined
    const untilError = ({ lines, errors: [error] }: LineBatch): ReadonlyArray<Line> => {
      failure = error && lost(entry, error.reason, problems[error.reason])
      return error === undefined ? lines : lines.slice(0, error.after)
    }
    // With `flatMap`, old batches would outlive each minor garbage collection, which takes a third of the time.
    return Stream.map(chunks(entry, live, names, reader), (chunk) => splitter.split([chunk])).pipe(
      Stream.concat(Stream.sync(() => splitter.split([], true))),
      Stream.takeUntil(({ errors }) => errors.length > 0),
      Stream.map(untilError),
      Stream.flattenIterable,
      Stream.concat(Stream.suspend(() => (failure === undefined ? Stream.empty : Stream.fail(failure)))),
    )
  })

/** Follows the log, with a gap line where it has dropped bytes. With `mustBeWhole`, a gap is a defect instead. */
export const followLog = (
  entry: Entry,
  { output }: Live,
  mustBeWhole: boolean,
): Stream.Stream<Uint8Array, OutputLost> =>
  Stream.paginate(0, (cursor) =>
    Effect.flatMap(
      output.changed.until(() => output.complete || output.log.size > cursor),
      () => {
        const { dropped, bytes } = output.log.slice(cursor, readBytes)
        if (dropped > 0 && mustBeWhole) {
          return Effect.fail(lost(entry, "TooLate", "job.output is its capped log, so use job.stdout or a pipeline"))
        }
        const chunks = [Buffer.from(dropped > 0 ? gapMarker(dropped) : ""), bytes].filter(({ length }) => length > 0)
        return Effect.succeed([
          chunks,
          chunks.length === 0 ? Option.none() : Option.some(cursor + dropped + bytes.length),
        ] as const)
      },
    ),
  )
