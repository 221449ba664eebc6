// The part of pi's extension API that this extension uses, as version 1.10.0 has it. It is written out so that the
// package does not depend on pi.

/** Something that pi's terminal interface can draw. */
export interface Component {
  readonly render: (width: number) => ReadonlyArray<string>
  readonly invalidate: () => void
  readonly handleInput?: (data: string) => void
}

/** A dialog gives `undefined` or false if the user leaves it, or if there is no interface. */
export interface Ui {
  readonly select: (title: string, options: ReadonlyArray<string>) => Promise<string | undefined>
  readonly confirm: (title: string, message: string, options: { readonly signal: AbortSignal }) => Promise<boolean>
  readonly notify: (message: string, type: "info" | "warning" | "error") => void
  readonly setStatus: (key: string, text: string | undefined) => void
  readonly setWidget: (key: string, lines: ReadonlyArray<string> | undefined) => void
  /** Gives a component the keyboard until it calls `done`. Only the mode `"tui"` has this. */
  readonly custom: <A>(
    make: (tui: unknown, theme: unknown, keys: unknown, done: (result: A) => void) => Component,
  ) => Promise<A>
}

export interface PiContext {
  readonly ui: Ui
  readonly mode: "tui" | "rpc" | "json" | "print"
  /** False in the modes `"json"` and `"print"`, where pi exits once the model has answered. */
  readonly hasUI: boolean
  readonly cwd: string
  /** While the model is busy, the user's interruption aborts it. */
  readonly signal: AbortSignal | undefined
  readonly sessionManager: { readonly getSessionId: () => string }
}

export interface PiToolContext extends PiContext {
  /** Calls a tool as the model would, through every extension's handlers. The call's id is the caller's, plus `/N`. */
  readonly executeTool: (
    name: string,
    input: unknown,
  ) => Promise<{ readonly result: PiToolResult; readonly isError: boolean }>
}

export interface PiToolResult {
  readonly content: ReadonlyArray<{ readonly type: "text"; readonly text: string }>
  readonly details: unknown
  readonly isError?: boolean
}

export interface PiTool<Input> {
  readonly name: string
  readonly label: string
  readonly description: string
  /** A JSON Schema, which pi checks the input against. */
  readonly parameters: object
  /** Gets the input as the model sent it, before that check. The model gets the message of what it throws. */
  readonly prepareArguments?: (input: unknown) => unknown
  readonly annotations?: { readonly readOnlyHint: boolean }
  /** Whether registering the tool also turns it on. */
  readonly defaultActive?: boolean
  /** The model gets the message of a rejection as an error result. */
  readonly execute: (
    id: string,
    input: Input,
    signal: AbortSignal | undefined,
    onUpdate: ((partial: PiToolResult) => void) | undefined,
    context: PiToolContext,
  ) => Promise<PiToolResult>
}

export interface BashInput {
  readonly command: string
  /** In seconds. */
  readonly timeout?: number | undefined
}

/**
 * What pi's `bash` runs a command with, once it has added the prefix and made the environment. To report an abort or a
 * timeout, it rejects with the message `aborted` or `timeout:SECONDS`.
 */
export type Exec = (
  command: string,
  cwd: string,
  options: {
    readonly onData: (data: Buffer) => void
    readonly timeout?: number | undefined
    readonly env: NodeJS.ProcessEnv
  },
) => Promise<{ readonly exitCode: number | null }>

interface CustomMessage {
  readonly customType: string
  /** For the model. */
  readonly content: string
  readonly display: boolean
  readonly details: { readonly description: string }
}

/** What pi hands to an extension. Each session, and each reload, loads the extension anew. */
export interface Pi {
  /**
   * The event `resources_discover` comes when every extension has handled the start of the session. A turn is one
   * response with its tool calls, and `agent_settled` comes when no other turn will follow. After a reload, the
   * `reason` of `resources_discover` is `reload`.
   */
  readonly on: (
    event: "resources_discover" | "session_shutdown" | "agent_start" | "turn_end" | "agent_settled",
    handler: (event: { readonly reason?: string }, context: PiContext) => void | Promise<void>,
  ) => void
  /** A tool replaces the built-in one of its name. Between extensions, the one that was loaded first wins. */
  readonly registerTool: <Input>(tool: PiTool<Input>) => void
  readonly registerCommand: (
    name: string,
    command: { readonly description: string; readonly handler: (rest: string, context: PiContext) => Promise<void> },
  ) => void
  readonly registerMessageRenderer: (
    customType: string,
    render: (message: CustomMessage, options: { readonly expanded: boolean }) => Component,
  ) => void
  /** With `triggerTurn`, it wakes an idle model, and reaches a busy one after its present calls. */
  readonly sendMessage: (message: CustomMessage, options: { readonly triggerTurn: boolean }) => void
  readonly getAllTools: () => ReadonlyArray<{
    readonly name: string
    readonly parameters: object
    readonly sourceInfo: { readonly source: string; readonly path: string }
  }>
  readonly getActiveTools: () => ReadonlyArray<string>
  readonly getSettings: () => object
}

/** What an extension can import from pi's own packages. */
export interface PiLibrary {
  readonly createBashToolDefinition: (
    cwd: string,
    options: { readonly commandPrefix?: string | undefined; readonly operations?: { readonly exec: Exec } },
  ) => PiTool<BashInput>
  readonly getShellConfig: (shellPath: string | undefined) => { readonly shell: string }
  readonly SettingsManager: {
    readonly inMemory: (settings: object) => {
      readonly getShellPath: () => string | undefined
      readonly getShellCommandPrefix: () => string | undefined
    }
  }
  readonly Text: new (text: string, paddingX: number, paddingY: number) => Component
  /** An editor of one line. */
  readonly Input: new () => {
    onSubmit?: (value: string) => void
    onEscape?: () => void
    readonly getValue: () => string
    readonly handleInput: (data: string) => void
  }
}
