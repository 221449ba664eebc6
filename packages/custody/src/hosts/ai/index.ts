// The agent's tools for `effect/ai`. Each layer is one conversation.
import { randomUUID } from "node:crypto"
import { Context, Duration, Effect, Layer, Schema, Struct } from "../../effect.ts"
import { Tool, Toolkit } from "effect/ai"
import type { Jobs } from "../../Jobs.ts"
import type { Shell } from "../../Shell.ts"
import type { TerminalManager } from "../../TerminalManager.ts"
import { AgentSession, type CommandRequest, Permission, ToolError, ToolProgress } from "../../agent/host.ts"
import type { Tool as AgentTool } from "../../agent/tools/tool.ts"
import { allTools } from "../../agent/tools/all.ts"
import { wholeTextOf } from "../../agent/Reply.ts"
import { quote } from "../../command/Command.ts"
import { launchIn } from "../../agent/launch.ts"
import { definitionOf } from "../../agent/input.ts"
import { callWithInput, makeAgent } from "../../agent/Agent.ts"

/** What the model wants to do. */
export type Approval =
  | {
      readonly _tag: "Command"
      /** The model's `env` can make any command run another, so each variable stands before it as a line of `export`. */
      readonly command: string
      readonly cwd: string
      /** The session that it runs in, whose earlier commands may have defined variables, functions and aliases. */
      readonly session?: string
    }
  | {
      readonly _tag: "Input"
      /** The whole unfinished line and all that follows it, with keys as in `<Enter>`, and nothing invisible. */
      readonly text: string
      /** The command that would receive it. */
      readonly program: string
    }

/** The options of one conversation. */
export interface ConversationOptions<R = never> {
  /** Sees each command before it starts, and each input before it is typed. On `false` the model is refused. */
  readonly approve: (approval: Approval) => Effect.Effect<boolean, never, R>
  /** The `owner` of its jobs. By default it is a new one. */
  readonly owner?: string | undefined
  /** Where commands start. By default it is the host's working directory. */
  readonly cwd?: string | undefined
  /** After this long a wait ends, and a command goes on as a terminal. By default it is two minutes. */
  readonly longestCall?: Duration.Input | undefined
}

type Name = "shell" | `terminal_${"start" | "read" | "write" | "wait" | "list" | "stop"}` | "pty_capture"

/** The tools by their names. A result and a failure are both text, and both go back to the model. */
type Tools = {
  readonly [N in Name]: Tool.Tool<
    N,
    {
      readonly parameters: Schema.Unknown
      readonly success: Schema.String
      readonly failure: Schema.String
      readonly failureMode: "return"
    }
  >
}

const toolOf = (tool: AgentTool<unknown>): Tool.Any =>
  Tool.dynamic(tool.name, {
    ...Struct.omit(definitionOf(tool, { asks: false, wakes: false }), ["name"]),
    success: Schema.String,
    failure: Schema.String,
    failureMode: "return",
  })
    .annotate(Tool.Readonly, tool.onlyReads === true)
    // A provider's strict mode allows no optional field.
    .annotate(Tool.Strict, false)

/** `shell`, the terminal tools and `pty_capture`. */
export const toolkit = Toolkit.make(...allTools.map(toolOf)) as unknown as Toolkit.Toolkit<Tools>

const approvalOf = ({ command, env = {}, session }: CommandRequest, cwd: string): Approval => {
  const exports = Object.entries(env).map(([name, value]) => `export ${name}=${quote(value)}\n`)
  return { _tag: "Command", command: exports.join("") + command, cwd, ...(session !== undefined && { session }) }
}

const converse = Effect.fnUntraced(function* <R>(options: ConversationOptions<R>) {
  const { owner = `conversation-${randomUUID()}`, cwd = ".", longestCall = "2 minutes" } = options
  const context = yield* Effect.context<R>()
  const agent = yield* makeAgent({
    outputBytes: 24 * 1024,
    longestCall: Duration.toMillis(longestCall) || undefined,
    asks: false,
    keepsApart: true,
    directory: cwd,
  })
  yield* Effect.addFinalizer(() => agent.endSession(owner))

  const approved = <A>(approval: Approval, value: A): Effect.Effect<A, ToolError> =>
    Effect.flatMap(Effect.provide(options.approve(approval), context), (allowed) =>
      allowed ? Effect.succeed(value) : new ToolError({ message: "Permission denied. Nothing was run or typed." }),
    )
  const services = Context.make(Permission, {
    command: (requested) =>
      Effect.flatMap(launchIn(cwd, requested), (launch) => approved(approvalOf(requested, launch.cwd), launch)),
    input: ({ shown: text, program }) =>
      approved({ _tag: "Input", text, program }, { understood: true, trusted: false }),
  }).pipe(
    Context.add(AgentSession, { id: owner }),
    Context.add(ToolProgress, () => Effect.void),
  )
  const handlers = allTools.map((tool) => [
    tool.name,
    (input: unknown) => Effect.provide(Effect.map(callWithInput(agent, tool, input), wholeTextOf), services),
  ])
  return Object.fromEntries(handlers) as Toolkit.HandlersFrom<Tools>
})

/** The handlers of `toolkit` for one conversation. Its terminals are hidden from others, and end with the layer. */
export const conversation = <R = never>(
  options: ConversationOptions<R>,
): Layer.Layer<Tool.HandlersFor<Tools>, never, R | Jobs | Shell | TerminalManager> =>
  Layer.fresh(toolkit.toLayer(converse(options)))
