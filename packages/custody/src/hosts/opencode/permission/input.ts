// Judges what the model wants to type. The host's rules see each line, and the person is asked at most once.
import { randomUUID } from "node:crypto"
import { realpathSync } from "node:fs"
import { join, relative } from "node:path"
import { Effect, Predicate, Result } from "effect"
import type { Allowed, Input } from "../../../agent/host.ts"
import { ToolError } from "../../../agent/ToolError.ts"
import type { Call, Host, HostError } from "../host.ts"
import type { Options } from "../options.ts"
import type { Gate } from "./Gate.ts"
import { ask, refuseIfDenied } from "./question.ts"
import { isUnparsed } from "./rehearse.ts"
import { restrictsCommands } from "./rules.ts"

interface Judge {
  readonly host: Host
  readonly gate: Gate
  readonly typing: Options["typing"]
  readonly call: Call
}

interface Verdict {
  /**
   * Whether the rules judged every line as it is typed. It is false if the host cannot parse a line, finds no command
   * in it, or has a hook that rewrote it.
   */
  readonly understood: boolean
  /** What the host would have asked about. */
  readonly unasked: ReadonlyArray<{ readonly action: string; readonly resources: ReadonlyArray<string> }>
}

/** The host compares paths as they are spelt, so a project behind a link must keep its spelling. */
const spelt = (cwd: string | undefined, project: string): string => {
  const path = Result.getOrElse(
    Result.try(() => relative(realpathSync(project), cwd ?? project)),
    () => "..",
  )
  return cwd === undefined ? project : path.startsWith("..") ? cwd : join(project, path)
}

/** Puts each line through the host's check, which fails on a denied one. Its questions are asked, or only noted. */
const judge = Effect.fnUntraced(function* (
  { host, gate, call }: Judge,
  { lines, cwd }: Input,
  questions: "asked" | "noted",
): Effect.fn.Return<Verdict, HostError> {
  const workdir = spelt(cwd, host.location.directory)
  const unasked: Array<Verdict["unasked"][number]> = []
  const check = Effect.fnUntraced(function* (command: string) {
    let judged = false
    yield* host.permission.hook("evaluate", (question) =>
      Effect.sync(() => {
        if (question.source?.id !== call.id) return
        judged ||= question.action === "shell"
        if (questions === "asked" || question.effect !== "ask") return
        unasked.push(question)
        question.effect = "allow"
      }),
    )
    const approved = yield* Effect.catchIf(gate.command({ command, workdir }, call), isUnparsed, () => Effect.undefined)
    return judged && approved?.command === command
  }, Effect.scoped)
  return { understood: (yield* Effect.forEach(lines, check)).every(Boolean), unasked }
})

const isUnattended = (error: HostError): boolean =>
  Predicate.hasProperty(error, "reason") && String(error.reason).includes("nobody is present")

const isRestricted = (host: Host, { agent, sessionID }: Call): Effect.Effect<boolean> =>
  Effect.zipWith(
    host.agent.get({ agentID: agent }),
    host.session.get({ sessionID }),
    ({ data }, { permissions = [] }) => restrictsCommands([...data.permissions, ...permissions]),
  ).pipe(Effect.orElseSucceed(() => true))

export const allowInput = Effect.fnUntraced(function* (
  given: Judge,
  input: Input,
): Effect.fn.Return<Allowed, HostError> {
  // Under the call's own id, the host's dialog would show the call's `command` in place of what is being typed.
  const call = { ...given.call, id: `${given.call.id}-input-${randomUUID()}` }
  const { host, typing } = given
  const { understood, unasked } = yield* judge({ ...given, call }, input, typing === "strict" ? "asked" : "noted")
  const doubtful = !input.certain || !understood
  if (doubtful && typing === "strict") {
    const message =
      "Permission denied: this terminal's input cannot be read as whole shell commands. Send complete lines " +
      "with no editing keys, to a new terminal if need be."
    return yield* new ToolError({ message })
  }
  const asWhole = typing === "ask" || (doubtful && (yield* isRestricted(host, call)))
  if (input.trusted && asWhole) yield* refuseIfDenied(host, call, input)
  if (input.trusted || (!asWhole && unasked.length === 0)) return { understood, trusted: input.trusted }

  const directories = unasked.flatMap(({ action, resources }) => (action === "shell" ? [] : resources))
  const reply = yield* ask(host, call, input, { asWhole, directories: [...new Set(directories)] }).pipe(
    Effect.catchIf(
      (error) => !asWhole && isUnattended(error),
      () => Effect.undefined,
    ),
  )
  // Where nobody is present, the host lets its rules answer, and they must see the lines that they asked about.
  if (reply === undefined && unasked.length > 0) yield* judge({ ...given, call }, input, "asked")
  return { understood, trusted: reply === "always" }
})
