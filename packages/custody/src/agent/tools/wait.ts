// Waiting on a terminal: in the call, or in the background to wake the session.
import { Effect, FiberMap } from "effect"
import type { Job } from "../../Job.ts"
import type { Waited } from "../../model/waiting.ts"
import { type Failure, Session, Waking } from "../host.ts"
import type { ReadPosition } from "../ReadPositions.ts"
import { labelOf, lastOutput, wordOn } from "../wording.ts"
import { ToolContext } from "../ToolContext.ts"
import { type Conditions, defaultTimeout } from "./conditions.ts"
import { report } from "./report.ts"
import { type Needs, type Reply, showProgress } from "./tool.ts"

const notItsPort =
  "The URL was not requested, since this terminal does not listen on its port. For another's port, such as a container's, run curl. "

const remarkOn = (
  { reason, match, port, hint, info }: Waited,
  { text, url, timeout = defaultTimeout }: Conditions,
): string => {
  switch (reason) {
    case "text":
      return typeof text === "string" ? "The text appeared." : `The text ${JSON.stringify(match)} appeared.`
    case "port":
      return `It listens on port ${port}.`
    case "url":
      return "The URL answers."
    case "input":
      return "It waits for input: answer with terminal_write."
    case "quiet":
      return "It has gone quiet."
    case "ended":
      return text === undefined ? "" : "The text did not appear."
    case "timeout":
      if (info.status !== "running") return ""
      return [
        `Gave up waiting after ${timeout} ms. ${url !== undefined && port === undefined ? notItsPort : ""}Wait again, or use terminal_stop.`,
        ...info.diagnostics,
        hint,
      ]
        .filter(Boolean)
        .join(" ")
  }
}

/**
 * The host sends a URL's requests itself, outside any sandbox and without permission, so it sends none until the
 * terminal listens on that URL's port. After a timeout, `port` is set if the terminal did.
 */
const waitFor = (job: Job, wanted: Conditions, cursor: number): Effect.Effect<Waited, Failure> => {
  const { text, port, url, prompt, quiet, timeout } = wanted
  const others = job.waitFor({ text, port: port === 0 ? "any" : port, prompt, quiet, timeout, cursor })
  if (url === undefined) return others
  const address = new URL(url)
  let own: Pick<Waited, "port"> = {}
  const answered = Effect.gen(function* () {
    const { port } = yield* job.waitFor({ port: Number(address.port || (address.protocol === "https:" ? 443 : 80)) })
    if (port === undefined) return yield* Effect.never
    own = { port }
    const waited = yield* job.waitFor({ url, cursor })
    // The other wait reports an ending, since it also knows whether a text came first.
    return waited.reason === "url" ? waited : yield* Effect.never
  })
  return Effect.raceFirst(
    Effect.map(others, (waited) => ({ ...own, ...waited })),
    answered,
  )
}

/**
 * Waits in the background, and wakes the session with the outcome. It has no timeout unless one is given. If the
 * terminal ends first it says nothing, since the ending has a notice of its own.
 */
const watch = Effect.fnUntraced(
  function* (job: Job, wanted: Conditions, cursor: number, position: ReadPosition) {
    const [wake, { id: session }] = [yield* Waking, yield* Session]
    const tell = Effect.fnUntraced(function* (remark: string) {
      const [info, { text: tail }] = [yield* job.info, yield* job.tail(20)]
      const description = `Terminal ${labelOf(info)}: ${remark}`
      const text = wordOn(info, description, { [lastOutput]: tail.slice(-2000).toWellFormed() })
      yield* wake({ session, text, description, resume: true })
    })
    yield* Effect.matchEffect(waitFor(job, wanted, cursor), {
      onFailure: ({ message }) => tell(`The wait failed. ${message}`),
      onSuccess: (waited) => {
        position.sought = Math.max(position.sought, waited.matchCursor ?? 0)
        return waited.info.status === "running"
          ? tell(remarkOn(waited, { ...wanted, ...(waited.match !== undefined && { text: [waited.match] }) }))
          : Effect.void
      },
    })
  },
  Effect.ignore({ log: "Warn" }),
)

/** Waits for the first condition, and reports. Text that the terminal had before `since` is said to be old. */
export const waitAndReport = Effect.fnUntraced(function* (
  job: Job,
  wanted: Conditions & { readonly from?: "now" },
  since: number = 0,
): Effect.fn.Return<Reply, Failure, Needs> {
  const [{ positions, controls, watches, settings }, session] = [yield* ToolContext, yield* Session]
  const position = positions.visit(yield* job.info, session.id)
  const cursor = wanted.from === "now" ? since : position.sought
  const timeout =
    wanted.background === true ? 0 : Math.min(wanted.timeout ?? defaultTimeout, settings.longestCall ?? Infinity)
  const key = `${session.id} ${job.id}`
  const replacing = Effect.map(FiberMap.has(watches, key), (has) =>
    has ? " This replaces your earlier wait in the background." : "",
  )
  let replaced = wanted.background === true ? yield* replacing : ""
  if (wanted.background === true) yield* FiberMap.remove(watches, key)
  yield* showProgress(job)
  const waited = yield* Effect.raceFirst(
    waitFor(job, { ...wanted, timeout }, cursor),
    Effect.as(controls.untilMoved(job, false), undefined),
  )
  if (waited === undefined || (wanted.background === true && waited.reason === "timeout")) {
    // If the person moved the wait, its timeout is dropped. That only bounded the call, and would now wake the session
    // for nothing.
    const { timeout: _, ...untimed } = wanted
    const watching = watch(job, waited === undefined ? untimed : wanted, cursor, position)
    replaced ||= yield* replacing
    yield* FiberMap.run(watches, key, watching)
    const who = waited === undefined ? "The user moved this wait to" : "The wait goes on in"
    const how = settings.wakes ? "you will be notified once" : "a later result will note a match. Nothing wakes you"
    return yield* report(job, `${who} the background, and ${how}.${replaced}`)
  }
  const isOld = waited.matchCursor !== undefined && waited.matchCursor <= since
  const age = isOld ? ' It is old: it came before this call. To wait for the next, give from: "now".' : ""
  const reply = yield* report(job, remarkOn(waited, { ...wanted, timeout }) + age + replaced)
  // What followed a match may be the very text that the next wait is for.
  position.sought = waited.matchCursor ?? position.shown
  return reply
}, Effect.scoped)
