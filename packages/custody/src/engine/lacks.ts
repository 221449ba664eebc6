// Turns what an engine says that it lacks into the error for a spec that needs it.
import { Unavailable } from "../model/errors.ts"
import type { Lacks, Spec } from "./Engine.ts"
import { changesUser } from "./locate.ts"
import { isPipeline } from "./stages.ts"

const needs: ReadonlyArray<readonly [keyof Lacks, (spec: Spec) => boolean]> = [
  ["Pty", ({ io }) => io._tag === "Pty"],
  ["Pipeline", isPipeline],
  ["MemoryLimit", ({ maxMemory }) => maxMemory !== undefined],
  ["User", changesUser],
]

export const refusalOf = (lacks: Lacks, spec: Spec): Unavailable | undefined => {
  for (const [reason, isNeeded] of needs) {
    const message = lacks[reason]
    if (message !== undefined && isNeeded(spec)) return new Unavailable({ reason, message })
  }
  return undefined
}

/** What no engine can do on Windows. */
export const windowsLacks: Lacks = {
  Pty: "Cannot open a terminal: Windows is not supported. Use pipes, or run under WSL.",
  User: "Cannot set a uid or gid: Windows has neither.",
}
