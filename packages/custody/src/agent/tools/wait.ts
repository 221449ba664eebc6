// Waits on a terminal, either during the call or in the background. A background wait wakes the session.
import { Effect, FiberMap } from "../../effect.ts"
import type { Job } from "../../Job.ts"
import { portOfUrl, type Waited } from "../../model/waiting.ts"
import { AgentSession, type ToolFailure } from "../host.ts"
import type { Reply } from "../Reply.ts"
import type { ReadPosition } from "../TerminalStates.ts"
import { labelOf, messageAbout } from "../describe.ts"
import { ToolContext } from "../ToolContext.ts"
import { waitsForInput } from "./activity.ts"
import { type Conditions, defaultTimeout } from "./conditions.ts"
import { report } from "./report.ts"
import { asRegExp } from "./searchLog.ts"
import { mayOutlastCall, showProgress, type ToolServices } from "./tool.ts"

const notItsPort =
  "The URL was not requested, since this terminal does not listen on its port. For another's port, such as a container's, run curl."

const describeOutcome = (
  { reason, match, port, hint, info }: Waited,
  { text, timeout = defaultTimeout }: Conditions,
): string => {
  switch (reason) {
    case "text":
      return typeof text === "string" ? "The text appeared." : `The text ${JSON.stringify(match)} appeared.`
    case "port":
      return `It listens on port ${port}.`
    case "url":
      return "The URL answers."
    case "input":
      return waitsForInput
    case "quiet":
      return "It has gone quiet."
    case "ended":
      return text === undefined ? "" : "The text did not appear."
    case "timeout":
      if (info.status !== "running") return ""
      return [`Gave up waiting after ${timeout} ms.`, hint, ...info.diagnostics, "Wait again, or use terminal_stop."]
        .filter(Boolean)
        .join(" ")
  }
}

const whyNoAnswer = Effect.fnUntraced(function* (job: Job, url: string): Effect.fn.Return<string, ToolFailure> {
  const { urlStatus, info } = yield* job.waitFor({ url, timeout: 0 })
  if (info.diagnostics.some((diagnostic) => typeof urlStatus === "string" && diagnostic.includes(urlStatus))) return ""
  if (urlStatus === undefined) return "It has not answered the request for the URL."
  return typeof urlStatus === "number"
    ? `The URL answers with status ${urlStatus}.`
    : `The request fails with ${urlStatus}.`
})

const whyNoText = Effect.fnUntraced(function* (
  job: Job,
  text: NonNullable<Conditions["text"]>,
  cursor: number,
): Effect.fn.Return<string | undefined, ToolFailure> {
  if ((yield* job.waitFor({ text, cursor, timeout: 0 })).reason === "text")
    return "The text is there only as the echo of your input."
  const isPattern = [text].flat().some((one) => asRegExp(one) !== undefined)
  return isPattern ? "The text is literal, and no regex. For one of several texts, give a list." : undefined
})

/**
 * The echo of input is no match. The host sends a URL's requests itself, outside any sandbox and without permission, so
 * it sends none until the terminal listens on that URL's port. After a timeout, `hint` has the likely causes.
 */
const waitFor = Effect.fnUntraced(function* (
  job: Job,
  { text, port, url, prompt, quiet, timeout = Infinity }: Conditions,
  cursor: number,
): Effect.fn.Return<Waited, ToolFailure> {
  const others = job
    .expect({ text, port: port === 0 ? "any" : port, prompt, quiet, timeout, cursor })
    .pipe(Effect.catchTag("WaitFailed", ({ waited }) => Effect.succeed(waited)))
  let listens = false
  const answered = Effect.gen(function* () {
    listens = url !== undefined && (yield* job.waitFor({ port: portOfUrl(new URL(url)) })).reason === "port"
    const waited = listens ? yield* job.waitFor({ url, cursor }) : undefined
    // The other wait reports an ending, since it also knows whether a text came first.
    return waited?.reason === "url" ? waited : yield* Effect.never
  })
  const waited: Waited = yield* Effect.raceFirst(others, answered)
  if (waited.reason !== "timeout") return waited
  const hints = [
    url && (listens ? yield* whyNoAnswer(job, url) : notItsPort),
    text && (yield* whyNoText(job, text, cursor)),
    !listens && waited.hint,
  ]
  return { ...waited, hint: hints.filter(Boolean).join(" ") }
})

