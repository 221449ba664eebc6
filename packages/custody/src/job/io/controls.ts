// The operations that send a job something.
import { Effect, Redacted } from "../../effect.ts"
import type { SignalOptions } from "../../model/controls.ts"
import { type ControlError, JobEnded, Refused } from "../../model/errors.ts"
import { invalid } from "../../model/validate.ts"
import { excessOf } from "../../output/redact/Secrets.ts"
import type { Entry, Live } from "../Entry.ts"
import { failedSignal } from "../manager/stopTree.ts"
import { reveal, type Secret } from "../../model/options.ts"

export type Sent = Effect.Effect<void, JobEnded | Refused>

export const running = ({ id, state }: Entry): Effect.Effect<void, JobEnded> =>
  Effect.suspend(() =>
    state.isLeaderGone ? Effect.fail(new JobEnded({ id, message: `Job ${id} has ended.` })) : Effect.void,
  )

export const whileRunning = (entry: Entry, send: Effect.Effect<void, Refused>): Sent =>
  Effect.suspend(() => (entry.state.isLeaderGone ? running(entry) : Effect.tapError(send, () => running(entry))))

export const signal = Effect.fnUntraced(function* (
  entry: Entry,
  { tree }: Live,
  name: NodeJS.Signals,
  { to = "group" }: SignalOptions,
): Effect.fn.Return<void, JobEnded | Refused> {
  yield* running(entry)
  const messages = (yield* tree.signal(name, to)).failures.map((failure) => failedSignal(name, failure))
  messages.forEach(entry.report)
  if (messages.length > 0) return yield* new Refused({ reason: "SignalFailed", message: messages.join(" ") })
})

/** Sends input, and notes how far the output had got, since only what follows can be a new prompt. */
export const send = (
  { input, output, tree: { terminal }, typed }: Live,
  data: string | Uint8Array,
  secret?: string,
): Effect.Effect<void, Refused> => {
  const admit = (): boolean => {
    if (data.length === 0) return true
    input.lastCursor = output.cursor
    typed.inputs++
    if (terminal !== undefined) typed.add(data, input.lastCursor)
    return true
  }
  const masked = secret === undefined ? undefined : output.feed.masking.addSecret(secret)
  return input.write(
    data,
    admit,
    terminal === undefined ? masked : Effect.andThen(masked ?? Effect.void, typed.checkMode(terminal, output)),
  )
}

export const write = (entry: Entry, live: Live, data: string | Uint8Array, secret?: string): Sent =>
  whileRunning(entry, send(live, data, secret))

/** The line ends that send a secret are no part of it. */
export const secretIn = (input: Secret): string => reveal(input).replace(/(?<![\r\n])[\r\n]+$/, "")

export const writeInput = (
  entry: Entry,
  live: Live,
  input: string | Uint8Array | Redacted.Redacted<string>,
): Effect.Effect<void, ControlError> => {
  if (!Redacted.isRedacted(input)) return write(entry, live, input)
  const secret = secretIn(input)
  const excess = excessOf([secret])
  return excess === undefined ? write(entry, live, Redacted.value(input), secret) : invalid("input", excess)
}

export const answer = (
  entry: Entry,
  live: Live,
  input: Redacted.Redacted<string>,
): Effect.Effect<void, ControlError> => {
  const secret = secretIn(input)
  if (secret.length > 4096) return invalid("secret", "an answer may have at most 4096 characters")
  const { feed, screen } = live.output
  const masked = Effect.andThen(feed.masking.addSecret(secret), feed.masking.maskParts(secret))
  return whileRunning(entry, Effect.andThen(masked, send(live, secret + (screen === undefined ? "\n" : "\r"))))
}
