// The backend's methods on one job, as calls, each with what it gives once the job is out of reach.
import { Effect, type Exit, Stream } from "effect"
import { JobEnded, OutputLost } from "../../model/errors.ts"
import type { Backend, JobRef } from "../../job/Backend.ts"
import { closingOf, exitOf } from "../wire/closing.ts"
import { type Closing, splitLines } from "../wire/data.ts"
import type { NoAnswer } from "../wire/Peer.ts"
import { FarJob } from "./FarJob.ts"
import { newNumber, type Rpc } from "./Link.ts"
import { linkLost } from "./starting.ts"

type OrElse<B, E> = (message: string, job: FarJob) => Effect.Effect<B, E>

const outputLost = (message: string, { id }: FarJob): Effect.Effect<never, OutputLost> =>
  Effect.fail(
    new OutputLost({ id, reason: "JobFailed", message: `The output of job ${id} is out of reach. ${message}` }),
  )

/** `read`, `tail` and `search` cannot fail with `OutputLost` by their types, so for them a lost link is a defect. */
const unreadable: OrElse<never, never> = (message, job) => Effect.orDie(outputLost(message, job))

const nothing = (): Effect.Effect<void> => Effect.void

const call =
  <Request extends Array<unknown>, A, E, B, E2>(
    make: (rpc: Rpc, job: number, ...request: Request) => Effect.Effect<A, E | NoAnswer>,
    orElse: OrElse<B, E2>,
    note?: (job: FarJob) => (answer: A) => unknown,
  ) =>
  (ref: JobRef, ...request: Request): Effect.Effect<A | B, Exclude<E, NoAnswer> | E2> => {
    const job = FarJob.of(ref)
    const noted = (answer: A): A => (note?.(job)(answer), answer)
    return job.link.ask(
      (rpc) => Effect.map(make(rpc, job.number, ...request), noted),
      (message) => orElse(message, job),
    )
  }

/** A batch is asked for while the last is still being read, and no more than that. */
const buffered = { streamBufferSize: 1 }

const stream =
  <Request extends Array<unknown>, A, E, E2>(
    make: (rpc: Rpc, job: number, ...request: Request) => Stream.Stream<ReadonlyArray<A>, E | NoAnswer>,
    orElse: OrElse<never, E2>,
  ) =>
  (ref: JobRef, ...request: Request): Stream.Stream<A, Exclude<E, NoAnswer> | E2> => {
    const job = FarJob.of(ref)
    const batches = job.link.stream(
      (rpc) => make(rpc, job.number, ...request),
      (message) => orElse(message, job),
    )
    return Stream.flattenIterable(batches)
  }

const ending = [(message: string, job: FarJob) => job.lostResult(message), (job: FarJob) => job.noteResult] as const

const detach: Backend["detach"] = (ref, when) =>
  Effect.suspend(() => {
    const { claim, link, number: job } = FarJob.of(ref)
    // The far end does not yet know that the caller has begun to close.
    const closing = claim?.ownerExit && claim.exit === undefined ? claim.close(claim.ownerExit) : Effect.void
    if (claim !== undefined && when === "onSuccess") claim.handsOff = true
    return Effect.andThen(
      closing,
      link.ask((rpc) => rpc.detach({ job, when }), linkLost),
    )
  })

const bind: Backend["bind"] = Effect.fnUntraced(function* (ref, release) {
  const { claim, link, number: job } = FarJob.of(ref)
  const binding = newNumber()
  if (claim !== undefined) claim.hasBindings = true
  const realExit = (closing: Closing): Exit.Exit<unknown, unknown> =>
    claim?.exit !== undefined && closingOf(claim.exit) === closing ? claim.exit : exitOf(closing)
  link.kept.set(binding, { release: (closing) => release(realExit(closing)) })
  yield* Effect.addFinalizer(() =>
    Effect.sync(() => {
      link.kept.delete(binding)
      link.tell((rpc) => rpc.close({ job: binding, closing: "success", forget: false }))
    }),
  )
  const closing = yield* link.ask(
    (rpc) => rpc.bind({ job, binding }),
    () => Effect.succeed("interruption" as const),
  )
  return closing === null ? undefined : realExit(closing)
})

export const onJob = {
  detach,
  bind,
  info: call(
    (rpc, job) => rpc.info({ job }),
    (message, job) => job.lostInfo(message),
    (job) => job.noteInfo,
  ),
  usage: call(
    (rpc, job) => rpc.usage({ job }),
    () => Effect.succeed({}),
  ),
  processes: call(
    (rpc, job) => rpc.processes({ job }),
    () => Effect.succeed([]),
  ),
  wait: call((rpc, job) => rpc.wait({ job }), ...ending),
  outcome: call((rpc, job) => rpc.outcome({ job }), ...ending),
  stop: call((rpc, job, request) => rpc.stop({ job, request }), ...ending),
  requestStop: call((rpc, job, request) => rpc.requestStop({ job, request }), nothing),
  warn: call((rpc, job, message) => rpc.warn({ job, message }), nothing),
  discardLog: call((rpc, job) => rpc.discardLog({ job }), nothing),
  setTimeout: call(
    (rpc, job, millis) => rpc.setTimeout({ job, millis }),
    (message, { id }) => Effect.fail(new JobEnded({ id, message })),
  ),
  signal: call((rpc, job, signal, options) => rpc.signal({ job, signal, options }), linkLost),
  write: call((rpc, job, data, secret) => rpc.write({ job, data, secret }), linkLost),
  answer: call((rpc, job, secret) => rpc.answer({ job, secret }), linkLost),
  paste: call((rpc, job, text) => rpc.paste({ job, text }), linkLost),
  press: call((rpc, job, keys) => rpc.press({ job, keys }), linkLost),
  endInput: call((rpc, job) => rpc.endInput({ job }), linkLost),
  resize: call((rpc, job, size) => rpc.resize({ job, size }), linkLost),
  click: call((rpc, job, click) => rpc.click({ job, click }), linkLost),
  scroll: call((rpc, job, scroll) => rpc.scroll({ job, scroll }), linkLost),
  screen: call((rpc, job) => rpc.screen({ job }), linkLost),
  read: call((rpc, job, options) => rpc.read({ job, options }), unreadable),
  tail: call((rpc, job, lines) => rpc.tail({ job, lines }), unreadable),
  search: call((rpc, job, pattern, options) => rpc.search({ job, pattern, options }), unreadable),
  waitFor: call((rpc, job, request) => rpc.waitFor({ job, request }), linkLost),
  attach: stream((rpc, job) => rpc.attach({ job }, buffered), linkLost),
  output: (job, mustBeWhole) =>
    Stream.orDie(stream((rpc, job) => rpc.output({ job, mustBeWhole }, buffered), outputLost)(job)),
  chunks: stream((rpc, job, names, reader) => rpc.chunks({ job, names, reader }, buffered), outputLost),
  lines: stream(
    (rpc, job, names, reader) =>
      Stream.map(rpc.lines({ job, names, reader }, buffered), (runs) => runs.flatMap(splitLines)),
    outputLost,
  ),
} satisfies Partial<Backend>
