// The part of OpenCode's V2 plugin API (Effect flavour) that this plugin uses, as version 2.2.5 has it. It is written
// out because `@opencode/plugin` would bring a second Effect and the host's whole client to every user of the package.
import type { Effect, Schema, Scope, Stream } from "../../effect.ts"

/** Whatever the host fails with. The plugin passes it on, and the host formats it for the model. */
export interface OpenCodeError {
  readonly message: string
}

/** One call of a tool. */
export interface OpenCodeCall {
  readonly sessionID: string
  readonly agent: string
  readonly messageID: string
  readonly id: string
  readonly progress: (metadata: Readonly<Record<string, unknown>>) => Effect.Effect<void>
  /** From version 2.5 of the API: set if no model waits on the call, which must then leave no work running. */
  readonly automation?: object | undefined
  /** From the same version: calls another tool as the model would, with its hooks. */
  readonly tool?: { readonly call: (name: string, input: unknown) => Effect.Effect<OpenCodeResult, OpenCodeError> }
}

/** What an `execute.before` hook gets. An earlier hook may have changed the tool or its input. */
export interface BeforeCall extends Omit<OpenCodeCall, "progress" | "tool"> {
  readonly tool: string
  readonly input: unknown
}

export interface OpenCodeResult {
  readonly content?: string | ReadonlyArray<{ readonly type: "text"; readonly text: string }>
  readonly output?: unknown
  /** With `truncated` set, the host does not cut the content. */
  readonly metadata?: Readonly<Record<string, unknown>>
}

export type Execute<Input> = (input: Input, call: OpenCodeCall) => Effect.Effect<OpenCodeResult, OpenCodeError>

export interface OpenCodeTool<Input> {
  readonly name: string
  readonly description: string
  /** A Standard Schema. */
  readonly input: {
    readonly "~standard": {
      readonly validate: (value: unknown) => { readonly value: Input }
      readonly jsonSchema: { readonly input: () => object }
    }
  }
  readonly execute: Execute<Input>
}

/** The input of the host's `shell` tool. */
export interface ShellInput {
  readonly command: string
  readonly workdir?: string | undefined
  readonly timeout?: number | undefined
  readonly background?: boolean | undefined
}

export interface ToolEditor {
  readonly add: <Input>(
    tool: OpenCodeTool<Input> & { readonly options: { codemode: boolean; permission: string } },
  ) => void
  readonly get: (name: "shell") => OpenCodeTool<ShellInput> | undefined
  readonly update: (name: "shell", update: (tool: { input: unknown; execute: Execute<ShellInput> }) => void) => void
}

/** What the host is about to spawn. Hooks edit it in place, and so does the permission check. */
export interface ShellInvocation {
  command: string
  cwd: string
  /** In milliseconds; 0 is none. */
  timeout: number
  shell: string
  env: Record<string, string | undefined>
}

export interface PermissionRule {
  readonly action: string
  readonly resource: string
  readonly effect: "allow" | "ask" | "deny"
}

interface Question {
  /** It starts with `per`. */
  readonly id?: string
  readonly sessionID: string
  readonly agent: string
  readonly action: string
  readonly resources: ReadonlyArray<string>
  /** The patterns that the answer "always" saves. Without any, that answer is not offered. */
  readonly save?: ReadonlyArray<string>
  readonly source?: { readonly type: "tool"; readonly messageID: string; readonly id: string }
}

interface OpenCodeEvents {
  readonly "session.deleted": { readonly sessionID: string }
  readonly "permission.replied": { readonly requestID: string; readonly reply: "once" | "always" | "reject" }
}

/** A hook stays registered, after those before it, until its scope closes. */
type Hook<Name, Event, Failure = never> = (
  name: Name,
  callback: (event: Event) => Effect.Effect<void, Failure>,
) => Effect.Effect<unknown, never, Scope.Scope>

interface ListedPlugin {
  readonly id?: string | undefined
  readonly source: { readonly type: string }
  readonly state: { readonly status: string }
}

