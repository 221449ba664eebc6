// Tells the model what is new in a terminal. The state always comes first, and output last, so that a program
// cannot forge its own status.
import { Effect } from "../../effect.ts"
import type { Job } from "../../Job.ts"
import type { JobInfo } from "../../model/Result.ts"
import type { Screen } from "../../model/Screen.ts"
import { AgentSession, type ToolFailure } from "../host.ts"
import { takeNotice } from "../notices.ts"
import { endingFacts, type Reply, textOf } from "../Reply.ts"
import type { ReadPosition } from "../TerminalStates.ts"
import { describeLeftovers, headLength, labelOf, longestUncut, shorten, stateOf } from "../describe.ts"
import { ToolContext } from "../ToolContext.ts"
import type { Refused } from "../../model/errors.ts"

/** Some of a terminal's output, under a line that says what it is. */
export interface Excerpt {
  readonly heading: string
  readonly output?: string
  readonly truncated?: boolean
}

/** A terminal's state at one moment, and the output to show with it. */
export interface OutputReport extends Excerpt {
  readonly info: JobInfo
}

/** Makes one excerpt of several. */
export const together = (first: Excerpt, ...rest: ReadonlyArray<Excerpt>): Excerpt => ({
  heading: first.heading,
  output: [first.output, ...rest.map(textOf)].filter(Boolean).join("\n"),
})

/** The rows that differ from those shown last, each with its number, or else the whole screen if that is shorter. */
export const screenOf = ({ lines, text, cursor }: Screen, before?: ReadonlyArray<string>): Excerpt => {
  const where = `cursor at row ${cursor.row + 1}, column ${cursor.col + 1}`
  const all = { heading: `Screen (${where}):`, output: text }
  if (before === undefined) return all
  const changed = Array.from({ length: Math.max(lines.length, before.length) }, (_, row) => lines[row] ?? "").flatMap(
    (line, row) => (line === (before[row] ?? "") ? [] : [`${row + 1}: ${line}`]),
  )
  if (changed.length === 0) return { heading: `The screen's text is unchanged (${where}).` }
  const output = changed.join("\n")
  return output.length < text.length ? { heading: `Rows that changed (${where}):`, output } : all
}

/** The screen of a full-screen program, whose log is unreadable. Any other job has none. */
export const fullScreenOf = (job: Job, { pty }: JobInfo): Effect.Effect<Screen | undefined, Refused> =>
  pty ? Effect.map(job.screen, (screen) => (screen.alternate ? screen : undefined)) : Effect.undefined

const newOutput = Effect.fnUntraced(function* (
  job: Job,
  position: ReadPosition,
): Effect.fn.Return<OutputReport, ToolFailure> {
  const { info, output, omittedBytes, cursor } = yield* job.waitFor({ cursor: position.shown, timeout: 0 })
  const nothing = { info, heading: "No new output.", truncated: false }
  if (cursor <= position.shown) return nothing
  const screen = yield* fullScreenOf(job, info)
  const before = position.rows
  position.shown = Math.max(position.shown, cursor)
  position.rows = screen?.lines
  if (screen !== undefined) return { info, ...screenOf(screen, before), truncated: false }
  if (output.trim() === "") return nothing

  const truncated = omittedBytes > 0 || output.length > longestUncut
  const log = info.logPath === undefined ? "" : `; log: ${info.logPath}`
  const heading = truncated ? `New output (cut; terminal_read can search all of it${log}):` : "New output:"
  return { info, heading, output: shorten(output), truncated }
})

/** The end of what a terminal wrote before a restart. The model may have seen all of that, or none. */
const outputBeforeRestart = Effect.fnUntraced(function* (
  job: Job,
  cursor: number,
): Effect.fn.Return<Excerpt, ToolFailure> {
  const screen = yield* fullScreenOf(job, yield* job.info)
  if (screen !== undefined) return screenOf(screen)
  const from = Math.max(0, cursor - headLength)
  const { text } = yield* job.read({ cursor: from, maxBytes: Math.max(4, cursor - from) })
  const heading = "The end of its output from before a restart (terminal_read with tail or search has more):"
  return { heading, output: text.trimEnd().split("\n").slice(-5).join("\n") }
})

/** Gives the output that the session has not been shown yet, and marks it as shown. */
export const takeUnread = Effect.fnUntraced(function* (
  job: Job,
): Effect.fn.Return<OutputReport, ToolFailure, AgentSession | ToolContext> {
  const position = (yield* ToolContext).states.positionOf(yield* job.info, (yield* AgentSession).id)
  const { restartCursor } = position
  const unread = yield* newOutput(job, position)
  position.restartCursor = 0
  // A full screen that has just been shown needs no reminder.
  if (restartCursor === 0 || position.rows !== undefined) return unread
  return { ...unread, ...together(yield* outputBeforeRestart(job, restartCursor), unread) }
})

/** The sentence that tells the model how it will learn of an ending. */
export const endingAdvice = ({ settings }: ToolContext["Service"]): string =>
  settings.wakes ? "You will be notified when it ends." : "Its ending will be noted in a later result."

/** Makes a reply of the terminal's state, a remark, and then its output. */
export const reportOn = Effect.fnUntraced(function* (
  job: Job,
  { info, heading, ...shown }: OutputReport,
  remark: string = "",
): Effect.fn.Return<Reply, never, ToolContext> {
  const isUnreported = info.status !== "running" && (yield* takeNotice(info.id))
  const leftoverNotes = isUnreported ? describeLeftovers(yield* job.wait) : []
  const state = [`${labelOf(info)} ${stateOf(info)}.`, remark, ...leftoverNotes].filter(Boolean).join(" ")
  return { heading: `${state}\n${heading}`, ...shown, facts: { id: info.id, ...endingFacts(info) }, job: info }
})

export const report = (job: Job, remark?: string): Effect.Effect<Reply, ToolFailure, AgentSession | ToolContext> =>
  Effect.flatMap(takeUnread(job), (output) => reportOn(job, output, remark))
