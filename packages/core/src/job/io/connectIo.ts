// Connects a tree that has just started to its job, and forks the chores that last for as long as the manager.
import { Cause, Effect, Queue } from "effect"
import type { Tree } from "../../engine/Engine.ts"
import { Feed } from "../../output/Feed.ts"
import { LiveScreen } from "../../output/screen/LiveScreen.ts"
import type { Log } from "../../output/log/Log.ts"
import { Relay } from "../../output/Relay.ts"
import { Transcript, type TranscriptLimits } from "../../output/text/Transcript.ts"
import { enforceIdleTimeout, enforceTimeout, letPromptsThrough } from "../manager/deadlines.ts"
import type { Entry, Live } from "../Entry.ts"
import { Input } from "./Input.ts"
import { Output } from "./Output.ts"
import { feedStdin } from "./stdin.ts"

/** A program that asks its terminal more than this without reading the answers gets no more. */
const unreadAnswers = 1024

/** `inherited` is the feed of the job whose leftovers these are. */
export const attend = Effect.fnUntraced(function* (
  entry: Entry,
  tree: Tree,
  log: Log,
  limits: TranscriptLimits,
  inherited?: Feed,
): Effect.fn.Return<Live> {
  const { spec, secrets, transcode, onOutput, stdin, idleTimeout } = entry.plan
  const feed = inherited ?? new Feed(tree.outputs, secrets, transcode)
  // An heir takes over the feed, and must not be held up by this job's readers.
  const slowedBy = (reader: object) => (behind: boolean) => feed.setBehind(reader, behind && !entry.bequeathed)
  const chores: Array<Effect.Effect<unknown>> = []

  let screen: LiveScreen | undefined
  if (spec.io._tag === "Pty") {
    const answers = yield* Queue.dropping<string>(unreadAnswers)
    const answer = (text: string): Effect.Effect<unknown> => tree.inputs.get(0)?.write(Buffer.from(text)) ?? Effect.void
    screen = new LiveScreen(spec.io, answers, slowedBy(answers))
    chores.push(screen.keepUp, Effect.forever(Effect.flatMap(Queue.take(answers), answer)))
  }

  let relay: Relay | undefined
  if (onOutput !== undefined) {
    relay = new Relay(slowedBy(onOutput))
    const report = (cause: Cause.Cause<never>): Effect.Effect<void> =>
      Effect.sync(() => entry.report(`onOutput failed: ${String(Cause.squash(cause))}`))
    chores.push(relay.run((chunk) => Effect.suspend(() => onOutput(chunk)).pipe(Effect.catchCause(report))))
  }

  tree.onDiagnostic(entry.report)
  const output = new Output(feed, { log, transcript: new Transcript(limits), screen, relay }, entry.now)
  const live: Live = { tree, output, input: new Input(tree, () => output.touch()) }
  entry.live = live
  entry.deadline = entry.now() + entry.plan.timeout

  const writable = tree.inputs.has(0)
  chores.push(enforceTimeout(entry))
  if (idleTimeout < Infinity) chores.push(enforceIdleTimeout(entry, live))
  if (writable || !feed.secrets.isEmpty) chores.push(letPromptsThrough(entry, live))
  if (writable && stdin !== undefined) chores.push(feedStdin(entry, live, stdin))
  for (const chore of chores) yield* Effect.forkChild(chore, { startImmediately: true })
  return live
})