/**
 * Waits in the background, and wakes the session with the outcome. It has no timeout unless one is given. If the
 * terminal ends first it says nothing, since the ending has a notice of its own.
 */
const waitInBackground = Effect.fnUntraced(
  function* (job: Job, wanted: Conditions, cursor: number, position: ReadPosition) {
    const { wake } = yield* ToolContext
    const { id: session } = yield* AgentSession
    const tell = Effect.fnUntraced(function* (remark: string) {
      const info = yield* job.info
      const { text: tail } = yield* job.tail(20)
      const description = `Terminal ${labelOf(info)}: ${remark}`
      const text = messageAbout(info, description, {
        "Last output (terminal_read has more)": tail.slice(-2000).toWellFormed(),
      })
      yield* wake({ session, text, description, resume: true })
    })
    yield* Effect.matchEffect(waitFor(job, wanted, cursor), {
      onFailure: ({ message }) => tell(`The wait failed. ${message}`),
      onSuccess: (waited) => {
        position.searchFrom = Math.max(position.searchFrom, waited.matchCursor ?? 0)
        return waited.info.status === "running"
          ? tell(describeOutcome(waited, { ...wanted, ...(waited.match !== undefined && { text: [waited.match] }) }))
          : Effect.void
      },
    })
  },
  Effect.ignore({ log: "Warn" }),
)

/** Waits for the first condition, and reports. With `from: "now"`, text counts from the cursor `since`. */
export const waitAndReport = Effect.fnUntraced(function* (
  job: Job,
  wanted: Conditions & { readonly from?: "now" },
  since: number = 0,
): Effect.fn.Return<Reply, ToolFailure, ToolServices> {
  const { states, controls, backgroundWaits, settings } = yield* ToolContext
  const session = yield* AgentSession
  if (wanted.background === true) yield* mayOutlastCall
  const position = states.positionOf(yield* job.info, session.id)
  const { shown } = position
  const cursor = wanted.from === "now" ? since : position.searchFrom
  const timeout =
    wanted.background === true ? 0 : Math.min(wanted.timeout ?? defaultTimeout, settings.longestCall ?? Infinity)
  const key = `${session.id} ${job.id}`
  const replacing = Effect.map(FiberMap.has(backgroundWaits, key), (has) =>
    has ? " This replaces your earlier wait in the background." : "",
  )
  let replaced = wanted.background === true ? yield* replacing : ""
  if (wanted.background === true) yield* FiberMap.remove(backgroundWaits, key)
  yield* showProgress(job)
  const waited = yield* Effect.raceFirst(
    waitFor(job, { ...wanted, timeout }, cursor),
    session.mustFinish === true ? Effect.never : Effect.as(controls.untilMoved(job, false), undefined),
  )
  if (waited === undefined || (wanted.background === true && waited.reason === "timeout")) {
    // If the user moved the wait, its timeout is dropped. That only bounded the call, and would now wake the session
    // for nothing.
    const { timeout: _, ...untimed } = wanted
    const watching = waitInBackground(job, waited === undefined ? untimed : wanted, cursor, position)
    replaced ||= yield* replacing
    yield* FiberMap.run(backgroundWaits, key, watching)
    const who = waited === undefined ? "The user moved this wait to" : "The wait goes on in"
    const how = settings.wakes ? "you will be notified once" : "a later result will note a match. Nothing wakes you"
    return yield* report(job, `${who} the background, and ${how}.${replaced}`)
  }
  const wasShown = waited.matchCursor !== undefined && waited.matchCursor <= Math.min(since, shown)
  const age = wasShown ? ' You have seen it before. To wait for the next, give from: "now".' : ""
  const reply = yield* report(job, describeOutcome(waited, { ...wanted, timeout }) + age + replaced)
  // What followed a match may be the very text that the next wait is for.
  position.searchFrom = waited.matchCursor ?? position.shown
  return { ...reply, facts: { ...reply.facts, waited: waited.reason, port: waited.port, match: waited.match } }
}, Effect.scoped)
