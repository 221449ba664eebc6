// Connects a tree that has just started to its job's log, screen, callbacks and input.
import { Effect, Queue } from "../../effect.ts"
import { wantsOutput } from "../../command/Callbacks.ts"
import type { Plan } from "../../model/Plan.ts"
import type { Tree } from "../../engine/Engine.ts"
import type { OutputChunk, StreamName } from "../../model/reading.ts"
import { reportFd } from "../../model/session.ts"
import { Feed } from "../../output/Feed.ts"
import type { Log } from "../../output/log/Log.ts"
import { ChunkQueue } from "../../output/ChunkQueue.ts"
import { LiveScreen } from "../../output/screen/LiveScreen.ts"
import { Streams } from "../../output/Streams.ts"
import type { Entry, Live } from "../Entry.ts"
import { prepareForPorts } from "../wait/ports.ts"
import { letPromptsThrough } from "../wait/silence.ts"
import { runCallbacks } from "./callbacks.ts"
import { Input } from "./Input.ts"
import { Output } from "./Output.ts"
import { RawOutput } from "./RawOutput.ts"
import { holdForRemoteReader } from "./remoteReader.ts"
import { sendState, SessionChannel } from "./SessionChannel.ts"
import { feedStdin } from "./stdin.ts"
import { Typed } from "./Typed.ts"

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
  inherited: Feed | undefined,
): Effect.fn.Return<{ readonly live: Live; readonly tasks: ReadonlyArray<Effect.Effect<unknown>> }> {
  const { plan, layer, lineage } = entry
  const { callbacks } = lineage
  const tasks: Array<Effect.Effect<unknown>> = []
  const raw = plan.raw && new RawOutput(entry, tree)
  if (raw && plan.raw) tasks.push(raw.followLeader(plan.raw))
  const session = plan.session?.state && new SessionChannel(tree)
  if (plan.session?.state) tasks.push(sendState(tree, plan.session.state))
  const outputs = new Map(raw ? [] : [...tree.outputs].filter(([fd]) => fd !== reportFd))
  const feed = inherited ?? new Feed(outputs, entry.secrets, plan.transcode, allowanceOf(plan))

  let screen: LiveScreen | undefined
  if (plan.spec.io._tag === "Pty") {
    const answers = yield* Queue.dropping<string>(unreadAnswers)
    const answer = (text: string): Effect.Effect<unknown> => tree.inputs.get(0)?.write(Buffer.from(text)) ?? Effect.void
    screen = new LiveScreen(plan.spec.io, answers, feed.backpressure())
    tasks.push(screen.keepUp, Effect.forever(Effect.flatMap(Queue.take(answers), answer)))
  }

  let callbackQueue: ChunkQueue<OutputChunk> | undefined
  const listen = (): Effect.Effect<never> => runCallbacks(entry, (callbackQueue = new ChunkQueue(feed.backpressure())))
  if (wantsOutput(callbacks)) tasks.push(listen())
  else if (plan.key !== undefined) tasks.push(Effect.flatMap(lineage.listenerComes, listen))

  // A command that is run for its stream has that reader from its first byte, so its result need keep only a little,
  // unless others can join it by its key.
  const cap = plan.maxBuffer ?? layer.limits.streamBytes
  const streams = new Streams(plan.streamed && plan.key === undefined ? Math.min(cap, keptOfStreamed) : cap)
  const reserved = plan.streamed ? [streams.subscribe(["stdout"], feed.backpressure())] : []
  // A keyed job can outlive its first caller, and a subscription that nobody has taken would hold it up for ever.
  const cancel = (): void => reserved.splice(0).forEach((untaken) => untaken && streams.unsubscribe(untaken))
  if (callbacks.readerGone !== undefined) tasks.push(Effect.map(callbacks.readerGone, cancel))

  tree.onDiagnostic(entry.report)
  const needsEveryByte = screen !== undefined || plan.log === "kept" || plan.log === "temporary"
  const isOnlyData = (stream: StreamName): boolean =>
    !needsEveryByte &&
    callbackQueue === undefined &&
    (streams.hasReader(stream) || (stream === "stdout" && plan.needsStdout === true))
  const { textBytes } = layer.limits
  const sinks = {
    log,
    textBytes,
    streams,
    screen,
    callbackQueue: () => callbackQueue,
    isBinary: plan.withBytes === true,
    isOnlyData,
  }
  const output = new Output(feed, sinks, layer)
  const live: Live = {
    tree,
    output,
    raw,
    reserved,
    input: new Input(tree, () => output.touch()),
    typed: new Typed(),
    session,
  }
  if (plan.givesJob === true && plan.spec.client !== undefined) tasks.push(holdForRemoteReader(layer.time, output, cap))
  const writable = tree.inputs.has(0) && !raw
  if (writable || !feed.secrets.isEmpty) tasks.push(letPromptsThrough(layer.time, live))
  if (writable && callbacks.stdin !== undefined) tasks.push(feedStdin(entry, live, callbacks.stdin))
  return { live, tasks: [...tasks, ...prepareForPorts(entry, live)] }
})
