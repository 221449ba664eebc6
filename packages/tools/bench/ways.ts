// The ways in. Each opens what it needs in the current scope, and gives the two contenders of one cell of the table.
import { Context, Effect, Layer, type Scope } from "effect"
import { ChildProcessSpawner } from "effect/process"
import { layer, PtyCapture, Shell, TerminalManager } from "effect-custody"
import * as Remote from "effect-custody/remote"
import * as Spawner from "effect-custody/spawner"
import { type Call, connect, mcpServers } from "./mcp.ts"
import { type Measure, timed } from "./measure.ts"
import { custody, program, runNode } from "./programs.ts"

export interface Services {
  readonly shell: Shell["Service"]
  readonly terminals: TerminalManager["Service"]
  readonly pty: PtyCapture["Service"]
}

export type Scoped<A> = Effect.Effect<A, Error, Scope.Scope>

/** What is timed. It gives a number if that is the sample, in place of the time that all of it takes. */
export type Work = Scoped<number | void>

/** One piece of work, as each way in does it. */
export interface Cells {
  /** By the peer, in this process. */
  readonly plain?: () => Promise<number | void>
  /** Prepares the work for the library on either engine, and for the daemon. */
  readonly services?: (services: Services) => Scoped<Work>
  readonly spawner?: (spawner: ChildProcessSpawner.ChildProcessSpawner["Service"]) => Work
  /** The arguments of `custody`, and of `programs/cliPeer.ts`. */
  readonly cli?: ReadonlyArray<string>
  /** Prepares the calls to `custody mcp`, and to the minimal server. */
  readonly mcp?: (call: Call) => Promise<() => Promise<void>>
  /** The cells that fit none of those. */
  readonly pairs?: Partial<Record<WayName, Scoped<Pair>>>
}

export interface Row {
  readonly title: string
  readonly peer: string
  readonly unit?: "MiB"
  /** Makes the inputs. */
  readonly cells: () => Cells
}

export interface Pair {
  readonly ours: Measure
  readonly peer: Measure
}

export const measuring =
  (work: () => Promise<unknown>): Measure =>
  async () => {
    let sample: unknown
    const time = await timed(async () => (sample = await work()))
    return typeof sample === "number" ? sample : time
  }

const measuringEffect = (work: Work): Measure => measuring(() => Effect.runPromise(Effect.scoped(work)))

type Way = (cells: Cells, peer: Measure) => Scoped<Pair> | undefined

const onServices =
  (make: () => Layer.Layer<Shell | TerminalManager | PtyCapture, Error>): Way =>
  ({ services }, peer) =>
    services &&
    Effect.gen(function* () {
      const context = yield* Layer.build(make())
      const all = Effect.all({ shell: Shell, terminals: TerminalManager, pty: PtyCapture })
      return { ours: measuringEffect(yield* services(yield* Effect.provide(all, context))), peer }
    })

const approved = ["/bin/cat"]

export const ways = {
  library: onServices(() => layer({ approved, engine: "supervisor" })),
  spawner: ({ spawner }, peer) =>
    spawner &&
    Effect.map(Layer.build(Spawner.layer), (context) => ({
      ours: measuringEffect(spawner(Context.get(context, ChildProcessSpawner.ChildProcessSpawner))),
      peer,
    })),
  daemon: onServices(() => Remote.layer({ approved, daemon: true })),
  cli: ({ cli }) =>
    cli &&
    Effect.sync(() => {
      const peer = program("cliPeer")
      return { ours: measuring(() => runNode([custody, ...cli])), peer: measuring(() => runNode([...peer, ...cli])) }
    }),
  mcp: ({ mcp }) => {
    if (mcp === undefined) return undefined
    const on = (server: ReadonlyArray<string>): Scoped<Measure> =>
      Effect.flatMap(connect(server), (call) => Effect.promise(async () => measuring(await mcp(call))))
    return Effect.all({ ours: on(mcpServers.ours), peer: on(mcpServers.peer) })
  },
  node: onServices(() => layer({ approved, engine: "node" })),
} satisfies Record<WayName, Way>

export const wayNames = ["library", "spawner", "daemon", "cli", "mcp", "node"] as const
export type WayName = (typeof wayNames)[number]
