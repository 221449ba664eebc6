// Checks what the model wants to type. The host's rules see each line, and the user is asked at most once.
import { randomUUID } from "node:crypto"
import { realpathSync } from "node:fs"
import { join, relative } from "node:path"
import { Effect, Predicate } from "../../../effect.ts"
import { attempt } from "../../../model/attempt.ts"
import type { Launch } from "../../../model/Plan.ts"
import { type InputApproval, type InputRequest, ToolError } from "../../../agent/host.ts"
import type { OpenCode, OpenCodeCall, OpenCodeError } from "../host.ts"
import type { PluginOptions } from "../options.ts"
import { activePlugins, pluginID, type Project, type ShellGate, tellUser } from "../Project.ts"
import { ask, refuseIfDenied } from "./question.ts"
import { whyOutside } from "./confinement.ts"
import { type ApprovedInvocation, isUnparsed } from "./dryRun.ts"
import { harmlessCall } from "./probe.ts"
import { restrictsCommands } from "./rules.ts"

interface InputContext {
  readonly host: OpenCode
  readonly project: Project
  readonly gate: ShellGate
  readonly typing: PluginOptions["typing"]
  readonly call: OpenCodeCall
  /** How the program that gets the input was started. */
  readonly launch: Launch
}

interface LinesChecked {
  /** Whether the rules judged every line. It is false if the host cannot parse a line, or finds no command in it. */
  readonly judged: boolean
  /** Whether they saw some line as another plugin had rewritten it, and not as it is typed. */
  readonly rewritten: boolean
  /** What the host would have asked about. */
  readonly questions: ReadonlyArray<{ readonly action: string; readonly resources: ReadonlyArray<string> }>
}

/** The host compares paths as they are spelt, so a project behind a link must keep its spelling. */
const asProjectPath = (cwd: string | undefined, project: string): string => {
  const path = attempt(() => relative(realpathSync(project), cwd ?? project)) ?? ".."
  return cwd === undefined ? project : path.startsWith("..") ? cwd : join(project, path)
}

/** Fails if `shell` would run the line inside something that the program is not in. */
const refuseIfOutside = Effect.fnUntraced(function* (
  { host, project, call, launch }: InputContext,
  { program }: InputRequest,
  line: string,
  approved: ApprovedInvocation,
): Effect.fn.Return<void, OpenCodeError> {
  const why = yield* whyOutside(project, launch, line, approved)
  if (why === undefined) return
  yield* tellUser(host, project, call.sessionID, `Typing into "${program}" was refused. ${why}`)
  const message = `Permission denied: nothing was sent. ${why} Run the line with shell, or start a new terminal.`
  return yield* new ToolError({ message })
})

/** Puts each line through the host's check, which fails on a denied one. Its questions are asked or only collected. */
const checkLines = Effect.fnUntraced(function* (
  context: InputContext,
  input: InputRequest,
  mode: "ask" | "collect",
): Effect.fn.Return<LinesChecked, OpenCodeError> {
  const { host, gate, call } = context
  const workdir = asProjectPath(input.cwd, host.location.directory)
  const questions: Array<LinesChecked["questions"][number]> = []
  let rewritten = false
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
    const approved = yield* Effect.catchIf(gate.approve({ command, workdir }, call), isUnparsed, () => Effect.undefined)
    if (approved === undefined) return false
    yield* refuseIfOutside(context, input, command, approved)
    rewritten ||= approved.command !== command
    return judged
  }, Effect.scoped)
  return { judged: (yield* Effect.forEach(input.lines, check)).every(Boolean), rewritten, questions }
})

/** Input that cannot be read could be any command, so a harmless one stands in for it. */
const checkStandIn = Effect.fnUntraced(function* (context: InputContext, input: InputRequest) {
  const { host, gate } = context
  const { command, call } = yield* harmlessCall(host, context.call)
  const approved = yield* gate.approve({ command, workdir: asProjectPath(input.cwd, host.location.directory) }, call)
  yield* refuseIfOutside(context, input, command, approved)
}, Effect.scoped)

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
  const { judged, rewritten, questions } = yield* checkLines(context, input, typing === "strict" ? "ask" : "collect")
  // The rules are fetched only if they could make a difference.
  const hasRules = (rewritten || !judged || !input.certain) && (yield* isRestricted(host, call))
  const understood = judged && !(rewritten && (hasRules || typing === "strict"))
  const isUncertain = !input.certain || !understood
  if (isUncertain && typing === "strict") {
    const message =
      "Permission denied: this terminal's input cannot be read as whole shell commands. Send complete lines " +
      "with no editing keys, to a new terminal if need be."
    return yield* new ToolError({ message })
  }
  // Any other plugin may guard `shell`, and could not judge this input.
  const mayBeGuarded = isUncertain && (yield* activePlugins(host)).some((id) => id !== pluginID)
  if (mayBeGuarded || (isUncertain && context.project.wraps.length > 0)) yield* checkStandIn(context, input)
  const asWhole = typing === "ask" || mayBeGuarded || (isUncertain && hasRules)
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
