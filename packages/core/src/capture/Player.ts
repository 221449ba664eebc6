// Carries out a scenario's events, in order.
import { Deferred, Effect } from "effect"
import { reveal } from "../model/options.ts"
import { silence } from "../job/manager/deadlines.ts"
import type { Entry, Live } from "../job/Entry.ts"
import type { ControlError, Job } from "../client/Job.ts"
import { encodeKey } from "../model/keys.ts"
import { maskPieces } from "./masking.ts"
import { dataFrame, type Frame } from "../model/Capture.ts"
import type { Recorder } from "./Recorder.ts"
import type { Condition, ScenarioEvent } from "../model/Scenario.ts"

/** The running job, from outside and inside, and its recorder. */
export interface Stage {
  readonly job: Job
  readonly entry: Entry
  readonly live: Live
  readonly recorder: Recorder
}

const typedBy = ({ input = "", keys = [] }: ScenarioEvent, applicationCursor: boolean): Buffer =>
  Buffer.from(reveal(input) + keys.map((key) => encodeKey(key, applicationCursor)).join(""))

const cameTooLate = (error: ControlError): boolean =>
  error._tag === "JobEnded" || (error._tag === "Refused" && error.reason === "InputClosed")

export class Player {
  /** How many events have happened. */
  reached = 0
  /** Whether an event has asked for the stop. */
  stopped = false
  /** Why an event could not be carried out. */
  failure: string | undefined
  /** Where the last `text` was found. */
  private cursor = 0
  private readonly stage: Stage
  private readonly events: ReadonlyArray<ScenarioEvent>
  /** What to record in place of an event's input, where that holds some of a secret. */
  private readonly masked: ReadonlyArray<Buffer | undefined>

  constructor(stage: Stage, events: ReadonlyArray<ScenarioEvent>) {
    this.stage = stage
    this.events = events
    const typed = events.map((event) => typedBy(event, false))
    this.masked = maskPieces(typed, stage.entry.plan.secrets).map((piece, i) =>
      piece === typed[i] ? undefined : piece,
    )
  }

  /** Plays as many events as can happen, and says whether the job is now to be stopped. */
  get play(): Effect.Effect<boolean> {
    return Effect.gen({ self: this }, function* () {
      for (const event of this.events) {
        const index = this.reached
        if ((yield* this.until(event.at ?? 0)) && (yield* this.after(event.after ?? {}))) yield* this.perform(event)
        if (this.reached === index || this.stopped) break
      }
      return this.stopped
    }).pipe(
      Effect.catch((error) => {
        if (!cameTooLate(error)) this.failure = `An event failed, which ended the capture. ${error.message}`
        return Effect.succeed(this.failure !== undefined)
      }),
    )
  }

  /** Says whether the wait was over before the job was. */
  private beforeEnd(wait: Effect.Effect<void>): Effect.Effect<boolean> {
    return Effect.raceFirst(Effect.as(wait, true), Effect.as(Deferred.await(this.stage.entry.ended), false))
  }

  private until(at: number): Effect.Effect<boolean> {
    const { entry, recorder } = this.stage
    return Effect.gen({ self: this }, function* () {
      // A timer can fire early.
      while (recorder.now() < at) if (!(yield* this.beforeEnd(entry.sleep(at - recorder.now())))) return false
      return true
    })
  }

  /** The job's output is masked, so a secret can only be waited for as its mask. */
  private after({ text, screen, quietMs }: Condition): Effect.Effect<boolean> {
    const { job, entry, live } = this.stage
    return Effect.gen({ self: this }, function* () {
      if (text !== undefined) {
        const { matchCursor } = yield* job.waitFor({ text: entry.redact(text), cursor: this.cursor })
        if (matchCursor === undefined) return false
        this.cursor = matchCursor
      }
      if (screen !== undefined && (yield* job.waitFor({ screen: entry.redact(screen) })).reason !== "text") return false
      if (quietMs === undefined) return true
      const since = entry.now()
      return yield* this.beforeEnd(silence(entry, live, quietMs, () => Math.max(since, live.output.lastActivityAt)))
    }).pipe(Effect.orDie)
  }

  /** An action is recorded just before it is done, so that its frame comes before those of its effects. */
  private perform(event: ScenarioEvent): Effect.Effect<void, ControlError> {
    const { job, entry, live, recorder } = this.stage
    const { input, keys, resize, signal, marker, stop = false } = event
    return Effect.gen({ self: this }, function* () {
      // The output that the event has waited for must be in the recording before it.
      if (live.output.relay !== undefined) yield* live.output.relay.flushed
      const at = recorder.now()
      if (input !== undefined || keys !== undefined) {
        const bytes = typedBy(event, keys !== undefined && (yield* this.applicationCursor))
        const shown = this.masked[this.reached] ?? bytes
        yield* live.input.write(bytes, () => this.note(dataFrame(recorder.now(), "input", shown), shown.length))
      } else if (resize !== undefined) {
        if (this.note({ at, type: "resize", ...resize })) yield* job.resize(resize)
      } else if (signal !== undefined) {
        if (this.note({ at, type: "signal", signal })) yield* job.signal(signal)
      } else if (marker !== undefined) {
        this.note({ at, type: "marker", label: entry.redact(marker) })
      } else if (recorder.limit === undefined) {
        this.reached++
        this.stopped = stop
      }
    })
  }

  /** Records an event's frame, unless it is too late for the event. A marker needs no running program. */
  private note(frame: Frame, bytes?: number): boolean {
    const { entry, live, recorder } = this.stage
    if ((entry.state._tag !== "Running" && frame.type !== "marker") || !recorder.add(frame, bytes)) return false
    live.output.touch()
    this.reached++
    return true
  }

  private get applicationCursor(): Effect.Effect<boolean> {
    const mode = this.stage.live.output.screen?.use(({ terminal }) => Effect.succeed(terminal.modes))
    return mode === undefined ? Effect.succeed(false) : Effect.map(mode, (modes) => modes.applicationCursorKeysMode)
  }
}
