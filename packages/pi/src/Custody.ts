// The services and the agent of one session of pi, and the way from pi's promises into them.
import { Cause, Context, Effect, Exit, identity, Layer, Logger, ManagedRuntime } from "effect"
import { layer, type TerminalManager } from "effect-custody"
import * as Agent from "../../agent/src/index.ts"
import type { Context as PiContext } from "./host.ts"
import type { Send } from "./messages.ts"
import { showStatus } from "./status.ts"

export class SessionAgent extends Context.Service<SessionAgent, Agent.Agent>()("effect-custody/pi/SessionAgent") {}

/** What one tool call supplies. */
export interface Call {
  readonly id: string
  readonly signal: AbortSignal | undefined
  readonly permission: Agent.Permission["Service"]
  readonly progress: Agent.Progress["Service"]
}

export interface Custody {
  /** It starts at its first use. Disposing of it stops every job. */
  readonly runtime: ManagedRuntime.ManagedRuntime<SessionAgent | TerminalManager, unknown>
  /** Whether the person can answer a terminal. */
  readonly asks: boolean
  /** Decodes the input and calls the tool. After an abort it rejects with `aborted`, once the call's jobs are gone. */
  readonly call: <Input>(tool: Agent.Tool<Input>, input: unknown, call: Call) => Promise<Agent.Reply>
}

/** The same as the limit of pi's own tools. */
const outputBytes = 50 * 1024

export const makeCustody = ({ ui, mode, hasUI, sessionManager }: PiContext, send: Send): Custody => {
  // Only pi's own terminal interface can hide what the person types.
  const asks = mode === "tui"
  const session = sessionManager.getSessionId()
  const agent = Agent.makeAgent({ outputBytes, onTimeout: "stop", asks }).pipe(
    // Without an interface, pi exits when the model has answered, so the model must not wait to be woken.
    hasUI ? Effect.provideService(Agent.Waking, (message) => Effect.sync(() => send(message))) : identity,
    Effect.tap(({ desk }) => showStatus(ui, desk)),
  )
  // The console is pi's screen, or its protocol.
  const logger = Logger.make(({ message }) => ui.notify(`effect-custody: ${[message].flat().join(" ")}`, "warning"))
  const runtime = ManagedRuntime.make(
    Layer.effect(SessionAgent, agent).pipe(
      // The tools show only `text`, so next to nothing is kept of the exact streams.
      Layer.provideMerge(layer({ leftovers: "adopt", limits: { textBytes: outputBytes, streamBytes: 256 } })),
      Layer.provideMerge(Logger.layer([logger])),
    ),
  )

  const call: Custody["call"] = async (tool, given, { id, signal, permission, progress }) => {
    if (signal?.aborted) throw new Error("aborted")
    const services = Context.make(Agent.Permission, permission).pipe(
      Context.add(Agent.Progress, progress),
      Context.add(Agent.Session, { id: session, call: id, oversees: () => Effect.succeed(false) }),
    )
    const calling = Effect.flatMap(Agent.decodeInput(tool, given), (input) =>
      SessionAgent.use((agent) => agent.call(tool, input)),
    )
    const exit = await runtime.runPromiseExit(Effect.provide(calling, services), { signal })
    if (Exit.isSuccess(exit)) return exit.value
    throw Cause.hasInterruptsOnly(exit.cause) ? new Error("aborted") : Cause.squash(exit.cause)
  }
  return { runtime, asks, call }
}
