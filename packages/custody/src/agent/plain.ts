// The tools for a host that has no shell of its own, and deals in plain text.
import { existsSync } from "node:fs"
import { resolve } from "node:path"
import { Cause, Effect } from "effect"
import type { Agent } from "./Agent.ts"
import type { Launch, Permission, Progress, Requested, Session } from "./host.ts"
import { decodeInput } from "./input.ts"
import type { Tool } from "./tools/tool.ts"

/** Models write bash. The environment, the secrets and any wrapper are those of the services' layer. */
export const launchIn = (directory: string, { command, workdir = "", timeout = 0 }: Requested): Launch => ({
  command,
  cwd: resolve(directory, workdir),
  shell: [process.platform === "win32" ? "bash" : existsSync("/bin/bash") ? "/bin/bash" : "/bin/sh", "-c"],
  timeout,
})

/** Makes a call with whatever the model sent. Its result and its failure are both text for the model. */
export const callAsText = (
  agent: Agent,
  tool: Tool<unknown>,
  input: unknown,
): Effect.Effect<string, string, Session | Permission | Progress> =>
  decodeInput(tool, input).pipe(
    Effect.flatMap((decoded) => agent.call(tool, decoded)),
    Effect.mapBoth({
      onSuccess: ({ text, notes = [] }) => [text, ...notes].join("\n"),
      onFailure: ({ message }) => message,
    }),
    Effect.catchDefect((defect) => Effect.andThen(Effect.logError(Cause.die(defect)), Effect.fail("The tool failed."))),
  )
