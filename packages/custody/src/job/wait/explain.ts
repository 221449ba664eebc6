// Says what a wait was for, and what the job has done instead.
import { Effect } from "../../effect.ts"
import { leaveUnprinted } from "../../model/errors.ts"
import { describeEnding } from "../../model/Result.ts"
import { type ConditionName, conditionsIn, type WaitedFor, WaitFailed, type WaitRequest } from "../../model/waiting.ts"
import type { Entry, Live } from "../Entry.ts"
import { tail } from "../io/reads.ts"
import { screen } from "../io/terminal.ts"
import { lastStatusOf } from "./probes.ts"

const shownLines = 20

const lengthOf = (millis: number): string => (millis < 1000 ? `${millis} ms` : `${Math.round(millis / 100) / 10} s`)

const cut = (text: string): string => (text.length > 200 ? `${text.slice(0, 200)}…` : text)

const showPatterns = ({ redact }: Entry, patterns: WaitRequest["text"] = []): string => {
  const show = (pattern: string | RegExp): string => {
    if (typeof pattern === "string") return JSON.stringify(cut(redact(pattern)))
    // Backslashes would hide a secret from the masking.
    const plain = String(pattern).replace(/\\(\W)/g, "$1")
    return cut(redact(plain) === plain ? redact(String(pattern)) : redact(plain))
  }
  const all = [patterns].flat()
  return all.slice(0, 5).map(show).join(" or ") + (all.length > 5 ? ` or ${all.length - 5} more` : "")
}

/** A URL's password and query are left out, since they often hold a token. */
const showUrl = ({ redact }: Entry, live: Live, address: string): string => {
  const { origin, pathname, search } = new URL(address)
  const status = lastStatusOf(live, address)
  const answer =
    typeof status === "number" ? `last answered ${status}` : `has not answered${status ? ` (${status})` : ""}`
  return `${redact(origin + pathname)}${search && "?…"}, which ${answer}`
}

const showPort = ({ tree }: Live, { port, portOwner }: WaitRequest): Effect.Effect<string> => {
  const wanted = port === "any" ? "a port" : `port ${port}`
  if (portOwner === "anyone") return Effect.succeed(`${wanted}, on which nobody serves`)
  return Effect.match(tree.ports, {
    onFailure: () => wanted,
    onSuccess: (ports) => `${wanted} (the job listens on ${ports.join(" and ") || "none"})`,
  })
}

/** `joint` says whether any of the conditions would do, or all must hold. */
export const awaitedBy = Effect.fnUntraced(function* (
  entry: Entry,
  live: Live,
  request: WaitRequest,
  joint: "or" | "and",
): Effect.fn.Return<string> {
  const { text, url, port, quiet = 0 } = request
  const phrases: Record<ConditionName, string | undefined> = {
    text: `the text ${showPatterns(entry, text)}`,
    screen: `${showPatterns(entry, request.screen)} on the screen`,
    port: port === undefined ? undefined : yield* showPort(live, request),
    url: url && showUrl(entry, live, url),
    quiet: `${lengthOf(quiet)} of quiet`,
    input: "a read of its input",
    prompt: "a prompt",
  }
  return (
    conditionsIn(request)
      .map((name) => phrases[name])
      .join(`, ${joint} for `) || "the job's end"
  )
})

/** Shows the job's screen, or on pipes its last lines. */
export const shownBy = Effect.fnUntraced(function* ({ plan }: Entry, live: Live): Effect.fn.Return<string> {
  const { text } = yield* Effect.catch(screen(live), () => tail(live, shownLines))
  const command = `"${cut(plan.command)}"`
  if (text.trim() === "") return `${command} has shown nothing.`
  return `The ${live.output.screen ? "screen" : "last output"} of ${command}:\n${text.slice(-8000).trimEnd()}`
})

export const waitFailed = Effect.fnUntraced(function* (
  entry: Entry,
  live: Live,
  request: WaitRequest,
  waited: WaitedFor<"ended"> | WaitedFor<"timeout">,
  joint: "or" | "and",
): Effect.fn.Return<never, WaitFailed> {
  const { reason, info, hint } = waited
  const awaited = yield* awaitedBy(entry, live, request, joint)
  const what =
    reason === "timeout"
      ? `Timed out after ${lengthOf(request.timeout ?? 0)} waiting for ${awaited}.`
      : `The job ${describeEnding(info)} during the wait for ${awaited}.`
  const message = [what, ...info.diagnostics, ...(hint === undefined ? [] : [hint]), yield* shownBy(entry, live)].join(
    " ",
  )
  return yield* leaveUnprinted("waited", new WaitFailed({ reason, waited, message: message.toWellFormed() }))
})
