// Carries out a scenario's events, in order.
import { Effect } from "../effect.ts"
import { reveal } from "../model/options.ts"
import type { Entry, Live } from "../job/Entry.ts"
import * as Controls from "../job/io/controls.ts"
import { clicking, type Gesture, pressing, scrolling } from "../job/io/gestures.ts"
import * as Terminal from "../job/io/terminal.ts"
import { quiet } from "../job/wait/silence.ts"
import { waitFor } from "../job/wait/waitFor.ts"
import type { ControlError } from "../model/errors.ts"
import { encodeKey, usualKeyModes } from "../model/keys.ts"
import { maskAcross } from "./masking.ts"
import { dataFrame, type Frame } from "../model/Capture.ts"
import type { Recorder } from "./Recorder.ts"
import type { WaitCondition, ScenarioEvent } from "../model/Scenario.ts"

/** The running job, and its recorder. */
export interface RunningCapture {
  readonly entry: Entry
  readonly live: Live
  readonly recorder: Recorder
}

/** What an event types in a terminal's usual modes, which is where secrets are looked for. */
const typedBy = ({ input = "", keys = [] }: ScenarioEvent): Buffer =>
  Buffer.from(reveal(input) + keys.map((key) => encodeKey(key, usualKeyModes) ?? "").join(""))

const gestureOf = ({ keys, click, scroll }: ScenarioEvent): Gesture | undefined =>
  (keys && pressing(keys)) ?? (click && clicking(click)) ?? (scroll && scrolling(scroll))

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
  private readonly running: RunningCapture
  private readonly events: ReadonlyArray<ScenarioEvent>
  /** What to record in place of an event's input, where that holds some of a secret. */
  private readonly maskedInput: ReadonlyMap<number, Buffer>

  static make(running: RunningCapture, events: ReadonlyArray<ScenarioEvent>): Effect.Effect<Player> {
    const maskedInput = new Map<number, Buffer>()
    const masking = maskAcross(events, typedBy, running.entry.secrets, (index, bytes) => maskedInput.set(index, bytes))
    return Effect.as(masking, new Player(running, events, maskedInput))
  }

  private constructor(
    running: RunningCapture,
    events: ReadonlyArray<ScenarioEvent>,
    maskedInput: ReadonlyMap<number, Buffer>,
  ) {
    this.running = running
    this.events = events
    this.maskedInput = maskedInput
  }

  /** Plays as many events as can happen. Returns true if the job should then be stopped. */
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

  /** Waits, and returns false if the job ends first. */
  private unlessEnded(wait: Effect.Effect<void>): Effect.Effect<boolean> {
    return Effect.raceFirst(Effect.as(wait, true), Effect.as(this.running.entry.state.result, false))
  }

  private until(at: number): Effect.Effect<boolean> {
    const { entry, recorder } = this.running
    return Effect.gen({ self: this }, function* () {
      // A timer can fire early.
      while (recorder.now() < at)
        if (!(yield* this.unlessEnded(entry.layer.time.sleep(at - recorder.now())))) return false
      return true
    })
  }

  /** The job's output is masked, so a secret can only be waited for as its mask. */
  private after({ text, screen, quietMs }: WaitCondition): Effect.Effect<boolean> {
    const { entry, live } = this.running
    return Effect.gen({ self: this }, function* () {
      if (text !== undefined) {
        const { matchCursor } = yield* waitFor(entry, live, { text: entry.redact(text), cursor: this.cursor })
        if (matchCursor === undefined) return false
        this.cursor = matchCursor
      }
      if (screen !== undefined && (yield* waitFor(entry, live, { screen: entry.redact(screen) })).reason !== "text")
        return false
      return quietMs === undefined || (yield* this.unlessEnded(quiet(entry.layer.time, live, quietMs)))
    }).pipe(Effect.orDie)
  }

  /** An action is recorded just before it is done, so that its frame comes before those of its effects. */
  private perform(event: ScenarioEvent): Effect.Effect<void, ControlError> {
    const { entry, live, recorder } = this.running
    const { input, resize, signal, marker, stop = false } = event
    const gesture = gestureOf(event)
    return Effect.gen({ self: this }, function* () {
      // The output that the event has waited for must be in the recording before it.
      if (live.output.callbackQueue !== undefined) yield* live.output.callbackQueue.flushed
      const at = recorder.now()
      if (input !== undefined || gesture !== undefined) {
        const bytes = gesture === undefined ? typedBy(event) : yield* Terminal.bytesOf(entry, live, gesture)
        const shown = this.maskedInput.get(this.reached) ?? bytes
        yield* live.input.write(bytes, () => this.recordEvent(dataFrame(recorder.now(), "input", shown), shown.length))
      } else if (resize !== undefined) {
        if (this.recordEvent({ at, type: "resize", ...resize })) yield* Terminal.resize(entry, live, resize)
      } else if (signal !== undefined) {
        if (this.recordEvent({ at, type: "signal", signal })) yield* Controls.signal(entry, live, signal, {})
      } else if (marker !== undefined) {
        this.recordEvent({ at, type: "marker", label: entry.redact(marker) })
      } else if (recorder.limit === undefined) {
        this.reached++
        this.stopped = stop
      }
    })
  }

  /** Records an event's frame, unless it is too late for the event. A marker needs no running program. */
  private recordEvent(frame: Frame, bytes?: number): boolean {
    const { entry, live, recorder } = this.running
    if ((entry.state.phase._tag !== "Running" && frame.type !== "marker") || !recorder.add(frame, bytes)) return false
    live.output.touch()
    this.reached++
    return true
  }
}
