// A command that finds out what other plugins have made of `shell`. It is harmless, since one of them may really run it.
import { randomUUID } from "node:crypto"
import { Effect, type Scope } from "../../../effect.ts"
import type { OpenCode, OpenCodeCall } from "../host.ts"

export interface HarmlessCall {
  readonly command: string
  readonly call: OpenCodeCall
  /** Whether some command is this one, however it has been quoted or wrapped. */
  readonly isIn: (command: string) => boolean
}

/** Until the scope closes, the user is asked nothing about the call. */
export const harmlessCall = Effect.fnUntraced(function* (
  host: OpenCode,
  given: OpenCodeCall,
): Effect.fn.Return<HarmlessCall, never, Scope.Scope> {
  const word = `effect-custody-probe-${randomUUID().slice(0, 8)}`
  const call = { ...given, id: `${given.id}-${word}`, progress: () => Effect.void }
  yield* host.permission.hook("evaluate", (question) =>
    Effect.sync(() => {
      if (question.source?.id.startsWith(call.id) && question.effect === "ask") question.effect = "allow"
    }),
  )
  return { command: `echo ${word}`, call, isIn: (command) => command.includes(word) }
})
