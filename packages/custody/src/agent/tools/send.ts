// Sends the model's text and keys, so that a line editor takes them as they are meant.
import { Effect } from "../../effect.ts"
import type { Job } from "../../Job.ts"
import type { ControlError } from "../../model/errors.ts"
import { ToolError, type ToolFailure } from "../host.ts"
import type { ReadPosition } from "../TerminalStates.ts"
import { asTerminalInput, type Keystrokes } from "../typing.ts"

/** The only keys that work on a job without a PTY, and what each does there. */
export const onPipes = new Map<string, (job: Job) => Effect.Effect<void, ControlError>>([
  ["Enter", (job) => job.write("\n")],
  ["Ctrl+C", (job) => job.signal("SIGINT")],
  ["Ctrl+D", (job) => job.endInput],
])

export const sendToPipe = (job: Job, { text = "", keys = [] }: Keystrokes): Effect.Effect<void, ToolFailure> =>
  Effect.andThen(
    text === "" ? Effect.void : job.write(text),
    Effect.forEach(keys, (key) => onPipes.get(key)?.(job) ?? Effect.void, { discard: true }),
  )

/** Whether the program has taken all input so far within this many milliseconds. If that cannot be told, quiet counts. */
const catchesUp = (job: Job, timeout: number): Effect.Effect<boolean, ToolFailure> =>
  job.waitFor({ input: true, timeout }).pipe(
    Effect.catchTag("Unavailable", () => job.waitFor({ quiet: 50, timeout })),
    Effect.map(({ reason }) => reason !== "timeout"),
  )

/** A line editor would complete at a tab. That is meant only at the end of a lone line, or among other controls. */
const hasTabsAsText = (text: string): boolean => text.includes("\t") && !/^[^\t\r]*\t+\r?$|[^\P{Cc}\t\r]/u.test(text)

/** Each piece costs a wait of some 30 ms. So many lines are a file's text, and not commands. */
const mostPieces = 100

/**
 * A line may start the program that is to read the next, so each is sent by itself. In a long text, lines that are alike
 * in having tabs go together.
 */
const piecesOf = (text: string): ReadonlyArray<string> => {
  const lines = text.split(/(?<=\r)/)
  const pieces: Array<Array<string>> = []
  for (const line of lines) {
    const last = lines.length > mostPieces && pieces.length >= 10 ? pieces.at(-1) : undefined
    if (last !== undefined && last[0]?.includes("\t") === line.includes("\t")) last.push(line)
    else pieces.push([line])
  }
  return pieces.map((lines) => lines.join(""))
}

/** A line editor draws a paste twice, from the start of the prompt's line. So the next reply has to begin there. */
const showPromptAgain = Effect.fnUntraced(function* (
  job: Job,
  position: ReadPosition,
): Effect.fn.Return<void, ToolFailure> {
  const cursor = Math.max(0, position.shown - 1024)
  const { data } = yield* job.read({ cursor, maxBytes: 1024 })
  position.shown = cursor + data.subarray(0, position.shown - cursor).lastIndexOf(0x0a) + 1
})

const tooBusy = (sent: string): ToolError => {
  const lines = sent.split("\r").length - 1
  const what =
    lines === 0 ? "Nothing was sent." : `Only the first ${lines === 1 ? "line was" : `${lines} lines were`} sent.`
  const message = `${what} The program is busy, and tabs cannot be typed ahead. Wait for its prompt, and send the rest.`
  return new ToolError({ message })
}

/** A shell shows a line for these keys that the model has not typed. */
const recalling = new Set(["Up", "Down", "Tab", "Ctrl+P", "Ctrl+N"])

export const sendToTerminal = Effect.fnUntraced(function* (
  job: Job,
  position: ReadPosition,
  { text: given = "", keys = [] }: Keystrokes,
): Effect.fn.Return<void, ToolFailure> {
  const text = asTerminalInput(given)
  const recalls =
    !text.includes("\r") &&
    keys.length > 1 &&
    keys.at(-1) === "Enter" &&
    keys.slice(0, -1).every((key) => recalling.has(key))
  // In a full-screen program, a tab may lead to the next field.
  const isEditingLine = (recalls || hasTabsAsText(text)) && !(yield* job.screen).alternate
  const pastes = isEditingLine && hasTabsAsText(text)

  // What arrives while a line editor has the terminal is not translated for the next program, which would get a carriage
  // return for Enter, and no end of input for Ctrl+D. A program that is busy has left that mode.
  let isBusy = false
  const letCatchUp = Effect.gen(function* () {
    isBusy ||= !(yield* catchesUp(job, 500))
  })
  const pieces = piecesOf(text)
  for (const [index, piece] of pieces.entries()) {
    const pasted = pastes && piece.includes("\t") ? piece.replace(/\r$/, "") : ""
    if (pasted !== "") {
      if (!(yield* catchesUp(job, 5000))) return yield* tooBusy(pieces.slice(0, index).join(""))
      if (index === 0) yield* showPromptAgain(job, position)
      yield* job.paste(pasted)
    } else if (index > 0 && index < mostPieces) yield* letCatchUp
    yield* job.press(Array.from(piece.slice(pasted.length)))
  }
  if (keys.length === 0) return
  if (text.includes("\r")) yield* letCatchUp
  if (!recalls || !isEditingLine) return yield* job.press(keys)
  // The recalled line is an echo too, so a wait looks only at what follows it.
  yield* Effect.andThen(job.press(keys.slice(0, -1)), letCatchUp)
  position.searchFrom = (yield* job.info).cursor
  yield* job.press("Enter")
})
