// The backend's requests and answers as they cross the wire. What arrives is decoded as unknown.
import { Effect, Option, Predicate, Schema, SchemaGetter } from "effect"
import {
  Array as List,
  Boolean as Flag,
  Int,
  Literals,
  optional,
  optionalKey,
  String as Text,
  Struct,
  TaggedStruct,
} from "effect/Schema"
import type { Line } from "../../model/reading.ts"
import * as Far from "../../far.ts"
import { asItIs, Bytes } from "./frames.ts"

/** For the schemas of options, which check a value and have no encoding. */
export const checked = <A>(schema: Schema.Decoder<A>): Schema.Codec<A> => asItIs(Schema.is(schema))

/** It may be `Infinity`. */
export const Millis = Schema.Number.check(Schema.isGreaterThanOrEqualTo(0))

export const Signal = checked(Far.Signal)
export const Pattern = Schema.Union([Text, Schema.RegExp])

const SystemText = asItIs(Far.Is.isSystemString)
const Argv = Schema.NonEmptyArray(SystemText)

/** Checked in one loop, which is faster than a schema for each variable. */
const Environment = asItIs(
  (input): input is Readonly<Record<string, string>> =>
    Predicate.isObject(input) &&
    Object.entries(input).every(([name, value]) => /^[^=\0]+$/.test(name) && Far.Is.isSystemString(value)),
)

const Descriptor = Schema.Union([
  Literals(["input", "output", "ignore", "stdout"]),
  TaggedStruct("File", { path: SystemText, mode: Literals(["read", "truncate", "append"]) }),
])

/** It has no way to name a descriptor or the session of the process that serves. */
const PlanFields = Struct({
  kind: Literals(["shell", "terminal", "capture"]),
  name: optional(Text),
  owner: optional(Text),
  key: optional(Text),
  command: Text,
  stages: optional(List(Text)),
  identity: optional(Text),
  spec: Struct({
    argv: Argv,
    pipeTo: optional(List(Argv)),
    cwd: SystemText.check(Schema.isStartingWith("/")),
    env: Environment,
    io: Schema.Union([
      TaggedStruct("Pipes", {
        session: Schema.Literal("own"),
        fds: List(Descriptor).check(Schema.isBetweenLength(3, 3)),
      }),
      TaggedStruct("Pty", { cols: Far.Screen.fields.cols, rows: Far.Screen.fields.rows }),
    ]),
    grace: Millis.check(Schema.isFinite()),
    stopSignal: optional(Signal),
    measure: optional(Flag),
    maxMemory: optional(Int),
    uid: optional(Int),
    gid: optional(Int),
  }),
  stopOrder: optional(Far.StopOrder),
  timeout: optional(Millis),
  idleTimeout: optional(Millis),
  linger: Millis,
  leftovers: optional(Schema.Union([Far.LeftoverAction, Schema.Literal("auto")])),
  secrets: List(Text),
  transcode: optional(Text),
  withBytes: optional(Flag),
  maxBuffer: optional(Int),
  log: Literals(["memory", "spill", "kept", "temporary"]),
  needsStdout: optional(Flag),
  streamed: optional(Flag),
  givesJob: optional(Flag),
})
export type Plan = typeof PlanFields.Type

const decodePlan = Schema.decodeUnknownOption(PlanFields, { onExcessProperty: "error" })
const isSomePlan = (input: unknown): input is Plan => Predicate.isObject(input)

/** It is plain JSON, and only its receiver checks it, since each check adds to the time of every command. */
export const Plan: Schema.Codec<Plan> = asItIs(isSomePlan).pipe(
  Schema.decode({
    decode: SchemaGetter.checkEffect((plan) => Effect.succeed(Option.isSome(decodePlan(plan)) || "expected a plan")),
    encode: SchemaGetter.passthrough(),
  }),
)

export const StopRequest = Struct({
  reason: Far.StopReason,
  grace: optional(Millis.check(Schema.isFinite())),
  signal: optional(Signal),
  order: optional(Far.StopOrder),
})

const Patterns = Schema.Union([Pattern, List(Pattern)])

export const WaitRequest = Struct({
  text: optional(Patterns),
  screen: optional(Patterns),
  port: optional(Schema.Union([Int, Schema.Literal("any")])),
  portOwner: optional(Literals(["job", "anyone"])),
  quiet: optional(Millis),
  input: optional(Flag),
  prompt: optional(Flag),
  url: optional(Text),
  timeout: optional(Millis),
  cursor: optional(Schema.Union([Int, Schema.Literal("now")])),
})

export const StreamName = Literals(["stdout", "stderr"])
export const Chunks = List(Struct({ stream: StreamName, data: Bytes }))

/** Runs of one stream's lines, joined by newlines. One string crosses many times faster than a list of objects. */
export const Lines = List(Struct({ stream: StreamName, text: Text }))

export const joinLines = (lines: ReadonlyArray<Line>): typeof Lines.Type => {
  const runs: Array<{ stream: Line["stream"]; text: string }> = []
  let run: (typeof runs)[number] | undefined
  for (const { stream, text } of lines) {
    if (run?.stream === stream) run.text += `\n${text}`
    else runs.push((run = { stream, text }))
  }
  return runs
}

export const splitLines = ({ stream, text }: Line): ReadonlyArray<Line> =>
  text.split("\n").map((text) => ({ stream, text }))

export const Read = Struct({ ...Far.Read.fields, data: Bytes })

/** A local result has plain `Uint8Array`s, so these are copied out of the wire's `Buffer`. */
const ResultBytes = Bytes.pipe(
  Schema.decode({
    decode: SchemaGetter.transform(({ buffer, byteOffset, length }) =>
      new Uint8Array(buffer, byteOffset, length).slice(),
    ),
    encode: SchemaGetter.passthrough(),
  }),
)

const bytes = { stdoutBytes: optionalKey(ResultBytes), stderrBytes: optionalKey(ResultBytes) }

const Shown = Struct({ stdout: optionalKey(Text), stderr: optionalKey(Text), ...bytes })

/**
 * The exact result, which only a job's owner gets. Only the far end knows every secret, so it also sends the fields that
 * differ when the result is displayed.
 */
export const Result = Struct({
  ...Far.ResultFields.fields,
  ...bytes,
  shown: optionalKey(Struct({ stdout: Shown, stderr: Shown })),
}).pipe(
  Schema.decodeTo(Schema.declare(Far.isResult), {
    decode: SchemaGetter.transform(({ shown, ...plain }) =>
      shown === undefined ? plain : Far.guardResult(plain, (stream) => shown[stream]),
    ),
    encode: SchemaGetter.transform((result) => {
      if (!Far.isGuarded(result)) return result
      const shown = { stdout: Far.shownOf(result, "stdout"), stderr: Far.shownOf(result, "stderr") }
      return { ...Far.unguarded(result), shown }
    }),
  }),
)

/** How a scope closed. The value or the error stays on its own side. */
export const Closing = Literals(["success", "failure", "interruption"])
export type Closing = typeof Closing.Type
