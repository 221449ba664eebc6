// How an operation of the tables crosses the wire: its RPC, the server's handler and the client's call.
import { Effect, Schema, SchemaGetter, Stream } from "../../effect.ts"
import { Rpc } from "effect/rpc"
import { ReadingJob } from "../../command/Callbacks.ts"
import type { AnyAnswer, Call, Declaration, Table } from "../../job/operations/Declaration.ts"
import { Line } from "../../model/reading.ts"
import { isNoAnswer, type NoAnswer } from "./Peer.ts"

/** A value that crosses as it is. Only its receiver checks it, since each check adds to the time of every command. */
export const checkedOnArrival = <A>(schema: Schema.Decoder<A>): Schema.Codec<A> => {
  const isValid = Schema.is(schema)
  return Schema.declare((value): value is A => value !== undefined, { toCodecJson: () => undefined }).pipe(
    Schema.decode({
      decode: SchemaGetter.checkEffect((value) => Effect.succeed(isValid(value))),
      encode: SchemaGetter.passthrough(),
    }),
  )
}

/** Runs of one stream's lines, joined by newlines. One string crosses many times faster than a list of objects. */
const JoinedLines = Schema.Array(Line).pipe(
  Schema.decodeTo(
    Schema.declare((lines): lines is ReadonlyArray<Line> => Array.isArray(lines)),
    {
      decode: SchemaGetter.transform((runs) =>
        runs.flatMap(({ stream, text }) => text.split("\n").map((text) => ({ stream, text }))),
      ),
      encode: SchemaGetter.transform((lines) => {
        const runs: Array<{ stream: Line["stream"]; text: string }> = []
        for (const { stream, text } of lines) {
          const run = runs.at(-1)
          if (run?.stream === stream) run.text += `\n${text}`
          else runs.push({ stream, text })
        }
        return runs
      }),
    },
  ),
)

/** Which table an operation is from. Its RPC is named like `job.write`. */
type TableName = "job" | "service"

interface Payload {
  /** The number by which the client knows the job. */
  readonly job?: number | undefined
  readonly args: ReadonlyArray<unknown>
  /** Whether a stream is being read as another job's `stdin`. */
  readonly isInput?: boolean | undefined
}

/** Each element of an RPC's stream is acknowledged, so it carries a batch of all that is at hand. */
export const rpcsOf = (tableName: TableName, table: Table): ReadonlyArray<Rpc.Any> =>
  Object.entries(table).map(([name, { input = [], success = Schema.Void, stream, errors = [] }]) =>
    Rpc.make(`${tableName}.${name}`, {
      payload: {
        job: Schema.optional(Schema.Int),
        args: checkedOnArrival(Schema.Tuple(input.map(([, schema]) => schema))),
        isInput: Schema.optional(Schema.Boolean),
      },
      success: stream === undefined ? success : stream === Line ? JoinedLines : Schema.Array(stream),
      error: Schema.Union(errors),
      stream: stream !== undefined,
    }),
  )

/** The client has already told the reading job the secrets. */
const someReader = { addSecrets: () => Effect.void }

/** The server's handlers for a table. `callOn` gives what the job with this number, or the service, is called through. */
export const handlersOf = <T extends Table>(
  tableName: TableName,
  table: T,
  callOn: (job: number | undefined) => Call<T>,
): object =>
  Object.fromEntries(
    Object.keys(table).map((name) => [
      `${tableName}.${name}`,
      ({ job, args, isInput }: Payload): AnyAnswer => {
        const answer = (callOn(job) as unknown as (name: string, ...args: Payload["args"]) => AnyAnswer)(name, ...args)
        if (!Stream.isStream(answer)) return answer
        return Stream.provideService(Stream.chunks(answer), ReadingJob, isInput === true ? someReader : undefined)
      },
    ]),
  )

/** The client's call of an operation. If the wire closes first, the call gives what `orElse` does. */
export const callThrough = (
  rpc: object,
  tag: `${TableName}.${string}`,
  { stream }: Declaration,
  payload: Payload,
  orElse: () => Effect.Effect<unknown, object>,
): AnyAnswer => {
  const method: (payload: Payload) => never = Reflect.get(rpc, tag)
  if (stream === undefined)
    return Effect.catchIf(method(payload) as Effect.Effect<unknown, NoAnswer>, isNoAnswer, orElse)
  const batches: Stream.Stream<ReadonlyArray<unknown>, NoAnswer> = Stream.unwrap(
    Effect.map(ReadingJob, (reader) => method({ ...payload, isInput: reader !== undefined })),
  )
  return Stream.catchIf(Stream.flattenIterable(batches), isNoAnswer, () => Stream.fromEffectDrain(orElse()))
}
