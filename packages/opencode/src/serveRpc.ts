import { Effect, type Scope, Stream } from "effect"
import type { Job } from "effect-custody"
import type { Custody } from "./Custody.ts"
import type { HostError, RpcCall } from "./host.ts"
import { CustodyRpc } from "./rpc.ts"

/** Serves `CustodyRpc` until the scope closes. */
export const serveRpc = Effect.fnUntraced(function* ({
  host,
  terminals,
}: Custody): Effect.fn.Return<void, HostError, Scope.Scope> {
  const withJob = <A>(
    { id, owner }: { readonly id: string; readonly owner?: string },
    { error }: RpcCall,
    use: (job: Job) => Effect.Effect<A, { readonly _tag: string; readonly message: string }>,
  ): Effect.Effect<A, HostError> =>
    Effect.mapError(Effect.flatMap(terminals.get(id, { owner }), use), ({ _tag, message }) =>
      _tag === "JobNotFound" ? error("not_found", message, {}) : error("failed", message, { tag: _tag }),
    )

  const { events } = yield* host.rpc.register(CustodyRpc, {
    list: terminals.list,
    read: ({ cursor, maxBytes, ...target }, call) => withJob(target, call, (job) => job.read({ cursor, maxBytes })),
    wait: ({ text, port, cursor, timeoutMs, ...target }, call) =>
      withJob(target, call, (job) => job.waitFor({ text, port, cursor, timeout: timeoutMs })),
    stop: (target, call) => withJob(target, call, (job) => job.stop()),
  })
  yield* terminals.events.pipe(
    Stream.runForEach(({ _tag, info }) =>
      Effect.ignore(events.emit("changed", { change: _tag, info }), { log: "Warn" }),
    ),
    Effect.forkScoped,
  )
})
