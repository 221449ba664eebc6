// What this plugin takes from OpenCode's Effect context. It is no part of the plugin API, so each use can do without it.
import { Context, type Effect } from "../../effect.ts"
import type { OpenCodeCall, OpenCodeError, OpenCodeResult, PermissionRule } from "./host.ts"

interface ToolRequest extends Pick<OpenCodeCall, "sessionID" | "agent" | "messageID"> {
  readonly call: { readonly id: string; readonly name: string; readonly input: unknown }
}

/** The service that runs a model's call, with every plugin's hooks. The fiber of a tool's call has it. */
export class HostTools extends Context.Service<
  HostTools,
  {
    readonly snapshot: (
      rules: ReadonlyArray<PermissionRule>,
    ) => Effect.Effect<{ readonly execute: (request: ToolRequest) => Effect.Effect<OpenCodeResult, OpenCodeError> }>
  }
>()("@opencode/Tool") {}

/** The fiber that unloads a plugin has this. */
export class HostChange extends Context.Service<HostChange, { readonly active?: boolean } | undefined>()(
  "@opencode/State/CurrentBatch",
) {}
