// The agent's tools as an MCP server on stdio. The one client is the one session.
import { Context, Effect, Layer, type Scope } from "../../effect.ts"
import type * as Stdio from "effect/Stdio"
import { McpProtocol, McpSchema, McpServer } from "effect/ai"
import type { Jobs } from "../../Jobs.ts"
import type { Shell } from "../../Shell.ts"
import type { TerminalManager } from "../../TerminalManager.ts"
import { Hosted } from "../../agent/hosting.ts"
import { AgentSession, Permission, ToolProgress } from "../../agent/host.ts"
import { allTools } from "../../agent/tools/all.ts"
import { launchIn } from "../../agent/launch.ts"
import { parametersOf } from "../../agent/input.ts"
import { callAsText, makeAgent } from "../../agent/Agent.ts"

export interface McpOptions {
  readonly version: string
  readonly directory: string
  readonly outputBytes: number
  /** In milliseconds. */
  readonly longestCall: number | undefined
}

const instructionsOf = (keepForMs: number): string =>
  (keepForMs === 0
    ? "Runs commands and terminals, none of which outlives this connection. "
    : "Runs commands and terminals. Terminals outlive a restart of this server, so terminal_list may have some already. ") +
  "Nothing can wake you: to hear of a terminal's ending, call terminal_wait. Otherwise it is noted in your next result."

type ServerServices = Jobs | Shell | TerminalManager | Hosted

const protocols = [
  McpProtocol.v2026_07_28,
  McpProtocol.v2025_11_25,
  McpProtocol.v2025_06_18,
  McpProtocol.v2025_03_26,
  McpProtocol.v2024_11_05,
] as const

/** Sends the last line of output, if the client has asked for progress. */
const progressOf = (
  server: McpServer.McpServer["Service"],
  { requestMetadata }: McpSchema.McpRequestContext["Service"],
): ToolProgress["Service"] => {
  const progressToken = requestMetadata?.progressToken
  if (typeof progressToken !== "string" && typeof progressToken !== "number") return () => Effect.void
  let progress = 0
  return ({ output }) => {
    const message = output.trimEnd().split("\n").at(-1)
    return Effect.ignore(
      server.notifications["notifications/progress"]({ progressToken, progress: ++progress, message }),
    )
  }
}

const register = Effect.fnUntraced(function* ({
  directory,
  outputBytes,
  longestCall,
}: McpOptions): Effect.fn.Return<void, never, McpServer.McpServer | ServerServices | Scope.Scope> {
  const server = yield* McpServer.McpServer
  const { keepForMs, show } = yield* Hosted
  const settings = { outputBytes, longestCall, keepForMs, asks: false } as const
  const agent = yield* makeAgent(settings)
  // The client asks its user about each call, and has no rules that a server could consult.
  const services = Context.make(Permission, {
    command: (requested) => Effect.sync(() => launchIn(directory, requested)),
    input: () => Effect.succeed({ understood: true, trusted: true }),
  }).pipe(Context.add(AgentSession, { id: "mcp" }))
  const result = (isError: boolean) => (text: string) =>
    new McpSchema.CallToolResult({ isError, content: [{ type: "text", text }] })

  for (const tool of allTools) {
    const { name, description, onlyReads = false } = tool
    const inputSchema = parametersOf(tool, settings) as McpSchema.Tool["inputSchema"]
    const annotations = {
      readOnlyHint: onlyReads,
      destructiveHint: !onlyReads,
      idempotentHint: false,
      openWorldHint: true,
    }
    yield* server.addTool({
      tool: new McpSchema.Tool({ name, description, inputSchema, annotations }),
      annotations: Context.empty(),
      handle: (input: unknown) =>
        McpSchema.McpRequestContext.use((request) =>
          Effect.andThen(show, callAsText(agent, tool, input)).pipe(
            Effect.provide(Context.add(services, ToolProgress, progressOf(server, request))),
            Effect.match({ onSuccess: result(false), onFailure: result(true) }),
          ),
        ),
    })
  }
})

/** Serves until the client closes stdin, which interrupts it and every call. */
export const serveMcp = (options: McpOptions): Effect.Effect<never, never, Stdio.Stdio | ServerServices> =>
  Hosted.use(({ keepForMs }) =>
    McpServer.layerStdio({
      name: "effect-custody",
      version: options.version,
      instructions: instructionsOf(keepForMs),
      protocols,
      registrations: Layer.effectDiscard(register(options)),
      onStdinEnd: "interrupt",
    }).pipe(Layer.launch, Effect.orDie),
  )
