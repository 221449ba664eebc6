import { Context, type Effect, type FiberMap } from "../effect.ts"
import type { InvalidOptions } from "../model/errors.ts"
import type { Internals } from "../job/handle/start.ts"
import type { PtyCapture } from "../PtyCapture.ts"
import type { Shell } from "../Shell.ts"
import type { TerminalManager } from "../TerminalManager.ts"
import type { ToolControls } from "./UserControls.ts"
import type { WakeSession } from "./host.ts"
import type { ShellSession } from "./tools/session.ts"
import type { TerminalStates } from "./TerminalStates.ts"

/** What the user has chosen for the tools, and what their host can do. */
export interface AgentSettings {
  /** The most bytes of output in one result. */
  readonly outputBytes: number
  /** For a host that gives up on a call: after this many ms a wait ends, and a command goes on as a terminal. */
  readonly longestCall?: number | undefined
  /** Whether the host can wake a session. If not, notices are added to the session's next reply. */
  readonly wakes: boolean
  /** Whether the user has a way to answer a terminal, through the `UserControls`. */
  readonly asks: boolean
  /** Whether sessions may belong to different users. A list then does not mention the terminals of other sessions. */
  readonly keepsApart?: boolean
  /**
   * How long terminals stay in the daemon after the agent has gone. Above 0, the agent takes over those that it finds
   * at its start.
   */
  readonly keepForMs?: number
  /** Where a new `session` begins. A host whose rules judge each command alone omits it, and so has no sessions. */
  readonly directory?: string
}

/** What the tools' definitions depend on. */
export type HostTraits = Pick<AgentSettings, "wakes" | "asks" | "longestCall">

/** What all the calls of one `Agent` share. */
export class ToolContext extends Context.Service<
  ToolContext,
  {
    readonly settings: AgentSettings
    readonly jobs: Internals
    readonly shell: Shell["Service"]
    /** By name. */
    readonly shellSessions: Map<string, ShellSession>
    readonly terminals: TerminalManager["Service"]
    /** A `PtyCapture` for executables that have passed `Permission`. */
    readonly approving: (paths: ReadonlyArray<string>) => Effect.Effect<PtyCapture["Service"], InvalidOptions>
    readonly states: TerminalStates
    /** The ids of the ended `shell` commands that are kept as terminals, oldest first. */
    readonly keptCommands: Array<string>
    /** In a host that cannot wake a session, this keeps the message for the session's next reply. */
    readonly wake: WakeSession
    readonly controls: ToolControls
    /** The waits that were left in the background: one for each session and terminal. */
    readonly backgroundWaits: FiberMap.FiberMap<string>
  }
>()("effect-custody/agent/ToolContext") {}
