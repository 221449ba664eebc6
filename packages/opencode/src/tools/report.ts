// Waiting on a terminal, and telling the model what is new there. The state always comes first, and output last, so
// that a program cannot write its own verdict.
import { Effect, Schema } from "effect"
import type { Job, Waited, WaitOptions } from "effect-custody"
import type { HostError, ToolResult } from "../host.ts"
import { between } from "../options.ts"
import { takeNotice } from "../sessions.ts"
import { aftermathOf, labelOf, stateOf } from "../wording.ts"
import { type ToolContext, field, Milliseconds, showProgress } from "./tool.ts"

const defaultTimeout = 60_000

export const conditions = {
  text: field(Schema.NonEmptyString, "Until new output holds this literal text"),
  port: field(between(0, 65_535), "Until it listens on this TCP port; 0 for any"),
  prompt: field(Schema.Boolean, "Until it waits for input"),
  quiet: field(Milliseconds, "Until it has been silent for this many ms"),
  timeout: field(Milliseconds, `Give up after this many ms (default ${defaultTimeout}). The terminal keeps running.`),
}

const Conditions = Schema.Struct(conditions)
type Conditions = typeof Conditions.Type

export const wait = field(Conditions, "Then wait for the first of these, or the end; {} waits for the end")

/** The state of a terminal, with `body` as the last part. */
export const reportWith = Effect.fnUntraced(function* (
  job: Job,
  { terminals }: ToolContext,
  {
    info,
    remark,
    body,
    truncated = false,
  }: Pick<Waited, "info"> & { remark?: string; body: string; truncated?: boolean },
): Effect.fn.Return<ToolResult> {
  const isNews = info.status !== "running" && (yield* takeNotice(terminals, info.id))
  const aftermath = isNews ? aftermathOf(yield* job.wait) : []
  const state = [`${labelOf(info)} ${stateOf(info)}.`, remark, ...aftermath].filter(Boolean).join(" ")
  return { content: `${state}\n${body}`, metadata: { terminal: info.id, truncated } }
})

/** The state, and the output that has not been shown yet. A full-screen program's is its screen. */
export const report = Effect.fnUntraced(function* (
  job: Job,
  context: ToolContext,
  remark = "",
): Effect.fn.Return<ToolResult, HostError> {
  const place = context.cursors.of(yield* job.info)
  const { info, output, omittedBytes, cursor } = yield* job.waitFor({ cursor: place.shown, timeout: 0 })
  const screen = info.pty && cursor > place.shown ? yield* job.screen : undefined
  place.shown = Math.max(place.shown, cursor)
  if (screen?.alternate === true)
    return yield* reportWith(job, context, { info, remark, body: `Screen:\n${screen.text}` })
  const truncated = omittedBytes > 0
  const heading = truncated ? "New output (cut; terminal_read can search all of it):" : "New output:"
  const body = output.trim() === "" ? "No new output." : `${heading}\n${output}`
  return yield* reportWith(job, context, { info, remark, body, truncated })
})

const remarkOn = ({ reason, port, info }: Waited, { text, timeout = defaultTimeout }: Conditions): string => {
  switch (reason) {
    case "text":
      return "The text appeared."
    case "port":
      return `It listens on port ${port}.`
    case "url":
      return "It answers."
    case "input":
      return "It waits for input: answer with terminal_write."
    case "quiet":
      return "It has gone quiet."
    case "ended":
      return text === undefined ? "" : "The text did not appear."
    case "timeout":
      return info.status === "running" ? `Gave up waiting after ${timeout} ms. Wait again, or use terminal_stop.` : ""
  }
}

/** Waits for the first condition, and reports. */
export const waitAndReport = Effect.fnUntraced(function* (job: Job, context: ToolContext, wanted: Conditions) {
  const { text, port, prompt, quiet, timeout = defaultTimeout } = wanted
  const place = context.cursors.of(yield* job.info)
  const options: WaitOptions = { text, port: port === 0 ? "any" : port, input: prompt, quiet, timeout }
  yield* showProgress(job, context.call)
  const waited = yield* job.waitFor({ ...options, cursor: place.sought })
  const result = yield* report(job, context, remarkOn(waited, wanted))
  // What followed a match may be the very text that the next wait is for.
  place.sought = waited.matchCursor ?? place.shown
  return result
}, Effect.scoped)

/** Reports what comes at once. The model did not ask to see it, so a wait for text in it still succeeds. */
export const glimpse = (job: Job, context: ToolContext, advice: string): Effect.Effect<ToolResult, HostError> =>
  Effect.flatMap(job.waitFor({ quiet: "250 millis", timeout: "1 second" }), ({ info }) =>
    report(job, context, info.status === "running" ? advice : ""),
  )
