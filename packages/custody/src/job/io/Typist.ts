// Sends a person's keys to a job. A line that the program hides is masked in all later output, before its Enter is sent.
import { Effect, Semaphore } from "../../effect.ts"
import type { Terminal } from "../../engine/Engine.ts"
import type { Refused } from "../../model/errors.ts"
import type { Emulator } from "../../output/screen/emulator.ts"
import type { Entry, Live } from "../Entry.ts"
import { wantsInput } from "../wait/prompt.ts"
import { silence } from "../wait/silence.ts"
import { send } from "./controls.ts"
import { withEmulator } from "./terminal.ts"
import { TypedLine } from "./TypedLine.ts"

/** Return, newline and end-of-file. */
const endsLine = (byte: number): boolean => byte === 0x0d || byte === 0x0a || byte === 0x04

/** A shorter secret would also be found in other text, and the masks there would reveal it. */
const isLongEnough = (text: string): boolean => Array.from(text.trim()).length >= 4

/** How many milliseconds Enter waits for a program to show the line, if the program stays silent. */
const still = 100
/** How many milliseconds it waits at the most. */
const patience = 2000
/** How much of the newest output can hold a prompt. */
const freshBytes = 2048
/** How many rows above the cursor's can hold the stars of a prompt that is drawn in a frame. */
const rowsAbove = 3

const stars = /[*•●▪∙·]+/g
const question = /[:?：？]\s*$/
const namesSecret = /pass(?:word|phrase|code)|secret|token|\bpin\b|api.?key/i
const shellPrompt = /[$#%>❯]\s*$/

/** The text before the cursor, with the rows above it first. */
const beforeCursor = ({ terminal: { buffer } }: Emulator): ReadonlyArray<string> => {
  const { baseY, cursorX, cursorY } = buffer.active
  let text = ""
  for (let y = Math.max(0, cursorY - rowsAbove); y <= cursorY; y++) {
    const row = buffer.active.getLine(baseY + y)
    text += `${row?.isWrapped ? "" : "\n"}${row?.translateToString(false, 0, y === cursorY ? cursorX : undefined) ?? ""}`
  }
  return text.split("\n")
}

const shows = (emulator: Emulator, line: string): boolean =>
  beforeCursor(emulator).join("").trimEnd().endsWith(line.trimEnd().slice(-3))

/** Which readings of a line that is not shown are hidden on purpose. */
const hiddenOn = (emulator: Emulator, readings: ReadonlyArray<string>): ReadonlyArray<string> => {
  const rows = beforeCursor(emulator)
  const [row = "", newest = ""] = [rows.at(-1), readings.at(-1)]
  const runs = Array.from(rows.join("\n").matchAll(stars), ([run]) => run.length)
  const starred = readings.filter((reading) => runs.includes(Array.from(reading).length))
  // In a full-screen program most keys are commands, which it does not show either.
  const asks =
    emulator.terminal.buffer.active.type === "alternate"
      ? question.test(row) && namesSecret.test(row)
      : question.test(row) || (namesSecret.test(row) && !shellPrompt.test(row))
  return [...starred, ...(asks && !newest.includes("\t") ? [newest] : [])]
}

const ofJobs = new WeakMap<Live, Typist>()

/** A job has one `Typist`, whoever types. */
export class Typist {
  private readonly typing = Semaphore.makeUnsafe(1)
  private readonly line = new TypedLine()
  /** The end of the job's log when the last key of a line was sent. */
  private sentAt = 0
  /** The newest of the output that `line` has not been given. */
  private fresh: string
  private readonly entry: Entry
  private readonly live: Live

  private constructor(entry: Entry, live: Live) {
    this.entry = entry
    this.live = live
    this.fresh = live.output.log.newest(0, freshBytes)
    live.output.onOutput = (bytes) => {
      this.fresh = (this.fresh + bytes.toString("utf8", bytes.length - freshBytes)).slice(-freshBytes)
    }
  }

  static of(entry: Entry, live: Live): Typist {
    const typist = ofJobs.get(live) ?? new Typist(entry, live)
    ofJobs.set(live, typist)
    return typist
  }

  type(bytes: Uint8Array): Effect.Effect<void, Refused> {
    const { terminal } = this.live.tree
    if (terminal === undefined) return this.typing.withPermit(Effect.suspend(() => send(this.live, bytes)))
    return this.typing.withPermit(bytes.some(endsLine) ? this.typeLines(bytes, terminal) : this.typeInLine(bytes))
  }

  private typeInLine(bytes: Uint8Array): Effect.Effect<void, Refused> {
    return Effect.suspend(() => {
      if (bytes.length === 0) return Effect.void
      this.noteKeys(bytes)
      return send(this.live, bytes)
    })
  }

  private typeLines(bytes: Uint8Array, terminal: Terminal): Effect.Effect<void, Refused> {
    return Effect.gen({ self: this }, function* () {
      const { live, line } = this
      const [first, last] = [bytes.findIndex(endsLine), bytes.findLastIndex(endsLine)]
      yield* this.typeInLine(bytes.subarray(0, first))
      this.noteOutput()
      let secrets: ReadonlyArray<string> = []
      if ((last > first || isLongEnough(line.text)) && !(yield* terminal.echoes)) {
        // Only the kernel is known to hide the further lines of a paste. A program has not yet asked for them.
        const further = Buffer.from(bytes.subarray(first, last))
          .toString()
          .split(/[\r\n\x04]/)
        secrets = (yield* terminal.canonical) ? [...line.readings, ...further] : yield* this.hiddenByProgram
      }
      line.clear()
      for (const secret of secrets.filter(isLongEnough)) yield* live.output.feed.masking.addSecret(secret)
      line.typed(bytes.subarray(last + 1))
      yield* send(live, bytes.subarray(first))
    })
  }

  private noteKeys(bytes: Uint8Array): void {
    this.noteOutput()
    this.line.typed(bytes)
    this.sentAt = this.live.output.log.size
  }

  private noteOutput(): void {
    this.line.printed(this.fresh)
    this.fresh = ""
  }

  /** In raw mode a program does its own echoing, so only its screen tells. */
  private get hiddenByProgram(): Effect.Effect<ReadonlyArray<string>, Refused> {
    return Effect.gen({ self: this }, function* () {
      const { live, line } = this
      const { output } = live
      const { time } = this.entry.layer
      if (!isLongEnough(line.text)) return []
      const isShown = withEmulator(live, (emulator) => Effect.succeed(shows(emulator, line.text)))
      const silent = silence(time, live, still, () => output.lastActivityAt)
      const answered = output.changed.until(() => output.log.size > this.sentAt)
      // Once the program reads again, it has shown all that it is going to.
      const settled = Effect.raceFirst(answered, silent).pipe(
        Effect.andThen(isShown),
        Effect.flatMap((isShown) => (isShown ? Effect.void : Effect.catch(wantsInput(live), () => silent))),
      )
      yield* Effect.raceFirst(settled, time.sleep(patience))
      this.noteOutput()
      return yield* withEmulator(live, (emulator) =>
        Effect.succeed(shows(emulator, line.text) ? [] : hiddenOn(emulator, line.readings)),
      )
    })
  }
}
