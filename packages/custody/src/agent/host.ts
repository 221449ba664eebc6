// What a host supplies to the tools. It provides `Session`, `Permission` and `Progress` for each call. A host that can
// wake a session also provides `Waking`, once.
import { Context, type Effect } from "effect"

/** A failure whose message the model reads. What a host's own service fails with is passed on untouched. */
export interface Failure {
  readonly message: string
}

/** The conversation that makes a call, and so owns what the call starts. */
export class Session extends Context.Service<
  Session,
  {
    readonly id: string
    /** Set by a host that may repeat a call. A repeat has the same key, and so gets the same terminal. */
    readonly key?: string
    /** Whether another session is one of this session's subagents, at any depth. A host without subagents omits it. */
    readonly oversees?: (other: string) => Effect.Effect<boolean>
  }
>()("effect-custody/agent/Session") {}

/** A command, as the model asked for it. */
export interface Requested {
  readonly command: string
  readonly workdir?: string | undefined
  readonly timeout?: number | undefined
  readonly background?: boolean | undefined
}

/** A command that may run, and how. */
export interface Launch {
  readonly command: string
  readonly cwd: string
  /** The shell, and the flags that go before its script. */
  readonly shell: readonly [string, ...ReadonlyArray<string>]
  readonly env?: Readonly<Record<string, string>>
  readonly inheritEnv?: ReadonlyArray<string>
  readonly secrets?: ReadonlyArray<string>
  /** In milliseconds; 0 is none. */
  readonly timeout: number
  /**
   * Set by a host that words a `shell` result itself. It gets all the output, and the reply leaves out the exit status.
   */
  readonly relay?: (output: Uint8Array) => void
}

/** What the model wants to type. */
export interface Input {
  /** All of it on one line, with nothing invisible, for a person to read. */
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
  /** Whether the person has already agreed for this terminal's life. */
  readonly trusted: boolean
}

/** The host's answer when it allows some input. */
export interface Allowed {
  /** False if the host could not make out a line, so that what follows it is in doubt too. */
  readonly understood: boolean
  readonly trusted: boolean
}

/** The host's permission check. The tools start no command and type nothing before it has allowed that. */
export class Permission extends Context.Service<
  Permission,
  {
    readonly command: (requested: Requested) => Effect.Effect<Launch, Failure>
    readonly input: (input: Input) => Effect.Effect<Allowed, Failure>
  }
>()("effect-custody/agent/Permission") {}

/** Shows the person the end of the output of the job that a call is waiting on. */
export class Progress extends Context.Service<
  Progress,
  (progress: { readonly terminal: string; readonly output: string }) => Effect.Effect<void>
>()("effect-custody/agent/Progress") {}

/** A message that reaches a session outside any tool call. */
export interface Message {
  readonly session: string
  /** For the model. */
  readonly text: string
  /** One line for the person. */
  readonly description: string
  /** If false, it waits for the session's next turn. */
  readonly resume: boolean
}

export class Waking extends Context.Service<Waking, (message: Message) => Effect.Effect<unknown, Failure>>()(
  "effect-custody/agent/Waking",
) {}
