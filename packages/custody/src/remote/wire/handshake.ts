// The first message of each side, which comes before any call, and how messages that are no calls are coded.
import { Effect, Queue, Schema } from "../../effect.ts"
import { InvalidOptions, Unavailable } from "../../model/errors.ts"
import { EngineChoice } from "../../model/options.ts"
import { Millis } from "../../model/Plan.ts"
import { JobInfo } from "../../model/Result.ts"
import type { Wire } from "./Wire.ts"

/**
 * From a client that shares its jobs with no other connection. It takes over the jobs of an absent client of its
 * `project`: the one that had its `hint`, or else the one that left last.
 */
const Takeover = Schema.Struct({ project: Schema.String, hint: Schema.String })
export type Takeover = typeof Takeover.Type

/** From a client that will start jobs. */
export const OwnerHello = Schema.TaggedStruct("Owner", {
  client: Schema.optional(Schema.String),
  takeover: Schema.optional(Takeover),
  keepFor: Millis.check(Schema.isFinite()),
  linkTimeout: Schema.Number.check(Schema.isGreaterThanOrEqualTo(500)),
  /** The options of the layer that runs its jobs. */
  engine: Schema.optional(EngineChoice),
  limits: Schema.Record(Schema.String, Schema.Number),
  logDir: Schema.optional(Schema.String),
  secrets: Schema.Array(Schema.String),
  /** `custody serve` puts its own list of what may be captured here, and then no call can widen it. */
  approved: Schema.optional(Schema.Array(Schema.String)),
})
export type OwnerHello = typeof OwnerHello.Type

export const Hello = Schema.Union([OwnerHello, Schema.TaggedStruct("Viewer", {})])
export type Hello = typeof Hello.Type

export const Welcome = Schema.TaggedStruct("Welcome", {
  /** The client's listed jobs, which a returning one finds. */
  listed: Schema.Array(JobInfo),
  /** What the jobs of `custody serve --stdio` start from. */
  surroundings: Schema.optional(
    Schema.Struct({
      env: Schema.Record(Schema.String, Schema.String),
      cwd: Schema.String,
      shell: Schema.String,
      umask: Schema.Int,
    }),
  ),
})
export type Welcome = typeof Welcome.Type

export const HelloAnswer = Schema.Union([Welcome, Unavailable, InvalidOptions])

export const unavailable = (message: string): Unavailable => new Unavailable({ reason: "Remote", message })

export const say = <A>(wire: Wire, schema: Schema.Codec<A, unknown>, message: A): void =>
  wire.send(Schema.encodeSync(Schema.toCodecJson(schema))(message))

export const decodeMessage = <A>(
  schema: Schema.Codec<A, unknown>,
): ((message: unknown) => Effect.Effect<A, string>) => {
  const decode = Schema.decodeUnknownEffect(Schema.toCodecJson(schema))
  return (message) => Effect.mapError(decode(message), () => "sent a malformed message")
}

/** Fails with why the wire has closed. */
const hear = <A>(wire: Wire, schema: Schema.Codec<A, unknown>): Effect.Effect<A, string> =>
  Effect.flatMap(Queue.take(wire.inbox), decodeMessage(schema))

/** The client's side. It gives up when the server has been silent for `patience` milliseconds. */
export const greet = Effect.fnUntraced(function* (
  wire: Wire,
  hello: Hello,
  patience: number,
): Effect.fn.Return<Welcome, string | Unavailable | InvalidOptions> {
  wire.keepAlive(patience)
  say(wire, Hello, hello)
  const answer = yield* hear(wire, HelloAnswer)
  wire.keepAlive(hello._tag === "Owner" ? hello.linkTimeout : Infinity)
  return answer._tag === "Welcome" ? answer : yield* answer
})

/** A peer that connects and says nothing is dropped after this many milliseconds. */
const helloWithin = 10_000

/** The server's side. Over a socket the client is not timed: the kernel tells of its death, and it may be suspended. */
export const awaitHello = Effect.fnUntraced(function* (wire: Wire, isTimed: boolean): Effect.fn.Return<Hello, string> {
  wire.keepAlive(helloWithin)
  const hello = yield* hear(wire, Hello)
  wire.keepAlive(hello._tag === "Owner" ? hello.linkTimeout : Infinity, isTimed)
  return hello
})

export const welcome = (wire: Wire, fields: Pick<Welcome, "listed" | "surroundings">): void =>
  say(wire, HelloAnswer, { _tag: "Welcome", ...fields })
