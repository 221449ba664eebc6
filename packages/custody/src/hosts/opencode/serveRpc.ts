import { Effect, Redacted, type Scope, Stream } from "../../effect.ts"
import type { Job } from "../../Job.ts"
import type { OpenCode, OpenCodeError, RpcCall } from "./host.ts"
import { CustodyRpc } from "./rpc.ts"
import { type JobTarget, makeFindJob, overviewOf, type ProjectJobs, screenOf, tailOf } from "./rpcViews.ts"

/** Serves `CustodyRpc` until the scope closes. */
export const serveRpc = Effect.fnUntraced(function* (
  host: OpenCode,
  jobs: ProjectJobs,
): Effect.fn.Return<void, OpenCodeError, Scope.Scope> {
  const { terminals, controls } = jobs
  const findJob = makeFindJob(jobs)
  const withJob = <A>(
    target: JobTarget,
    { error }: RpcCall,
    use: (job: Job) => Effect.Effect<A, { readonly _tag: string; readonly message: string }>,
  ): Effect.Effect<A, OpenCodeError> =>
    Effect.mapError(Effect.flatMap(findJob(target), use), ({ _tag, message }) =>
      _tag === "JobNotFound" ? error("not_found", message, {}) : error("failed", message, { tag: _tag }),
    )

  const { events } = yield* host.rpc.register(CustodyRpc, {
    list: terminals.list,
    read: ({ cursor, maxBytes, ...target }, call) => withJob(target, call, (job) => job.read({ cursor, maxBytes })),
    wait: ({ text, port, cursor, timeoutMs, ...target }, call) =>
      withJob(target, call, (job) => job.waitFor({ text, port, cursor, timeout: timeoutMs })),
    stop: (target, call) => withJob(target, call, (job) => Effect.andThen(job.stop(), job.info)),
    get: (target, call) => withJob(target, call, (job) => job.info),
    overview: ({ owners }) => overviewOf(owners, jobs, findJob),
    tail: ({ lines, ...target }, call) => withJob(target, call, (job) => tailOf(job, lines)),
    screen: ({ after, ...target }, call) => withJob(target, call, (job) => screenOf(job, after)),
    resize: ({ cols, rows, ...target }, call) =>
      withJob(target, call, (job) => Effect.as(job.resize({ cols, rows }), {})),
    type: ({ data, ...target }, call) => withJob(target, call, (job) => Effect.as(controls.type(job, data), {})),
    answer: ({ answer, ...target }, call) => {
      const given =
        typeof answer === "string" ? answer : { line: answer.secret ? Redacted.make(answer.line) : answer.line }
      return withJob(target, call, (job) => Effect.as(controls.answer(job, given), {}))
    },
    background: ({ owner }) => Effect.map(controls.moveToBackground(owner), (moved) => ({ moved })),
  })

  const publish = <A>(changes: Stream.Stream<A>, emit: (change: A) => Effect.Effect<void, OpenCodeError>) =>
    Effect.forkScoped(Stream.runForEach(changes, (change) => Effect.ignore(emit(change), { log: "Warn" })))
  yield* publish(jobs.events, ({ _tag, info }) => events.emit("changed", { change: _tag, info }))
  yield* publish(controls.changes, () => events.emit("waiting", {}))
})
