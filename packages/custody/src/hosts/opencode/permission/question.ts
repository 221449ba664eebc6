// Asks the user whether the model may type some input, in the host's own dialog.
import { randomUUID } from "node:crypto"
import { Effect, Fiber, Option, type Scope, Stream } from "../../../effect.ts"
import type { InputRequest } from "../../../agent/host.ts"
import type { OpenCode, OpenCodeCall, OpenCodeError } from "../host.ts"

interface QuestionOptions {
  /** Whether the rules must see the input as a whole too, so that one which denies all but some commands refuses it. */
  readonly asWhole: boolean
  /** The directories outside the project that the input reaches. */
  readonly directories: ReadonlyArray<string>
}

/** Until the scope closes, allows what the rules would ask about, for the calls whose ids match. A deny rule still holds. */
export const askNothing = (
  { permission }: OpenCode,
  matches: (id: string) => boolean,
): Effect.Effect<unknown, never, Scope.Scope> =>
  permission.hook("evaluate", (question) =>
    Effect.sync(() => {
      if (question.source !== undefined && matches(question.source.id) && question.effect === "ask")
        question.effect = "allow"
    }),
  )

/**
 * For a terminal in which the user has allowed all typing: asks nothing, but still fails if a deny rule matches the
 * input.
 */
export const refuseIfDenied = Effect.fnUntraced(function* (
  host: OpenCode,
  { sessionID, agent, messageID, id }: OpenCodeCall,
  { shown }: InputRequest,
): Effect.fn.Return<void, OpenCodeError, Scope.Scope> {
  yield* askNothing(host, (asking) => asking === id)
  const source = { type: "tool", messageID, id } as const
  yield* host.permission.assert({ sessionID, agent, action: "shell", resources: [shown], source })
}, Effect.scoped)

/** Asks even where a rule allows, and fails on a refusal. It gives the user's reply, or nothing if none was asked. */
export const ask = Effect.fnUntraced(function* (
  host: OpenCode,
  { sessionID, agent, messageID, id }: OpenCodeCall,
  { shown, program, terminal }: InputRequest,
  { asWhole, directories }: QuestionOptions,
): Effect.fn.Return<string | undefined, OpenCodeError, Scope.Scope> {
  const requestID = `per_${randomUUID().replaceAll("-", "")}`
  const reply = yield* host.event.subscribe({ types: ["permission.replied"] }).pipe(
    Stream.filter(({ data }) => data.requestID === requestID),
    Stream.map(({ data }) => data.reply),
    Stream.runHead,
    Effect.forkScoped({ startImmediately: true }),
  )
  const resources = asWhole ? [shown] : []
  const lines = [`Type into: ${program}`, shown, ...directories.map((path) => `Outside the project: ${path}`)]
  yield* host.permission.hook("evaluate", (question) =>
    Effect.sync(() => {
      if (question.source?.id !== id || question.effect === "deny") return
      question.effect = "ask"
      question.message = `The agent wants to type ${shown} into ${program}, which may run it as a command.`
      // The dialog shows only the resources, so the description goes there. It is added after the rules have run, since
      // a rule might match a stray word in it.
      resources.splice(0, Infinity, ...lines)
    }),
  )
  // The host offers "always" only with a pattern to save. This one is a comment, so it matches no command.
  const save = terminal === undefined ? [] : [`# all typing into ${terminal}, until it ends`]
  const source = { type: "tool", messageID, id } as const
  yield* host.permission.assert({ id: requestID, sessionID, agent, action: "shell", resources, save, source })
  // A reply is published before the question returns.
  return Option.getOrUndefined(Option.flatten(yield* Effect.timeoutOption(Fiber.join(reply), "2 seconds")))
}, Effect.scoped)
