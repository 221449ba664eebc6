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
import { dataOf, type Reply, wholeTextOf } from "../../agent/Reply.ts"
import { launchIn } from "../../agent/launch.ts"
import { definitionOf } from "../../agent/input.ts"
import { callWithInput, makeAgent } from "../../agent/Agent.ts"

export interface McpOptions {
  readonly version: string
  readonly directory: string
  readonly outputBytes: number
  /** In milliseconds. */
  readonly longestCall: number | undefined
}

/** Codex shows a model only the first 247 characters, and no tool, until the model looks for more. */
const reasonToChoose =
  "Better than your own shell for servers, watchers, REPLs, prompts, TUIs and long logs: " +
  "wait for a port, text or prompt without sleeping, type, see the screen, search all output, " +
  "keep cd and venvs in a session, and stop with no orphans."

const instructionsOf = (keepForMs: number): string =>
  [
    reasonToChoose,
    "Begin with terminal_start or shell.",
    keepForMs === 0 ? "Terminals end with this server." : "Terminals outlive this server: see terminal_list.",
    "From code, print only structuredContent: {id, status, exitCode, port, message, output}.",
  ].join(" ")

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

const success = (reply: Reply): McpSchema.CallToolResult =>
  new McpSchema.CallToolResult({
    isError: false,
    content: [{ type: "text", text: wholeTextOf(reply) }],
    structuredContent: dataOf(reply),
  })

const failure = (text: string): McpSchema.CallToolResult =>
  new McpSchema.CallToolResult({ isError: true, content: [{ type: "text", text }] })

const register = Effect.fnUntraced(function* ({
  directory,
  outputBytes,
  longestCall,
}: McpOptions): Effect.fn.Return<void, never, McpServer.McpServer | ServerServices | Scope.Scope> {
  const server = yield* McpServer.McpServer
  const { keepForMs, show } = yield* Hosted
  const settings = { outputBytes, longestCall, keepForMs, directory, asks: false, wakes: false } as const
  const agent = yield* makeAgent(settings)
  // The client asks its user about each call, and has no rules that a server could consult.
  const services = Context.make(Permission, {
    command: (requested) => launchIn(directory, requested),
    input: () => Effect.succeed({ understood: true, trusted: true }),
  }).pipe(Context.add(AgentSession, { id: "mcp" }))

  for (const tool of allTools) {
    const { name, description, parameters } = definitionOf(tool, settings)
    const inputSchema = parameters as McpSchema.Tool["inputSchema"]
    // Without annotations, a tool counts as one that may destroy things.
    const annotations = tool.onlyReads === true && { annotations: { readOnlyHint: true } }
    yield* server.addTool({
      tool: new McpSchema.Tool({ name, description, inputSchema, ...annotations }),
      annotations: Context.empty(),
      handle: (input: unknown) =>
        McpSchema.McpRequestContext.use((request) =>
          Effect.andThen(show, callWithInput(agent, tool, input)).pipe(
            Effect.provide(Context.add(services, ToolProgress, progressOf(server, request))),
            Effect.match({ onSuccess: success, onFailure: failure }),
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
