// The jobs of one client, on the server. They are an ordinary `Jobs` layer, so they end as local jobs do: when it closes.
import { type Context, Effect, Exit, Layer, Logger, Scope } from "../../effect.ts"
import type { InvalidOptions, Unavailable } from "../../model/errors.ts"
import { type LocalInternals, Jobs, localInternals } from "../../Jobs.ts"
import type { OwnerHello } from "../wire/handshake.ts"

export type LogSink = (level: "Warn" | "Error", message: string) => void

export interface ClientJobs extends LocalInternals {
  /** What `custody ps` calls it. */
  readonly name: string
  /** Each connection of the client is sent what the layer logs. */
  readonly logs: Set<LogSink>
  /** Holds the logger that writes to `logs`. */
  readonly context: Context.Context<never>
}

/** One connection's share in a client's jobs. */
export interface Membership {
  readonly jobs: ClientJobs
  /** Ends the membership. If nothing else keeps the jobs, this stops them and waits. It is safe to run twice. */
  readonly leave: Effect.Effect<void>
}

export const openClientJobs = Effect.fnUntraced(function* (
  name: string,
  { engine, limits, logDir, secrets }: OwnerHello,
): Effect.fn.Return<ClientJobs, InvalidOptions | Unavailable, Scope.Scope> {
  const logs = new Set<LogSink>()
  const logger = Logger.make(({ logLevel, message }) => {
    if (logLevel === "Warn" || logLevel === "Error") for (const log of logs) log(logLevel, [message].flat().join(" "))
  })
  const layer = Layer.provideMerge(Jobs.layer({ engine, limits, logDir, secrets }), Logger.layer([logger]))
  const context = yield* Layer.buildWithMemoMap(layer, yield* Layer.makeMemoMap, yield* Effect.scope)
  return { ...(yield* Effect.provideContext(localInternals, context)), name, logs, context }
})

/** Opens a layer that closes with its one connection. */
export const joinAlone = Effect.fnUntraced(function* (
  name: string,
  hello: OwnerHello,
): Effect.fn.Return<Membership, InvalidOptions | Unavailable, Scope.Scope> {
  const scope = yield* Scope.fork(yield* Effect.scope)
  const jobs = yield* Scope.provide(openClientJobs(name, hello), scope)
  return { jobs, leave: yield* Effect.cached(Effect.uninterruptible(Scope.close(scope, Exit.void))) }
})
