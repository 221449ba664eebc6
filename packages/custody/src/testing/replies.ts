// The fake engine's table of commands and their replies.
import { Effect, Predicate, Schema } from "../effect.ts"
import { type InvalidOptions, SpawnError } from "../model/errors.ts"
import * as Is from "../model/validate.ts"
import type { FakeProcess } from "./FakeProcess.ts"

/** What a fake command does. A string is its stdout. The exit code is 0 by default. */
export type FakeReply =
  | string
  | {
      readonly stdout?: string | Uint8Array | undefined
      readonly stderr?: string | Uint8Array | undefined
      readonly exitCode?: number | undefined
    }

/** Replies by command. A string must equal the whole command. The first match replies, however often it is asked. */
export type FakeReplies =
  | Readonly<Record<string, FakeReply>>
  | ReadonlyMap<string | RegExp, FakeReply>
  | ReadonlyArray<readonly [command: string | RegExp, reply: FakeReply]>

/** @internal */
export type ReplyTable = ReadonlyArray<readonly [string | RegExp, FakeReply]>

type Program = (process: FakeProcess) => Effect.Effect<number>

const isPairs = Schema.is(
  Schema.Array(Schema.Tuple([Schema.Union([Schema.String, Schema.instanceOf(RegExp)]), Schema.Any])),
)

const Output = Is.expecting("a string or bytes", (input) => Predicate.isString(input) || input instanceof Uint8Array)
const Reply = Is.optionsOf({ stdout: Output, stderr: Output, exitCode: Is.wholeNumber(0) })

/** Any other object, such as a promise or an Effect, has none of a reply's fields, and would pass for a success. */
const isPlain = (input: unknown): input is object =>
  Predicate.isObject(input) && Object.prototype.toString.call(input) === "[object Object]" && !Effect.isEffect(input)

const spelt = (pattern: string | RegExp): string => (Predicate.isString(pattern) ? `"${pattern}"` : `${pattern}`)

/** @internal */
export const tableOf = Effect.fnUntraced(function* (
  replies: FakeReplies,
): Effect.fn.Return<ReplyTable, InvalidOptions> {
  const pairs: unknown = replies instanceof Map ? [...replies] : isPlain(replies) ? Object.entries(replies) : replies
  if (!isPairs(pairs))
    return yield* Is.invalid("replies", "expected an object, a Map or an array of [command or RegExp, reply] pairs")
  for (const [pattern, reply] of pairs) {
    const field = `replies[${spelt(pattern)}]`
    if (isPlain(reply)) yield* Is.validator(field, Reply)(reply)
    else if (!Predicate.isString(reply))
      return yield* Is.invalid(field, "expected a string or { stdout, stderr, exitCode }")
  }
  return pairs
})

const replying =
  (reply: FakeReply): Program =>
  (process) =>
    Effect.sync(() => {
      const { stdout, stderr, exitCode = 0 } = Predicate.isString(reply) ? { stdout: reply } : reply
      if (stdout) process.write(stdout)
      if (stderr) process.write(stderr, "stderr")
      return exitCode
    })

/** @internal */
export const programFor = (
  command: string,
  table: ReplyTable,
  otherwise: Program | undefined,
): Effect.Effect<Program, SpawnError> => {
  // Unlike `test`, `search` keeps no state in a global RegExp.
  const match = table.find(([key]) => (Predicate.isString(key) ? key === command : command.search(key) >= 0))
  const program = match === undefined ? otherwise : replying(match[1])
  if (program !== undefined) return Effect.succeed(program)
  const known = table.map(([pattern]) => spelt(pattern)).join(", ") || "nothing"
  const message = `The fake engine has no reply for "${command}". It has replies for ${known}.`
  // The code under test might take `NotFound` for a missing program, and carry on.
  return Effect.fail(new SpawnError({ reason: "Unknown", message }))
}
