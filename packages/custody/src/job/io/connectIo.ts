// Connects a tree that has just started to its job's log, screen, callbacks and input.
import { Effect, Queue } from "../../effect.ts"
import type { Callbacks } from "../../command/Callbacks.ts"
import type { Plan } from "../../model/Plan.ts"
import type { Tree } from "../../engine/Engine.ts"
import type { OutputChunk, StreamName } from "../../model/reading.ts"
import { Feed } from "../../output/Feed.ts"
import type { Log } from "../../output/log/Log.ts"
import { ChunkQueue } from "../../output/ChunkQueue.ts"
import { LiveScreen } from "../../output/screen/LiveScreen.ts"
import { Streams } from "../../output/Streams.ts"
import type { Entry, Live } from "../Entry.ts"
import { letPromptsThrough } from "../wait/silence.ts"
import { deliverToCallbacks } from "./callbacks.ts"
import { Input } from "./Input.ts"
import { Output } from "./Output.ts"
import { RawOutput } from "./RawOutput.ts"
import { feedStdin } from "./stdin.ts"

/** A program that asks its terminal more than this without reading the answers gets no more. */
const unreadAnswers = 1024
const keptOfStreamed = 256 * 1024

/** How much of a stream that is read as data is still displayed. Without a handle, that serves only an error's message. */
const allowanceOf = ({ givesJob }: Plan): number => (givesJob ? 1024 : 128) * 1024

/** Also gives the tasks that must run for as long as the job does. Adopted leftovers inherit their job's feed. */
export const connectIo = Effect.fnUntraced(function* (
  entry: Entry,
  tree: Tree,
  log: Log,
  callbacks: Callbacks,
  inherited: Feed | undefined,
): Effect.fn.Return<{ readonly live: Live; readonly tasks: ReadonlyArray<Effect.Effect<unknown>> }> {
  const { plan, layer } = entry
  const tasks: Array<Effect.Effect<unknown>> = []
  const raw = plan.raw && new RawOutput(entry, tree)
  if (raw && plan.raw) tasks.push(raw.followLeader(plan.raw))
  const feed = inherited ?? new Feed(raw ? new Map() : tree.outputs, entry.secrets, plan.transcode, allowanceOf(plan))

  let screen: LiveScreen | undefined
  if (plan.spec.io._tag === "Pty") {
    const answers = yield* Queue.dropping<string>(unreadAnswers)
    const answer = (text: string): Effect.Effect<unknown> => tree.inputs.get(0)?.write(Buffer.from(text)) ?? Effect.void
    screen = new LiveScreen(plan.spec.io, answers, feed.backpressure())
    tasks.push(screen.keepUp, Effect.forever(Effect.flatMap(Queue.take(answers), answer)))
  }

  const { onOutput, onLine, onChunks } = callbacks
  const callbackQueue = (onOutput ?? onLine ?? onChunks) && new ChunkQueue<OutputChunk>(feed.backpressure())
  if (callbackQueue && onChunks) {
    tasks.push(callbackQueue.runInBatches((chunks) => Effect.map(onChunks(chunks), (all) => all.forEach(entry.report))))
  } else if (callbackQueue) {
    tasks.push(
      layer.layerTime.use(callbackQueue.run(deliverToCallbacks(layer.limits.lineBytes, entry.report, callbacks))),
    )
  }

  // A command that is run for its stream has that reader from its first byte, so its result need keep only a little,
  // unless others can join it by its key.
  const cap = plan.maxBuffer ?? layer.limits.streamBytes
  const streams = new Streams(plan.streamed && plan.key === undefined ? Math.min(cap, keptOfStreamed) : cap)
  const reserved = plan.streamed ? [streams.subscribe(["stdout"], feed.backpressure())] : []
  // A keyed job can outlive its first caller, and a subscription that nobody has taken would hold it up for ever.
  const cancel = (): void => reserved.splice(0).forEach((untaken) => untaken && streams.unsubscribe(untaken))
  if (callbacks.readerGone !== undefined) tasks.push(Effect.map(callbacks.readerGone, cancel))

  tree.onDiagnostic(entry.report)
  const needsEveryByte =
    screen !== undefined || callbackQueue !== undefined || plan.log === "kept" || plan.log === "temporary"
  const isOnlyData = (stream: StreamName): boolean =>
    !needsEveryByte && (streams.hasReader(stream) || (stream === "stdout" && plan.needsStdout === true))
  const { textBytes } = layer.limits
  const sinks = { log, textBytes, streams, screen, callbackQueue, isBinary: plan.withBytes === true, isOnlyData }
  const output = new Output(feed, sinks, layer)
  const live: Live = { tree, output, raw, reserved, input: new Input(tree, () => output.touch()) }
  const writable = tree.inputs.has(0) && !raw
  if (writable || !feed.secrets.isEmpty) tasks.push(letPromptsThrough(layer.time, live))
  if (writable && callbacks.stdin !== undefined) tasks.push(feedStdin(entry, live, callbacks.stdin))
  return { live, tasks }
})