export interface OpenCode {
  readonly options: unknown
  readonly location: { readonly directory: string; readonly workspaceID?: string | undefined }
  readonly tool: {
    readonly transform: (edit: (tools: ToolEditor) => void) => Effect.Effect<unknown, never, Scope.Scope>
    /** The tools as they are after every plugin's changes. */
    readonly list: () => Effect.Effect<ReadonlyArray<{ readonly id: string; readonly execute: Execute<ShellInput> }>>
    readonly hook: Hook<"execute.before", BeforeCall, OpenCodeError & { readonly _tag: "Tool.Error" }>
  }
  readonly plugin: {
    /** While plugins are being loaded, it gives those from before. */
    readonly list: () => Effect.Effect<{ readonly data: ReadonlyArray<ListedPlugin> }, OpenCodeError>
  }
  /** JSON that outlasts the process. All of the user's hosts share it. */
  readonly storage: {
    readonly set: (key: string, value: unknown) => Effect.Effect<void>
    readonly remove: (key: string) => Effect.Effect<void>
    readonly scan: (options: {
      readonly prefix: string
    }) => Effect.Effect<{ readonly entries: ReadonlyArray<{ readonly key: string; readonly value: unknown }> }>
  }
  readonly shell: { readonly hook: Hook<"create.before", ShellInvocation> }
  readonly permission: {
    readonly assert: (question: Question) => Effect.Effect<void, OpenCodeError>
    readonly hook: Hook<"evaluate", Question & { effect: PermissionRule["effect"]; message?: string }>
  }
  readonly agent: {
    readonly get: (input: {
      readonly agentID: string
    }) => Effect.Effect<{ readonly data: { readonly permissions: ReadonlyArray<PermissionRule> } }, OpenCodeError>
  }
  readonly session: {
    readonly get: (input: {
      readonly sessionID: string
    }) => Effect.Effect<
      { readonly parentID?: string | undefined; readonly permissions?: ReadonlyArray<PermissionRule> | undefined },
      OpenCodeError
    >
    /** Adds a message to a session, and wakes it unless `resume` is false. */
    readonly synthetic: (input: {
      readonly sessionID: string
      readonly text: string
      readonly description: string
      readonly resume: boolean
    }) => Effect.Effect<unknown, OpenCodeError>
  }
  readonly event: {
    readonly subscribe: <Type extends keyof OpenCodeEvents>(input: {
      readonly types: readonly [Type]
    }) => Stream.Stream<{ readonly data: OpenCodeEvents[Type] }, OpenCodeError>
  }
  readonly rpc: {
    readonly register: <Definition extends RpcDefinition>(
      definition: Definition,
      handlers: RpcHandlers<Definition>,
    ) => Effect.Effect<{ readonly events: { readonly emit: RpcEmit<Definition> } }, OpenCodeError, Scope.Scope>
  }
}

interface RpcDefinition {
  readonly methods: Readonly<Record<string, { readonly input: Schema.Top; readonly output: Schema.Top }>>
  readonly events: Readonly<Record<string, { readonly schema: Schema.Top }>>
}

/** Makes one of the errors that a method declares. */
export interface RpcCall {
  readonly error: (type: string, message: string, data: object) => OpenCodeError
}

type RpcHandlers<D extends RpcDefinition> = {
  readonly [Name in keyof D["methods"]]: (
    input: D["methods"][Name]["input"]["Type"],
    call: RpcCall,
  ) => Effect.Effect<D["methods"][Name]["output"]["Type"], OpenCodeError>
}

type RpcEmit<D extends RpcDefinition> = <Name extends keyof D["events"]>(
  name: Name,
  data: D["events"][Name]["schema"]["Type"],
) => Effect.Effect<void, OpenCodeError>

/** What the host loads. */
export interface Plugin {
  readonly id: string
  readonly effect: (host: OpenCode) => Effect.Effect<void, never, Scope.Scope>
}
