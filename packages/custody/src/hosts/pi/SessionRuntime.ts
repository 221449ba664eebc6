// The services and the agent of one session of pi, behind the promises that pi's API needs.
import { Cause, Context, Effect, Exit, Layer, Logger, ManagedRuntime } from "../../effect.ts"
import type { TerminalManager } from "../../TerminalManager.ts"
import { type Agent, makeAgent } from "../../agent/Agent.ts"
import { Hosted, hostedLayer } from "../../agent/hosting.ts"
import { AgentSession, Permission, ToolProgress, type WakeSession } from "../../agent/host.ts"
import type { Reply } from "../../agent/Reply.ts"
import type { HostTraits } from "../../agent/ToolContext.ts"
import type { Tool } from "../../agent/tools/tool.ts"
import { decodeInput } from "../../agent/input.ts"
import type { PiContext } from "./host.ts"
import { type SendMessage, warn } from "./messages.ts"
import type { ExtensionSettings } from "./settings.ts"
import { showStatus } from "./status.ts"

export class SessionAgent extends Context.Service<SessionAgent, Agent>()("effect-custody/pi/SessionAgent") {}

/** What one tool call supplies. */
export interface CallServices {
  readonly signal: AbortSignal | undefined
  readonly permission: Permission["Service"]
  readonly progress: ToolProgress["Service"]
}

export interface SessionRuntime {
  /** The runtime starts at its first use. Disposing of it stops every job that is not kept. */
  readonly runtime: ManagedRuntime.ManagedRuntime<SessionAgent | TerminalManager | Hosted, unknown>
  readonly traits: HostTraits
  /** Decodes the input and calls the tool. After an abort it rejects with `aborted`, once the call's jobs are gone. */
  readonly call: <Input>(tool: Tool<Input>, input: unknown, call: CallServices) => Promise<Reply>
}

/** The same as the limit of pi's own tools. */
const outputBytes = 50 * 1024

export const makeSessionRuntime = (
  context: PiContext,
  settings: ExtensionSettings,
  send: SendMessage,
): SessionRuntime => {
  const { ui, mode, hasUI, cwd, sessionManager } = context
  // Only pi's own terminal interface can hide what the user types.
  const asks = mode === "tui"
  const hint = sessionManager.getSessionId()
  // Kept terminals go back only to their owner. With `keepAs`, that is any session that has the same name.
  const session = settings.keepAs ?? hint
  // Without an interface, pi exits when the model has answered, so the model must not wait to be woken.
  const wake: WakeSession | undefined = hasUI ? (message) => Effect.sync(() => send(message)) : undefined
  const agent = Hosted.use(({ keepForMs }) => makeAgent({ outputBytes, asks, keepForMs }, wake)).pipe(
    Effect.tap(({ controls }) => showStatus(ui, controls)),
  )
  const logger = Logger.make(({ message }) => warn(context, `effect-custody: ${[message].flat().join(" ")}`))
  // The tools show only `text`, so next to nothing is kept of the exact streams.
  const options = { leftovers: "adopt", limits: { textBytes: outputBytes, streamBytes: 256 } } as const
  const runtime = ManagedRuntime.make(
    Layer.effect(SessionAgent, agent).pipe(
      Layer.provideMerge(hostedLayer(options, { ...settings, name: "pi", claim: [cwd, session], hint })),
      Layer.provideMerge(Logger.layer([logger])),
    ),
  )
  // Connects now, since the daemon would stop kept terminals before a late first call. If this fails, the first call
  // reports it.
  if (settings.keepForMs > 0) runtime.runFork(Effect.void)

  const call: SessionRuntime["call"] = async (tool, given, { signal, permission, progress }) => {
    if (signal?.aborted) throw new Error("aborted")
    const services = Context.make(Permission, permission).pipe(
      Context.add(ToolProgress, progress),
      Context.add(AgentSession, { id: session }),
    )
    const calling = Effect.flatMap(decodeInput(tool, given), (input) =>
      Effect.andThen(
        Hosted.use(({ show }) => show),
        SessionAgent.use((agent) => agent.call(tool, input)),
      ),
    )
    const exit = await runtime.runPromiseExit(Effect.provide(calling, services), { signal })
    if (Exit.isSuccess(exit)) return exit.value
    throw Cause.hasInterruptsOnly(exit.cause) ? new Error("aborted") : Cause.squash(exit.cause)
  }
  return { runtime, traits: { asks, wakes: hasUI }, call }
}
