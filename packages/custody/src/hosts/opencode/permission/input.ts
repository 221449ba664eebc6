// Checks what the model wants to type. The host's rules see each line, and the user is asked at most once.
import { randomUUID } from "node:crypto"
import { realpathSync } from "node:fs"
import { join, relative } from "node:path"
import { Effect, Predicate } from "../../../effect.ts"
import { attempt } from "../../../model/attempt.ts"
import { type InputApproval, type InputRequest, ToolError } from "../../../agent/host.ts"
import type { OpenCode, OpenCodeCall, OpenCodeError } from "../host.ts"
import type { PluginOptions } from "../options.ts"
import { ask, refuseIfDenied } from "./question.ts"
import { type CommandCheck, isUnparsed } from "./dryRun.ts"
import { restrictsCommands } from "./rules.ts"

interface InputContext {
  readonly host: OpenCode
  readonly commandCheck: CommandCheck
  readonly typing: PluginOptions["typing"]
  readonly call: OpenCodeCall
}

interface LinesChecked {
  /**
   * Whether the rules judged every line as it is typed. It is false if the host cannot parse a line, finds no command
   * in it, or has a hook that rewrote it.
   */
  readonly understood: boolean
  /** What the host would have asked about. */
  readonly questions: ReadonlyArray<{ readonly action: string; readonly resources: ReadonlyArray<string> }>
}

/** The host compares paths as they are spelt, so a project behind a link must keep its spelling. */
const asProjectPath = (cwd: string | undefined, project: string): string => {
  const path = attempt(() => relative(realpathSync(project), cwd ?? project)) ?? ".."
  return cwd === undefined ? project : path.startsWith("..") ? cwd : join(project, path)
}

/** Puts each line through the host's check, which fails on a denied one. Its questions are asked or only collected. */
const checkLines = Effect.fnUntraced(function* (
  { host, commandCheck, call }: InputContext,
  { lines, cwd }: InputRequest,
  mode: "ask" | "collect",
): Effect.fn.Return<LinesChecked, OpenCodeError> {
  const workdir = asProjectPath(cwd, host.location.directory)
  const questions: Array<LinesChecked["questions"][number]> = []
  const check = Effect.fnUntraced(function* (command: string) {
    let judged = false
    yield* host.permission.hook("evaluate", (question) =>
      Effect.sync(() => {
        if (question.source?.id !== call.id) return
        judged ||= question.action === "shell"
        if (mode === "ask" || question.effect !== "ask") return
        questions.push(question)
        question.effect = "allow"
      }),
    )
    const approved = yield* Effect.catchIf(
      commandCheck.command({ command, workdir }, call),
      isUnparsed,
      () => Effect.undefined,
    )
    return judged && approved?.command === command
  }, Effect.scoped)
  return { understood: (yield* Effect.forEach(lines, check)).every(Boolean), questions }
})

const isUnattended = (error: OpenCodeError): boolean =>
  Predicate.hasProperty(error, "reason") && String(error.reason).includes("nobody is present")

const isRestricted = (host: OpenCode, { agent, sessionID }: OpenCodeCall): Effect.Effect<boolean> =>
  Effect.zipWith(
    host.agent.get({ agentID: agent }),
    host.session.get({ sessionID }),
    ({ data }, { permissions = [] }) => restrictsCommands([...data.permissions, ...permissions]),
  ).pipe(Effect.orElseSucceed(() => true))

export const allowInput = Effect.fnUntraced(function* (
  given: InputContext,
  input: InputRequest,
): Effect.fn.Return<InputApproval, OpenCodeError> {
  // Under the call's own id, the host's dialog would show the call's `command` in place of what is being typed.
  const call = { ...given.call, id: `${given.call.id}-input-${randomUUID()}` }
  const { host, typing } = given
  const context = { ...given, call }
  const { understood, questions } = yield* checkLines(context, input, typing === "strict" ? "ask" : "collect")
  const isUncertain = !input.certain || !understood
  if (isUncertain && typing === "strict") {
    const message =
      "Permission denied: this terminal's input cannot be read as whole shell commands. Send complete lines " +
      "with no editing keys, to a new terminal if need be."
    return yield* new ToolError({ message })
  }
  const asWhole = typing === "ask" || (isUncertain && (yield* isRestricted(host, call)))
  if (input.trusted && asWhole) yield* refuseIfDenied(host, call, input)
  if (input.trusted || (!asWhole && questions.length === 0)) return { understood, trusted: input.trusted }

  const directories = questions.flatMap(({ action, resources }) => (action === "shell" ? [] : resources))
  const reply = yield* ask(host, call, input, { asWhole, directories: [...new Set(directories)] }).pipe(
    Effect.catchIf(
      (error) => !asWhole && isUnattended(error),
      () => Effect.undefined,
    ),
  )
  // Where nobody is present, the host lets its rules answer, and they must see the lines that they asked about.
  if (reply === undefined && questions.length > 0) yield* checkLines(context, input, "ask")
  return { understood, trusted: reply === "always" }
})
