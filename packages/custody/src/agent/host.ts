// What a host supplies to the tools. It provides `AgentSession`, `Permission` and `ToolProgress` for each call.
import { Context, Data, type Effect } from "../effect.ts"

/** A failure whose message the model reads. What a host's own service fails with is passed on untouched. */
export interface ToolFailure {
  readonly message: string
}

/** A call that was refused or could not be finished. */
export class ToolError extends Data.TaggedError("ToolError")<ToolFailure> {}

/** The conversation that makes a call, and so owns what the call starts. */
export class AgentSession extends Context.Service<
  AgentSession,
  {
    readonly id: string
    /** Set by a host that may repeat a call. A repeat has the same key, and so gets the same terminal. */
    readonly key?: string
    /** Whether another session is one of this session's subagents, at any depth. A host without subagents omits it. */
    readonly oversees?: (other: string) => Effect.Effect<boolean>
    /** True if nobody would hear of work that the call leaves running, so that it may leave none. */
    readonly mustFinish?: boolean
  }
>()("effect-custody/agent/AgentSession") {}

/** A command, as the model asked for it. */
export interface CommandRequest {
  readonly command: string
  readonly workdir?: string | undefined
  readonly timeout?: number | undefined
  readonly background?: boolean | undefined
  /** The name of the shell's state that it runs in. The `workdir` is then absolute, and given even if the model gave none. */
  readonly session?: string | undefined
  readonly env?: Readonly<Record<string, string>> | undefined
}

/** A command that the host has allowed, with all that is needed to start it. */
export interface AllowedCommand {
  readonly command: string
  readonly cwd: string
  /** The shell, and the flags that go before its script. */
  readonly shell: readonly [string, ...ReadonlyArray<string>]
  readonly env?: Readonly<Record<string, string>>
  readonly inheritEnv?: ReadonlyArray<string>
  readonly secrets?: ReadonlyArray<string>
  /** In milliseconds; 0 is none. */
  readonly timeout: number
  /** What becomes of a `shell` command at its timeout. By default it is stopped. */
  readonly onTimeout?: "stop" | "background"
  /**
   * Set by a host that formats a `shell` result itself. It gets all the output, and the reply has only notes, unless
   * the output was too long.
   */
  readonly relay?: (output: Uint8Array) => void
}

/** What the model wants to type. */
export interface InputRequest {
  /** The whole input on one line, with invisible characters spelt out, for the user to read. */
  readonly shown: string
  /** The commands that it would run in a shell. */
  readonly lines: ReadonlyArray<string>
  /** Whether it can run nothing but those lines. */
  readonly certain: boolean
  /** Where they would run, if that is known. */
  readonly cwd: string | undefined
  /** The command that receives it. */
  readonly program: string
  /** Missing for a capture, which ends with its call. */
  readonly terminal: string | undefined
  /** Whether the user has already agreed for this terminal's life. */
  readonly trusted: boolean
}

/** The host's answer when it allows some input. */
export interface InputApproval {
  /** False if the host could not parse a line. Later input to that terminal is then uncertain too. */
  readonly understood: boolean
  /** Whether the user has agreed to all of this session's input to the terminal. */
  readonly trusted: boolean
}

/** The host's permission check. The tools start no command and type nothing before it has allowed that. */
export class Permission extends Context.Service<
  Permission,
  {
    readonly command: (requested: CommandRequest) => Effect.Effect<AllowedCommand, ToolFailure>
    readonly input: (input: InputRequest) => Effect.Effect<InputApproval, ToolFailure>
  }
>()("effect-custody/agent/Permission") {}

/** Shows the user the end of the output of the job that a call is waiting on. */
export class ToolProgress extends Context.Service<
  ToolProgress,
  (progress: { readonly terminal: string; readonly output: string }) => Effect.Effect<void>
>()("effect-custody/agent/ToolProgress") {}

/** A message that reaches a session outside any tool call. */
export interface SessionMessage {
  readonly session: string
  /** For the model. */
  readonly text: string
  /** One line for the user. */
  readonly description: string
  /** If false, it waits for the session's next turn. */
  readonly resume: boolean
}

/** Sends a message to a session, in a host that can do that between the model's calls. */
export type WakeSession = (message: SessionMessage) => Effect.Effect<unknown, ToolFailure>
